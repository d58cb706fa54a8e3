data "aws_region" "this" {}

locals {
  # During a rollout the old and the new tasks both run.
  most_processes = 2 * (var.api_count + var.dispatcher_max_count)

  services = {
    api        = { command = "enqueue-api", cpus = 0.5, port = 8080 }
    dispatcher = { command = "dispatcher", cpus = var.dispatcher_cpus, port = 8081 }
  }
}

resource "aws_ecs_cluster" "this" {
  name = var.name
}

resource "aws_cloudwatch_log_group" "this" {
  for_each          = local.services
  name              = "/${var.name}/${each.key}"
  retention_in_days = var.log_retention_days
}

resource "aws_ecs_task_definition" "this" {
  for_each                 = local.services
  family                   = "${var.name}-${each.key}"
  requires_compatibilities = ["FARGATE"]
  network_mode             = "awsvpc"
  cpu                      = each.value.cpus * 1024
  memory                   = each.value.cpus * 2048
  execution_role_arn       = aws_iam_role.execution[each.key].arn
  task_role_arn            = each.key == "dispatcher" ? aws_iam_role.dispatcher.arn : null

  runtime_platform {
    operating_system_family = "LINUX"
    cpu_architecture        = var.architecture
  }

  container_definitions = jsonencode([{
    name         = each.key
    image        = var.image
    command      = [each.value.command]
    essential    = true
    portMappings = [{ containerPort = each.value.port, hostPort = each.value.port, protocol = "tcp" }]
    environment  = [for name, value in module.settings.environment[each.key] : { name = name, value = value }]
    # By version, so that a change starts a rollout, and an old task keeps its own.
    secrets = [for name in module.settings.secret_names[each.key] : {
      name      = name
      valueFrom = "${aws_secretsmanager_secret.this[name].arn}:::${aws_secretsmanager_secret_version.this[name].version_id}"
    }]
    stopTimeout            = module.settings.stop_timeout
    readonlyRootFilesystem = true
    linuxParameters        = { capabilities = { add = [], drop = ["ALL"] } }
    # Each open request takes a file.
    ulimits = [{ name = "nofile", softLimit = 65536, hardLimit = 65536 }]
    # An outage of the database needs no restart.
    healthCheck = { command = ["CMD", "sluice", "probe", "--live"], interval = 15, timeout = 5, retries = 4, startPeriod = 15 }
    logConfiguration = {
      logDriver = "awslogs"
      options = {
        awslogs-group         = aws_cloudwatch_log_group.this[each.key].name
        awslogs-region        = data.aws_region.this.region
        awslogs-stream-prefix = each.key
        mode                  = "non-blocking"
      }
    }
  }])

  lifecycle {
    precondition {
      condition     = module.settings.stop_timeout <= 120
      error_message = "shutdown_grace_seconds: Fargate waits at most 120 s after SIGTERM, and a dispatcher needs 3 s after its grace. Use 117 or less."
    }
  }

  # A task can't start before its rights and its ways out are there.
  depends_on = [
    aws_iam_role_policy.execution, aws_iam_role_policy.invoke, terraform_data.connections,
    aws_vpc_security_group_egress_rule.link, aws_vpc_security_group_egress_rule.outside, aws_vpc_security_group_ingress_rule.link,
  ]
}

resource "aws_ecs_service" "api" {
  name                              = "api"
  cluster                           = aws_ecs_cluster.this.id
  task_definition                   = aws_ecs_task_definition.this["api"].arn
  launch_type                       = "FARGATE"
  desired_count                     = var.api_count
  health_check_grace_period_seconds = 120
  # The API is healthy only once it has applied the document.
  wait_for_steady_state = true

  # With a rollback, an apply whose document was refused would end well.
  deployment_circuit_breaker {
    enable   = true
    rollback = false
  }

  network_configuration {
    subnets          = var.private_subnet_ids
    security_groups  = [aws_security_group.this["api"].id]
    assign_public_ip = false
  }

  load_balancer {
    target_group_arn = aws_lb_target_group.api.arn
    container_name   = "api"
    container_port   = local.services.api.port
  }

  depends_on = [aws_lb_listener.https]
}

resource "aws_ecs_service" "dispatcher" {
  name                  = "dispatcher"
  cluster               = aws_ecs_cluster.this.id
  task_definition       = aws_ecs_task_definition.this["dispatcher"].arn
  launch_type           = "FARGATE"
  desired_count         = var.dispatcher_count
  wait_for_steady_state = true

  deployment_circuit_breaker {
    enable   = true
    rollback = false
  }

  network_configuration {
    subnets          = var.private_subnet_ids
    security_groups  = [aws_security_group.this["dispatcher"].id]
    assign_public_ip = false
  }

  lifecycle {
    ignore_changes = [desired_count]
  }
}

resource "aws_appautoscaling_target" "dispatcher" {
  service_namespace  = "ecs"
  scalable_dimension = "ecs:service:DesiredCount"
  resource_id        = "service/${aws_ecs_cluster.this.name}/${aws_ecs_service.dispatcher.name}"
  min_capacity       = var.dispatcher_count
  max_capacity       = var.dispatcher_max_count
}

# Not on the backlog: one that waits for a target's limits gains nothing from more dispatchers.
resource "aws_appautoscaling_policy" "dispatcher" {
  name               = "${var.name}-dispatcher"
  policy_type        = "TargetTrackingScaling"
  service_namespace  = aws_appautoscaling_target.dispatcher.service_namespace
  scalable_dimension = aws_appautoscaling_target.dispatcher.scalable_dimension
  resource_id        = aws_appautoscaling_target.dispatcher.resource_id

  target_tracking_scaling_policy_configuration {
    target_value       = 60
    scale_out_cooldown = 60
    scale_in_cooldown  = 600

    predefined_metric_specification {
      predefined_metric_type = "ECSServiceAverageCPUUtilization"
    }
  }
}
