//! The part of Terraform's plugin protocol that resmon speaks.
