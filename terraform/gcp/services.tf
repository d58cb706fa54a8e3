locals {
  # During a rollout the old and the new revision both run.
  most_processes = 2 * (var.api_instances.max + var.dispatcher_count)
  api_url        = google_cloud_run_v2_service.this["api"].uri

  # Secrets that come as files: the CA has to, and the document may be too long for a variable.
  files = { api = concat(local.ca_names, ["SLUICE_CONFIG"]), dispatcher = local.ca_names }

  own_environment = {
    api = { SLUICE_CONFIG_FILE = "/secrets/SLUICE_CONFIG/value" }
    # Without this, Google's library probes for the metadata server once, and remembers a failure until a restart.
    dispatcher = { GCE_METADATA_HOST = "169.254.169.254" }
  }

  services = {
    api = {
      command = "enqueue-api", cpus = 1, min = var.api_instances.min, max = var.api_instances.max
      ingress = var.api_public ? "INGRESS_TRAFFIC_ALL" : "INGRESS_TRAFFIC_INTERNAL_LOAD_BALANCER"
    }
    dispatcher = {
      command = "dispatcher", cpus = var.dispatcher_cpus, min = var.dispatcher_count, max = var.dispatcher_count
      ingress = "INGRESS_TRAFFIC_INTERNAL_ONLY"
    }
  }
}

resource "google_cloud_run_v2_service" "this" {
  for_each = local.services
  project  = var.project
  name     = "${var.name}-${each.key}"
  location = var.region
  ingress  = each.value.ingress
  # They keep no data, and one whose first start failed must be replaceable.
  deletion_protection = false
  # The header Authorization carries Sluice's own tokens. Nobody is given the right to call a dispatcher.
  invoker_iam_disabled = each.key == "api"

  template {
    service_account       = google_service_account.this[each.key].email
    execution_environment = "EXECUTION_ENVIRONMENT_GEN2"
    # A bulk action takes as long as its jobs.
    timeout                          = "900s"
    max_instance_request_concurrency = 250

    scaling {
      min_instance_count = each.value.min
      max_instance_count = each.value.max
    }

    vpc_access {
      egress = "PRIVATE_RANGES_ONLY"

      network_interfaces {
        network    = local.network
        subnetwork = local.subnetwork
      }
    }

    dynamic "volumes" {
      for_each = local.files[each.key]
      content {
        name = lower(replace(volumes.value, "_", "-"))

        secret {
          secret       = google_secret_manager_secret.this[volumes.value].secret_id
          default_mode = 292 # 0444

          items {
            path    = "value"
            version = google_secret_manager_secret_version.this[volumes.value].version
          }
        }
      }
    }

    containers {
      image   = var.image
      command = ["/usr/local/bin/${each.value.command}"]

      # Cloud Run sets PORT from this.
      ports {
        container_port = 8080
      }

      resources {
        limits = { cpu = tostring(each.value.cpus), memory = "${each.value.cpus}Gi" }
        # A dispatcher works with no request to serve.
        cpu_idle          = each.key == "api"
        startup_cpu_boost = true
      }

      dynamic "env" {
        for_each = merge(module.settings.environment[each.key], local.own_environment[each.key])
        content {
          name  = env.key
          value = env.value
        }
      }

      # By version, so that a change makes a new revision, and an old one keeps its own.
      dynamic "env" {
        for_each = setsubtract(module.settings.secret_names[each.key], local.files[each.key])
        content {
          name = env.value

          value_source {
            secret_key_ref {
              secret  = google_secret_manager_secret.this[env.value].secret_id
              version = google_secret_manager_secret_version.this[env.value].version
            }
          }
        }
      }

      dynamic "volume_mounts" {
        for_each = local.files[each.key]
        content {
          name       = lower(replace(volume_mounts.value, "_", "-"))
          mount_path = "/secrets/${volume_mounts.value}"
        }
      }

      # A new instance can take over a minute to reach the VPC.
      startup_probe {
        period_seconds    = 3
        timeout_seconds   = 3
        failure_threshold = 80

        http_get {
          path = "/readyz"
        }
      }

      liveness_probe {
        period_seconds    = 15
        timeout_seconds   = 5
        failure_threshold = 4

        http_get {
          path = "/healthz"
        }
      }
    }
  }

  lifecycle {
    # Google fills these in.
    ignore_changes = [scaling, client, client_version]

    precondition {
      condition     = var.shutdown_grace_seconds <= 8
      error_message = "shutdown_grace_seconds: Cloud Run kills a process 10 s after SIGTERM, and a dispatcher needs 2 s after its grace. Use 8 or less."
    }
  }

  depends_on = [time_sleep.grants, terraform_data.connections]
}

# After an apply that failed, the service already has the new template, and the next plan would show nothing.
check "rollout" {
  assert {
    condition     = alltrue([for service in google_cloud_run_v2_service.this : service.latest_ready_revision == service.latest_created_revision])
    error_message = "The newest revision of a service has not started, so the previous image and targets still hold. Its log has the reason."
  }
}
