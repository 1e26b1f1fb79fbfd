variable "first" {
  type = number
}

resource "terraform_data" "agent" {
  for_each = { cpu = 0, gpu = 1 }
  input    = { name = "agent-${each.key}", nics = [{ ip = "192.0.2.${var.first + each.value}" }] }
}
