locals {
  database_host    = var.host_network ? "127.0.0.1" : "${var.name}-database"
  new_database_url = "postgres://sluice:${module.settings.database_password}@${local.database_host}:${var.database_port}/sluice?sslmode=disable"
}

resource "docker_image" "database" {
  count        = local.new_database ? 1 : 0
  name         = var.database_image
  keep_locally = true
}

resource "docker_volume" "database" {
  count = local.new_database ? 1 : 0
  name  = "${var.name}-database"
}

resource "docker_container" "database" {
  count   = local.new_database ? 1 : 0
  name    = "${var.name}-database"
  image   = docker_image.database[0].image_id
  restart = "unless-stopped"
  command = [
    "postgres", "-c", "port=${var.database_port}", "-c", "max_connections=${var.database_max_connections}",
    "-c", "listen_addresses=${var.host_network ? "127.0.0.1" : "*"}",
  ]
  env = [
    "POSTGRES_USER=sluice", "POSTGRES_DB=sluice", "POSTGRES_PASSWORD_FILE=/secrets/password",
    # The image trusts loopback, which on the host's network is every user of the host.
    "POSTGRES_INITDB_ARGS=--auth-host=scram-sha-256",
  ]
  network_mode          = local.network_mode
  stop_timeout          = 60
  destroy_grace_seconds = 60
  wait                  = true
  wait_timeout          = 120

  dynamic "networks_advanced" {
    for_each = docker_network.this[*].name
    content {
      name = networks_advanced.value
    }
  }

  volumes {
    volume_name    = docker_volume.database[0].name
    container_path = "/var/lib/postgresql"
  }

  upload {
    file    = "/secrets/password"
    content = module.settings.database_password
  }

  healthcheck {
    # By TCP, which the server that only sets the database up doesn't offer.
    test     = ["CMD", "pg_isready", "-h", "127.0.0.1", "-p", tostring(var.database_port), "-U", "sluice"]
    interval = "2s"
    timeout  = "3s"
    retries  = 30
  }

  lifecycle {
    # We set neither. The engine's own defaults would otherwise replace the container at each apply.
    ignore_changes = [pid_mode, ulimit]
  }
}

# prevent_destroy takes no variable. This is destroyed before the volume and the containers, so its failure keeps them all.
resource "terraform_data" "deletion_protection" {
  count            = local.new_database ? 1 : 0
  input            = var.deletion_protection
  triggers_replace = docker_volume.database[0].name

  provisioner "local-exec" {
    when    = destroy
    command = self.input ? "echo This would delete the database and every job. To allow that, first apply with deletion_protection = false. && exit 1" : "exit 0"
  }

  depends_on = [docker_container.service]
}
