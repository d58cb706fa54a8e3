mock_provider "docker" {}

variables {
  image   = "sluice:test"
  targets = { t = { url = "https://example.com", headers = { Authorization = "hush" } } }
}

run "the_volume_is_protected" {
  command = plan

  assert {
    condition     = terraform_data.deletion_protection[0].input
    error_message = "Deletion protection must be on."
  }
}

run "defaults" {
  # The test ends with a destroy.
  variables {
    deletion_protection = false
  }

  assert {
    condition     = [for u in docker_container.service["dispatcher-1"].ulimit : "${u.name} ${u.soft} ${u.hard}"] == ["nofile 65536 65536"]
    error_message = "A dispatcher needs a file for each open request."
  }

  assert {
    condition     = keys(docker_container.service) == ["api", "dispatcher-1", "dispatcher-2"]
    error_message = "There must be one API and dispatcher_count dispatchers."
  }

  assert {
    condition     = [for c in concat(values(docker_container.service), docker_container.database) : [for p in c.ports : "${p.ip}:${p.external}"]] == [["127.0.0.1:8080"], [], [], []]
    error_message = "Only the API may be published, and on loopback."
  }

  assert {
    condition = !anytrue(flatten([for c in concat(values(docker_container.service), docker_container.database) : [
      for secret in ["hush", output.admin_token, output.enqueue_token, output.metrics_token, output.encryption_keys, module.settings.database_password] : strcontains(join(" ", c.env), secret)
    ]]))
    error_message = "A secret is in a container's environment."
  }

  assert {
    condition     = toset([for u in docker_container.service["dispatcher-1"].upload : u.file]) == toset(["/secrets/DATABASE_URL", "/secrets/SLUICE_ENCRYPTION_KEYS"])
    error_message = "A dispatcher must get no token."
  }

  assert {
    condition     = alltrue([for c in docker_container.service : c.wait && c.stop_timeout >= 10 && c.destroy_grace_seconds >= 10])
    error_message = "Apply must wait for health, and a stop for the grace."
  }

  assert {
    condition     = one(docker_container.database[0].volumes).volume_name == docker_volume.database[0].name
    error_message = "The data must be on a named volume."
  }
}

run "an_existing_database" {
  variables {
    existing_database = { url = "postgres://app@db/app", max_connections = 24 }
  }

  assert {
    condition     = length(docker_container.database) + length(docker_volume.database) == 0 && output.database_url == "postgres://app@db/app"
    error_message = "No database may be made."
  }
}

run "pools_that_do_not_fit" {
  command = plan

  variables {
    dispatcher_count = 23
  }

  expect_failures = [terraform_data.connections]
}

run "bad_values" {
  command = plan

  variables {
    name              = "Sluice"
    image             = ""
    api_address       = "localhost"
    database_port     = 8081
    host_network      = true
    networks          = ["app"]
    existing_database = { url = "mysql://db", max_connections = 100 }
  }

  expect_failures = [var.name, var.image, var.api_address, var.database_port, var.networks, var.existing_database]
}
