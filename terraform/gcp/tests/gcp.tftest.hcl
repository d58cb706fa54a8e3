mock_provider "google" {
  mock_resource "google_sql_database_instance" {
    defaults = {
      private_ip_address = "10.1.0.3"
      server_ca_cert     = [{ cert = "the CA", common_name = "", create_time = "", expiration_time = "", sha1_fingerprint = "" }]
    }
  }

  mock_resource "google_cloud_run_v2_service" {
    defaults = { latest_created_revision = "r1", latest_ready_revision = "r1" }
  }

  mock_resource "google_compute_network" {
    defaults = { id = "projects/my-project/global/networks/sluice" }
  }

  mock_resource "google_secret_manager_secret_version" {
    defaults = { version = "7" }
  }
}

mock_provider "time" {}

variables {
  project         = "my-project"
  region          = "europe-north1"
  image           = "sluice:test"
  targets         = { t = { url = "https://example.com", headers = { Authorization = "hush" } } }
  invoke_services = { mailer = { name = "mailer" } }
}

run "defaults" {
  assert {
    condition = alltrue([for ip in google_sql_database_instance.this[0].settings[0].ip_configuration :
    !ip.ipv4_enabled && ip.private_network == google_compute_network.this[0].id && ip.ssl_mode == "ENCRYPTED_ONLY"]) && strcontains(output.database_url, "@10.1.0.3:5432/sluice?sslmode=verify-ca&")
    error_message = "The database must be private, require TLS, and be verified."
  }

  assert {
    condition = alltrue([
      google_sql_database_instance.this[0].deletion_protection,
      google_sql_database_instance.this[0].settings[0].deletion_protection_enabled,
      google_sql_database_instance.this[0].settings[0].backup_configuration[0].enabled,
      google_sql_database_instance.this[0].settings[0].backup_configuration[0].point_in_time_recovery_enabled,
    ])
    error_message = "The database needs backups and deletion protection."
  }

  assert {
    condition     = tonumber(one(google_sql_database_instance.this[0].settings[0].database_flags).value) > 2 * 8 * sum([for s in google_cloud_run_v2_service.this : s.template[0].scaling[0].max_instance_count])
    error_message = "The pools must fit during a rollout at full scale."
  }

  assert {
    condition = !anytrue(flatten([for s in google_cloud_run_v2_service.this : [for e in s.template[0].containers[0].env : [
      for secret in ["hush", output.admin_token, output.enqueue_token, output.metrics_token, output.encryption_keys, module.settings.database_password] : strcontains(coalesce(e.value, "-"), secret)
    ]]]))
    error_message = "A secret is in a plain environment value."
  }

  assert {
    condition = { for name, s in google_cloud_run_v2_service.this : name => toset([
      for e in s.template[0].containers[0].env : e.name if try(e.value_source[0].secret_key_ref[0].version, "") == "7"
      ]) } == {
      api        = toset(["DATABASE_URL", "SLUICE_ADMIN_TOKENS", "SLUICE_ENQUEUE_TOKENS", "SLUICE_METRICS_TOKENS", "SLUICE_ENCRYPTION_KEYS"])
      dispatcher = toset(["DATABASE_URL", "SLUICE_ENCRYPTION_KEYS"])
    }
    error_message = "Each service must get its own secrets, by version."
  }

  assert {
    condition = { for name, s in google_cloud_run_v2_service.this : name => [
      for v in s.template[0].volumes : "${v.secret[0].secret} ${v.secret[0].items[0].version}"
    ] } == { api = ["sluice-database-ca 7", "sluice-config 7"], dispatcher = ["sluice-database-ca 7"] }
    error_message = "The CA, and for the API the document, must be mounted by version."
  }

  assert {
    condition = toset([
      for grant in google_secret_manager_secret_iam_member.reader : grant.secret_id if grant.member == "serviceAccount:${output.dispatcher_service_account}"
    ]) == toset(["sluice-database-url", "sluice-database-ca", "sluice-encryption-keys"])
    error_message = "A dispatcher may read nothing but the database's secrets and the encryption keys."
  }

  assert {
    condition = alltrue([
      google_cloud_run_v2_service.this["dispatcher"].template[0].service_account == output.dispatcher_service_account,
      google_cloud_run_v2_service.this["api"].template[0].service_account == google_service_account.this["api"].email,
      google_service_account.this["api"].email != output.dispatcher_service_account,
      google_cloud_run_v2_service_iam_member.invoker["mailer"].member == "serviceAccount:${output.dispatcher_service_account}",
      google_cloud_run_v2_service_iam_member.invoker["mailer"].role == "roles/run.invoker",
    ])
    error_message = "Each service needs its own account, and only the dispatchers' may invoke."
  }

  assert {
    condition = alltrue([
      !google_cloud_run_v2_service.this["dispatcher"].template[0].containers[0].resources[0].cpu_idle,
      google_cloud_run_v2_service.this["dispatcher"].template[0].scaling[0].min_instance_count == 2,
      google_cloud_run_v2_service.this["dispatcher"].ingress == "INGRESS_TRAFFIC_INTERNAL_ONLY",
      !google_cloud_run_v2_service.this["dispatcher"].invoker_iam_disabled,
      google_cloud_run_v2_service.this["api"].template[0].scaling[0].min_instance_count == 0,
    ])
    error_message = "Dispatchers must be always on and closed, and the API must scale on requests."
  }

  assert {
    condition = alltrue([for s in google_cloud_run_v2_service.this :
    s.template[0].containers[0].startup_probe[0].http_get[0].path == "/readyz" && s.template[0].containers[0].liveness_probe[0].http_get[0].path == "/healthz"])
    error_message = "Both services need their probes."
  }

  assert {
    condition     = contains([for e in google_cloud_run_v2_service.this["dispatcher"].template[0].containers[0].env : e.name], "GCE_METADATA_HOST")
    error_message = "A dispatcher must be told where the metadata server is."
  }

  assert {
    condition = time_sleep.grants.create_duration == "120s" && toset(values(time_sleep.grants.triggers)) == toset([
      for grant in concat(values(google_secret_manager_secret_iam_member.reader), values(google_cloud_run_v2_service_iam_member.invoker)) : grant.id
    ])
    error_message = "Each new grant must be waited for."
  }
}

run "an_existing_database_and_network" {
  variables {
    existing_database = { url = "postgres://app@10.2.0.3/app?sslmode=require", max_connections = 96 }
    existing_network  = { network = "projects/my-project/global/networks/app", subnetwork = "projects/my-project/regions/europe-north1/subnetworks/app" }
  }

  assert {
    condition     = length(google_sql_database_instance.this) + length(google_compute_network.this) == 0 && google_secret_manager_secret_version.this["DATABASE_URL"].secret_data == var.existing_database.url
    error_message = "Neither may be made."
  }
}

run "pools_that_do_not_fit_and_no_tls" {
  command = plan

  variables {
    existing_database = { url = "postgres://app@10.2.0.3/app", max_connections = 95 }
  }

  expect_failures = [terraform_data.connections, google_secret_manager_secret_version.this]
}

run "a_grace_that_cloud_run_would_cut" {
  command = plan

  variables {
    shutdown_grace_seconds = 9
  }

  expect_failures = [google_cloud_run_v2_service.this]
}

run "bad_values" {
  command = plan

  variables {
    project         = "My Project"
    region          = "europe-north1-a"
    subnet_cidr     = "10.0.0.0/28"
    dispatcher_cpus = 3
    api_instances   = { min = 5 }
    database        = { version = 14 }
  }

  expect_failures = [var.project, var.region, var.subnet_cidr, var.dispatcher_cpus, var.api_instances, var.database]
}
