//! Pulumi's deployment JSON and passphrase encryption.
