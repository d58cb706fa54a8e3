variable "api_port" {
  description = "The host's port for the API. With host_network, the dispatchers take the ports after it."
  type        = number
  default     = 8080
  nullable    = false

  validation {
    condition     = var.api_port >= 1024 && var.api_port + var.dispatcher_count <= 65535
    error_message = "api_port: must be 1024 or more, and leave room for the dispatchers' ports."
  }
}

variable "api_address" {
  description = "The host's address for the API, which speaks plain HTTP. Put a TLS proxy in front of it before you widen this."
  type        = string
  default     = "127.0.0.1"
  nullable    = false

  validation {
    condition     = can(cidrnetmask("${var.api_address}/32"))
    error_message = "api_address: must be an IPv4 address."
  }
}

variable "host_network" {
  description = "Run on the host's network, with the database and the dispatchers on loopback, and not on a private bridge."
  type        = bool
  default     = false
  nullable    = false
}

variable "networks" {
  description = "Existing networks that the API and the dispatchers also join, such as your application's."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = !var.host_network || length(var.networks) == 0
    error_message = "networks: a container on the host's network can join no other."
  }
}

variable "database_image" {
  description = "The official PostgreSQL image, 18 or later. A new major version needs pg_upgrade."
  type        = string
  default     = "postgres:18"
  nullable    = false
}

variable "database_port" {
  description = "A new database's port. It is the host's only with host_network."
  type        = number
  default     = 5432
  nullable    = false

  validation {
    condition     = var.database_port >= 1024 && var.database_port <= 65535 && (var.database_port < var.api_port || var.database_port > var.api_port + var.dispatcher_count)
    error_message = "database_port: must be from 1024 to 65535, and not the API's or a dispatcher's."
  }
}

variable "dispatcher_ulimits" {
  description = "Each dispatcher's limits. An open request takes a file. Lower them for an engine whose own limits are less, as a rootless one's may be."
  type        = map(number)
  default     = { nofile = 65536 }
  nullable    = false
}

variable "deletion_protection" {
  description = "Keeps the database's volume from being destroyed. Turn it off and apply before a destroy."
  type        = bool
  default     = true
  nullable    = false
}
