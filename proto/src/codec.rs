//! Protobuf for tonic, with limits on nesting and on items that are checked before decoding.

use std::marker::PhantomData;

use prost::bytes::Buf;
use prost::{Message, Name};
use tonic::Status;
use tonic::codec::{BufferSettings, DecodeBuf};
use tonic_prost::ProstEncoder;

pub use crate::measure::Schema;
use crate::measure::malformed;

/// The deepest value that any message can carry. A daemon's own limit is at most this.
pub const DEEPEST_VALUE: usize = 256;

/// A set of `.proto` files.
pub trait Protocol: 'static {
    /// For any message whose name ends in `Request`.
    const MOST_ITEMS: usize = usize::MAX;

    fn schema() -> &'static Schema;
}

/// Stands in for `tonic_prost::ProstCodec`. Name it in a build script's `codec_path`, and turn on
/// `enable_type_names` there.
pub struct Codec<T, U, P>(PhantomData<fn(T, P) -> U>);

impl<T, U, P> Default for Codec<T, U, P> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<T, U, P> tonic::codec::Codec for Codec<T, U, P>
where
    T: Message + 'static,
    U: Name + Default + 'static,
    P: Protocol,
{
    type Encode = T;
    type Decode = U;
    type Encoder = ProstEncoder<T>;
    type Decoder = Self;

    fn encoder(&mut self) -> Self::Encoder {
        ProstEncoder::new(BufferSettings::default())
    }

    fn decoder(&mut self) -> Self {
        Self::default()
    }
}

impl<T, U: Name + Default, P: Protocol> tonic::codec::Decoder for Codec<T, U, P> {
    type Item = U;
    type Error = Status;

    fn decode(&mut self, source: &mut DecodeBuf<'_>) -> Result<Option<U>, Status> {
        let bytes = source.copy_to_bytes(source.remaining());
        let most = if U::NAME.ends_with("Request") { P::MOST_ITEMS } else { usize::MAX };
        if P::schema().measure(&U::full_name(), &bytes, most)?.items > most {
            let why = format!("a request holds more items than the limit of {most}");
            return Err(Status::resource_exhausted(why));
        }
        U::decode(bytes).map(Some).map_err(malformed)
    }
}
