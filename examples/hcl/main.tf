# Two cycles that OpenTofu and Terraform refuse. Run `resmon install`, then `resmon up`.

# The machine holds the interface's id, and the interface is named after the machine. The blocks need
# each other, but the attributes do not: the machine's name is known before it exists.
resource "local_file" "machine" {
  filename = "machine.txt"
  content  = "interface = ${random_pet.interface.id}\n"
}

resource "random_pet" "interface" {
  prefix = trimsuffix(local_file.machine.filename, ".txt")
}

# Each of these needs the id that only creating the other gives. deferred() says where to cut: the
# primary is created with no standby, and updated once there is one.
resource "terraform_data" "primary" {
  input = { standby = deferred(terraform_data.standby.id, "none") }
}

resource "terraform_data" "standby" {
  input = { primary = terraform_data.primary.id }
}

output "interface" {
  value = random_pet.interface.id
}

output "paired" {
  value = terraform_data.primary.output.standby == terraform_data.standby.id
}
