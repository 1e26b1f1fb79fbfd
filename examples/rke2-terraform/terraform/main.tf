terraform {
  required_providers {
    openstack = { source = "terraform-provider-openstack/openstack", version = "~> 3.4" }
    random    = { source = "hashicorp/random" }
  }
}

variable "network_id" { type = string }
variable "subnet_id" { type = string }
variable "public_network" { type = string }
variable "key_pair" { type = string }
variable "flavor" { type = string }
variable "image" { default = "Ubuntu 22.04" }

locals {
  nodes    = [for role in ["server", "agent"] : [for n in range(3) : "${role}-${n}"]]
  balanced = toset(["6443", "9345"])
}

resource "random_password" "token" {
  length  = 48
  special = false
}

resource "openstack_networking_secgroup_v2" "nodes" { name = "rke2" }

resource "openstack_networking_secgroup_rule_v2" "between_nodes" {
  security_group_id = openstack_networking_secgroup_v2.nodes.id
  remote_group_id   = openstack_networking_secgroup_v2.nodes.id
  direction         = "ingress"
  ethertype         = "IPv4"
}

resource "openstack_networking_secgroup_rule_v2" "from_outside" {
  for_each          = toset(["22", "80", "443", "6443", "9345"])
  security_group_id = openstack_networking_secgroup_v2.nodes.id
  direction         = "ingress"
  ethertype         = "IPv4"
  protocol          = "tcp"
  port_range_min    = each.key
  port_range_max    = each.key
}

resource "openstack_networking_port_v2" "node" {
  for_each           = toset(flatten(local.nodes))
  network_id         = var.network_id
  security_group_ids = [openstack_networking_secgroup_v2.nodes.id]
}

resource "openstack_networking_floatingip_v2" "node" {
  for_each = openstack_networking_port_v2.node
  pool     = var.public_network
  port_id  = each.value.id
}

# There is no user_data: site.yml does that work, and can do it again.
resource "openstack_compute_instance_v2" "server" {
  count       = 3
  name        = "server-${count.index}"
  image_name  = var.image
  flavor_name = var.flavor
  key_pair    = var.key_pair
  network { port = openstack_networking_port_v2.node["server-${count.index}"].id }
}

resource "openstack_compute_instance_v2" "agent" {
  count       = 3
  name        = "agent-${count.index}"
  image_name  = var.image
  flavor_name = var.flavor
  key_pair    = var.key_pair
  network { port = openstack_networking_port_v2.node["agent-${count.index}"].id }
}

resource "openstack_lb_loadbalancer_v2" "api" { vip_subnet_id = var.subnet_id }

resource "openstack_networking_floatingip_v2" "api" {
  pool    = var.public_network
  port_id = openstack_lb_loadbalancer_v2.api.vip_port_id
}

resource "openstack_lb_listener_v2" "api" {
  for_each        = local.balanced
  loadbalancer_id = openstack_lb_loadbalancer_v2.api.id
  protocol        = "TCP"
  protocol_port   = each.key
}

resource "openstack_lb_pool_v2" "api" {
  for_each    = local.balanced
  listener_id = openstack_lb_listener_v2.api[each.key].id
  protocol    = "TCP"
  lb_method   = "ROUND_ROBIN"
}

resource "openstack_lb_monitor_v2" "api" {
  for_each    = local.balanced
  pool_id     = openstack_lb_pool_v2.api[each.key].id
  type        = "TCP"
  delay       = 5
  timeout     = 3
  max_retries = 2
}

resource "openstack_lb_members_v2" "api" {
  for_each = local.balanced
  pool_id  = openstack_lb_pool_v2.api[each.key].id
  dynamic "member" {
    for_each = openstack_compute_instance_v2.server
    content {
      address       = member.value.access_ip_v4
      protocol_port = each.key
    }
  }
}

output "balancer_inside" { value = openstack_lb_loadbalancer_v2.api.vip_address }
output "balancer_outside" { value = openstack_networking_floatingip_v2.api.address }

output "rke2_token" {
  value     = random_password.token.result
  sensitive = true
}
