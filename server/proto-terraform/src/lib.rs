//! The part of Terraform's plugin protocol that resmon speaks, in versions 5 and 6.

mod terraform {
    tonic::include_proto!("terraform");
}

pub use terraform::*;

pub mod plugin {
    tonic::include_proto!("plugin");
}

pub mod v5 {
    tonic::include_proto!("tfplugin5");
}

pub mod v6 {
    tonic::include_proto!("tfplugin6");
}

/// These declarations as an encoded `FileDescriptorSet`, to hold against a real provider's.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
