terraform {
  required_providers {
    # With no host, the name would mean a different registry to each tool.
    random = { source = "registry.terraform.io/hashicorp/random" }
  }
}

variable "size" { type = number }

resource "random_uuid" "item" {
  count   = var.size
  keepers = { for key in range(10) : "field${key}" => format("%d-%090d", key, count.index) }
}
