//! Hosts Pulumi provider plugins.
