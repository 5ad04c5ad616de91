# What this project's stacks should hold. `resmon up` makes it so.
#
# terraform_data is built in. For any other resource, name its provider under required_providers,
# as in Terraform, and run `resmon install`.

variable "greeting" {
  type    = string
  default = "Hello"
}

resource "terraform_data" "message" {
  input = "${var.greeting}, ${terraform.workspace}!"
}

output "message" {
  value = terraform_data.message.output
}
