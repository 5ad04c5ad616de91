//! Hosts Terraform providers.
