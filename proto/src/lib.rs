//! The `resmon.v1` protocol. The `.proto` files beside this crate are its reference.

#[allow(
    clippy::large_enum_variant,
    clippy::doc_lazy_continuation,
    clippy::doc_overindented_list_items
)]
pub mod v1 {
    tonic::include_proto!("resmon.v1");
}

/// The protocol's encoded `FileDescriptorSet`, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
