//! The part of Pulumi's protocol that resmon speaks to plugins, programs and language hosts.

mod shallow;
pub mod signatures;

mod pulumirpc {
    tonic::include_proto!("pulumirpc");
}

/// The schema loader.
pub mod codegen {
    tonic::include_proto!("codegen");
}

/// `google.rpc.Status`, in which a failed call carries its details.
pub mod rpc {
    tonic::include_proto!("google.rpc");
}

pub use pulumirpc::*;
pub use shallow::{Field, Kind, Struct, Value, items, join};

/// The largest message that Pulumi's SDKs and plugins send or accept.
pub const MAX_MESSAGE_BYTES: usize = 400 << 20;
