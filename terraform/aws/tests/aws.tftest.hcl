mock_provider "aws" {
  mock_resource "aws_iam_role" {
    defaults = { arn = "arn:aws:iam::123456789012:role/execution" }
  }

  mock_resource "aws_lb" {
    defaults = { arn = "arn:aws:elasticloadbalancing:eu-north-1:123456789012:loadbalancer/app/sluice/1" }
  }

  mock_resource "aws_lb_target_group" {
    defaults = { arn = "arn:aws:elasticloadbalancing:eu-north-1:123456789012:targetgroup/sluice/1" }
  }

  mock_resource "aws_db_parameter_group" {
    defaults = { name = "sluice-1" }
  }

  mock_resource "aws_secretsmanager_secret_version" {
    defaults = { version_id = "v7" }
  }
}

override_resource {
  target = aws_iam_role.dispatcher
  values = { arn = "arn:aws:iam::123456789012:role/dispatcher" }
}

variables {
  image                    = "sluice:test"
  vpc_id                   = "vpc-1"
  private_subnet_ids       = ["subnet-1", "subnet-2"]
  load_balancer_subnet_ids = ["subnet-3", "subnet-4"]
  api_ingress_cidrs        = ["203.0.113.0/24"]
  domain_name              = "jobs.example.com"
  certificate_arn          = "arn:aws:acm:eu-north-1:123456789012:certificate/1"
  targets                  = { t = { url = "https://example.com", headers = { Authorization = "hush" } } }
  invoke_function_arns     = ["arn:aws:lambda:eu-north-1:123456789012:function:mailer"]
  shutdown_grace_seconds   = 100
}

run "defaults" {
  assert {
    condition = alltrue([
      !aws_db_instance.this[0].publicly_accessible,
      aws_db_instance.this[0].storage_encrypted,
      aws_db_subnet_group.this[0].subnet_ids == toset(var.private_subnet_ids),
      contains([for p in aws_db_parameter_group.this[0].parameter : "${p.name}=${p.value}"], "rds.force_ssl=1"),
      endswith(output.database_url, "?sslmode=require"),
    ])
    error_message = "The database must be private and encrypted, and require TLS."
  }

  assert {
    condition     = aws_db_instance.this[0].deletion_protection && aws_db_instance.this[0].backup_retention_period >= 7 && aws_db_instance.this[0].skip_final_snapshot != true && aws_lb.this.enable_deletion_protection
    error_message = "Backups and deletion protection must be on."
  }

  assert {
    condition     = one([for p in aws_db_parameter_group.this[0].parameter : tonumber(p.value) if p.name == "max_connections"]) > 2 * 8 * (aws_ecs_service.api.desired_count + aws_appautoscaling_target.dispatcher.max_capacity)
    error_message = "The pools must fit during a rollout at full scale."
  }

  assert {
    condition     = aws_lb_listener.https.protocol == "HTTPS" && startswith(aws_lb_listener.https.ssl_policy, "ELBSecurityPolicy-TLS13") && aws_lb_target_group.api.health_check[0].path == "/readyz"
    error_message = "The load balancer needs TLS and a health check."
  }

  assert {
    condition = toset([
      for rule in aws_vpc_security_group_ingress_rule.link :
      "${zipmap(values(output.security_group_ids), keys(output.security_group_ids))[rule.referenced_security_group_id]} > ${zipmap(values(output.security_group_ids), keys(output.security_group_ids))[rule.security_group_id]}:${rule.from_port}-${rule.to_port}"
    ]) == toset(["load-balancer > api:8080-8080", "api > database:5432-5432", "dispatcher > database:5432-5432"])
    error_message = "Only those three connections may be let in."
  }

  assert {
    condition = alltrue(concat(
      [for rule in aws_vpc_security_group_egress_rule.outside : rule.from_port == 443 && rule.to_port == 443],
      [for rule in aws_vpc_security_group_ingress_rule.clients : rule.security_group_id == output.security_group_ids["load-balancer"] && rule.cidr_ipv4 == "203.0.113.0/24" && rule.to_port == 443],
      [for service in [aws_ecs_service.api, aws_ecs_service.dispatcher] : !service.network_configuration[0].assign_public_ip],
    ))
    error_message = "Nothing but HTTPS may cross the edge."
  }

  assert {
    condition = !anytrue(flatten([for task in aws_ecs_task_definition.this : [
      for secret in ["hush", output.admin_token, output.enqueue_token, output.metrics_token, output.encryption_keys, module.settings.database_password] : strcontains(task.container_definitions, secret)
    ]]))
    error_message = "A secret is in a task's definition."
  }

  assert {
    condition = alltrue([
      jsondecode(aws_ecs_task_definition.this["dispatcher"].container_definitions)[0].secrets == [for name in ["DATABASE_URL", "SLUICE_ENCRYPTION_KEYS"] : { name = name, valueFrom = "${output.secret_arns[name]}:::v7" }],
      jsondecode(aws_iam_role_policy.execution["dispatcher"].policy).Statement[0].Resource == [output.secret_arns.DATABASE_URL, output.secret_arns.SLUICE_ENCRYPTION_KEYS],
      length(jsondecode(aws_ecs_task_definition.this["api"].container_definitions)[0].secrets) == 6,
    ])
    error_message = "Each service must get only its own secrets, by version."
  }

  assert {
    condition = alltrue([for c in [for task in aws_ecs_task_definition.this : jsondecode(task.container_definitions)[0]] :
    c.stopTimeout >= 102 && c.readonlyRootFilesystem && contains(c.healthCheck.command, "probe") && c.logConfiguration.logDriver == "awslogs"])
    error_message = "Each container needs time to stop, a health check and a log."
  }

  assert {
    condition     = jsondecode(aws_ecs_task_definition.this["dispatcher"].container_definitions)[0].ulimits == [{ name = "nofile", softLimit = 65536, hardLimit = 65536 }]
    error_message = "A dispatcher needs a file for each open request."
  }

  assert {
    condition = alltrue(concat(
      [aws_ecs_task_definition.this["api"].task_role_arn == null, aws_ecs_task_definition.this["dispatcher"].task_role_arn == output.dispatcher_role.arn],
      [aws_iam_role_policy.invoke[0].role == aws_iam_role.dispatcher.id],
      [for statement in jsondecode(aws_iam_role_policy.invoke[0].policy).Statement : tolist(statement.Resource) == var.invoke_function_arns],
    ))
    error_message = "Only the dispatchers may invoke, and only the given functions."
  }

  assert {
    condition     = aws_appautoscaling_target.dispatcher.min_capacity == 2 && aws_appautoscaling_policy.dispatcher.resource_id == "service/sluice/dispatcher"
    error_message = "The dispatchers must scale from dispatcher_count."
  }
}

run "an_existing_database" {
  command = plan

  variables {
    existing_database = { url = "postgres://app@db:6432/app?sslmode=require", max_connections = 128 }
    database          = { port = 6432 }
  }

  assert {
    condition     = length(aws_db_instance.this) == 0 && toset(keys(aws_vpc_security_group_egress_rule.outside)) == toset(["api 443", "api database", "dispatcher 443", "dispatcher database"]) && aws_vpc_security_group_egress_rule.outside["api database"].to_port == 6432
    error_message = "No database may be made, and the given one must be reachable."
  }
}

run "pools_that_do_not_fit_and_no_tls" {
  command = plan

  variables {
    existing_database = { url = "postgres://app@db/app?sslmode=prefer", max_connections = 127 }
  }

  expect_failures = [terraform_data.connections, aws_secretsmanager_secret_version.this]
}

run "a_grace_that_fargate_would_cut" {
  command = plan

  variables {
    shutdown_grace_seconds = 118
  }

  expect_failures = [aws_ecs_task_definition.this]
}

run "bad_values" {
  command = plan

  variables {
    private_subnet_ids   = ["subnet-1"]
    api_ingress_cidrs    = []
    domain_name          = "https://jobs.example.com"
    dispatcher_max_count = 1
    dispatcher_cpus      = 3
    database             = { backup_days = 0 }
    invoke_function_arns = ["arn:aws:lambda:eu-north-1:123456789012:function:*"]
  }

  expect_failures = [var.private_subnet_ids, var.api_ingress_cidrs, var.domain_name, var.dispatcher_max_count, var.dispatcher_cpus, var.database, var.invoke_function_arns]
}
