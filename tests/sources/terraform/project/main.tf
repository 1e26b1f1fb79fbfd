# Needs no provider: terraform_data is built in, and here stands for a machine.
resource "terraform_data" "server" {
  count = 11
  input = { name = "server-${count.index}", nics = [{ ip = "192.0.2.${10 + count.index}" }] }
}

resource "terraform_data" "gateway" {
  input = { name = "gateway", nics = [{ ip = "192.0.2.1" }], join = sensitive("canary-in-an-attribute") }
}

module "pool" {
  source   = "./pool"
  for_each = { "eu.north" = 100 }
  first    = each.value
}

output "api-address" {
  value = "198.51.100.7"
}

output "rke2_token" {
  value     = "canary-in-an-output"
  sensitive = true
}

output "note" {
  value = { text = "{{ 6 * 7 }}", sizes = [1, 2] }
}
