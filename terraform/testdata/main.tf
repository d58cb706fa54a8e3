terraform {
  required_version = ">= 1.9"
  required_providers {
    docker = { source = "kreuzwerker/docker", version = "~> 4.2" }
  }
}

provider "docker" {}

variable "with" {
  description = "What the test varies."
  type = object({
    api_port = number, database_port = number, dispatchers = number, max_connections = number, targets = any, schedules = any, protected = bool
  })
}

module "sluice" {
  source                   = "../docker"
  image                    = "localhost/sluice:latest"
  database_image           = "localhost/postgres:latest"
  host_network             = true
  allow_networks           = ["127.0.0.0/8"]
  api_port                 = var.with.api_port
  database_port            = var.with.database_port
  dispatcher_count         = var.with.dispatchers
  database_max_connections = var.with.max_connections
  targets                  = var.with.targets
  schedules                = var.with.schedules
  deletion_protection      = var.with.protected
  # In a container, the engine may have no right to the module's limit, or to its own for processes.
  dispatcher_ulimits = { nofile = 8192, nproc = 4096 }
}

output "sluice" {
  description = "All of the module's."
  value       = module.sluice
  sensitive   = true
}
