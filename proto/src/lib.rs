//! The `resmon.v1` protocol. The `.proto` files beside this crate are its reference.

use std::sync::LazyLock;

pub mod codec;
#[doc(hidden)]
pub mod measure;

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

type Codec<T, U> = codec::Codec<T, U, V1>;

struct V1;

impl codec::Protocol for V1 {
    /// The daemon reads a run's requests by itself, and no other has a use for many.
    const MOST_ITEMS: usize = 100_000;

    fn schema() -> &'static codec::Schema {
        static SCHEMA: LazyLock<codec::Schema> = LazyLock::new(|| codec::Schema::new(DESCRIPTORS));
        &SCHEMA
    }
}
