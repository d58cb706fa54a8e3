output "environment" {
  description = "Each service's settings that are no secrets."
  value = {
    api        = merge(local.common, { SLUICE_CONFIG_REVISION = terraform_data.revision.output })
    dispatcher = merge(local.common, length(var.allow_networks) == 0 ? {} : { SLUICE_ALLOW_NETWORKS = join(",", var.allow_networks) })
  }
}

output "secret_names" {
  description = "The secret settings that each service gets. A dispatcher has no token, and doesn't restart for a new document."
  value = {
    api        = ["DATABASE_URL", "SLUICE_ADMIN_TOKENS", "SLUICE_ENQUEUE_TOKENS", "SLUICE_METRICS_TOKENS", "SLUICE_CONFIG", "SLUICE_ENCRYPTION_KEYS"]
    dispatcher = concat(["DATABASE_URL", "SLUICE_ENCRYPTION_KEYS"], local.proxy_names)
  }
}

output "secrets" {
  description = "Their values, but for DATABASE_URL."
  sensitive   = true
  value = merge({
    SLUICE_ADMIN_TOKENS    = random_password.this["admin"].result
    SLUICE_ENQUEUE_TOKENS  = random_password.this["enqueue"].result
    SLUICE_METRICS_TOKENS  = random_password.this["metrics"].result
    SLUICE_CONFIG          = local.document
    SLUICE_ENCRYPTION_KEYS = coalesce(var.encryption_keys, random_bytes.key.base64)
  }, { for name in local.proxy_names : name => var.proxy })
}

output "database_password" {
  description = "For a new database."
  sensitive   = true
  value       = random_password.this["database"].result
}

output "stop_timeout" {
  description = "Seconds to wait after SIGTERM: the grace, a dispatcher's last writes, and one to spare."
  value       = var.shutdown_grace_seconds + 3
}

output "spare_connections" {
  description = "Connections to leave for superusers, the cloud's own agents, and an operator."
  value       = 15
}
