variable "size" { type = number }

resource "terraform_data" "item" {
  count = var.size
  input = { for key in range(10) : "field${key}" => format("%d-%090d", key, count.index) }
}
