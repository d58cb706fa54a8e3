locals {
  # A container is stopped before its replacement starts.
  most_processes = 1 + var.dispatcher_count
  api_url        = "http://${var.api_address == "0.0.0.0" ? "127.0.0.1" : var.api_address}:${var.api_port}"
  network_mode   = var.host_network ? "host" : "bridge"

  containers = merge(
    { api = { service = "api", command = "enqueue-api", port = var.api_port, host = var.api_address } },
    { for n in range(1, 1 + var.dispatcher_count) : "dispatcher-${n}" => {
      service = "dispatcher", command = "dispatcher", port = var.api_port + n, host = "127.0.0.1"
    } },
  )
}

resource "docker_network" "this" {
  count = var.host_network ? 0 : 1
  name  = var.name

  lifecycle {
    # The engine fills this in.
    ignore_changes = [ipam_options]
  }
}

resource "docker_image" "sluice" {
  name         = var.image
  keep_locally = true
}

resource "docker_container" "service" {
  for_each = local.containers
  name     = "${var.name}-${each.key}"
  image    = docker_image.sluice.image_id
  command  = [each.value.command]
  restart  = "unless-stopped"
  env = concat(
    [for name, value in module.settings.environment[each.value.service] : "${name}=${value}"],
    [for name in module.settings.secret_names[each.value.service] : "${name}_FILE=/secrets/${name}"],
    var.host_network ? ["PORT=${each.value.port}", "SLUICE_LISTEN_HOST=${each.value.host}"] : [],
  )
  network_mode          = local.network_mode
  security_opts         = ["no-new-privileges"]
  stop_timeout          = module.settings.stop_timeout
  destroy_grace_seconds = module.settings.stop_timeout
  # The API is healthy only once it has applied the document.
  wait         = true
  wait_timeout = 120

  dynamic "networks_advanced" {
    for_each = concat(docker_network.this[*].name, var.networks)
    content {
      name = networks_advanced.value
    }
  }

  dynamic "ulimit" {
    for_each = each.value.service == "dispatcher" ? var.dispatcher_ulimits : {}
    content {
      name = ulimit.key
      soft = ulimit.value
      hard = ulimit.value
    }
  }

  # A change of ulimit is ignored below, so this label replaces the container in its place.
  dynamic "labels" {
    for_each = each.value.service == "dispatcher" ? [jsonencode(var.dispatcher_ulimits)] : []
    content {
      label = "sluice.ulimits"
      value = labels.value
    }
  }

  dynamic "ports" {
    for_each = each.key == "api" && !var.host_network ? [var.api_port] : []
    content {
      ip       = var.api_address
      external = ports.value
      internal = 8080
    }
  }

  # As files, which docker inspect doesn't show.
  dynamic "upload" {
    for_each = module.settings.secret_names[each.value.service]
    content {
      file    = "/secrets/${upload.value}"
      content = local.secrets[upload.value]
    }
  }

  healthcheck {
    test         = ["CMD", "sluice", "probe"]
    interval     = "2s"
    timeout      = "5s"
    start_period = "1m0s"
    retries      = 5
  }

  lifecycle {
    # The engine adds its own defaults to these, which would otherwise replace the container at each apply.
    ignore_changes = [pid_mode, ulimit]
  }

  depends_on = [docker_container.database, terraform_data.connections]
}
