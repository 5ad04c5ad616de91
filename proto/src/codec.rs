//! Protobuf for tonic, with a limit on nesting that is checked before anything recurses.

use std::collections::HashMap;
use std::marker::PhantomData;

use prost::bytes::Buf;
use prost::encoding::{WireType, decode_key, decode_varint};
use prost::{Message, Name};
use prost_types::{DescriptorProto, FileDescriptorSet};
use tonic::Status;
use tonic::codec::{BufferSettings, DecodeBuf};
use tonic_prost::ProstEncoder;

/// The deepest value that any message can carry. A daemon's own limit is at most this.
pub const DEEPEST_VALUE: usize = 256;
/// One level of a map takes three messages, and the envelope a few more.
const DEEPEST_MESSAGE: usize = 3 * DEEPEST_VALUE + 16;

/// A set of `.proto` files.
pub trait Protocol: 'static {
    fn schema() -> &'static Schema;
}

/// Which fields of which messages are messages themselves.
pub struct Schema {
    by_name: HashMap<String, usize>,
    /// For each message type, its fields' numbers and types.
    fields: Vec<Vec<(u32, usize)>>,
}

impl Schema {
    /// Reads an encoded `FileDescriptorSet` that includes its imports.
    pub fn new(descriptors: &[u8]) -> Self {
        let files = FileDescriptorSet::decode(descriptors).unwrap_or_default().file;
        let mut messages: Vec<(String, &DescriptorProto)> = Vec::new();
        for file in &files {
            let named =
                |message: &DescriptorProto| format!("{}.{}", file.package(), message.name());
            messages.extend(file.message_type.iter().map(|message| (named(message), message)));
        }
        let mut next = 0;
        while let Some((outer, message)) = messages.get(next).cloned() {
            let inner = message.nested_type.iter();
            messages.extend(inner.map(|inner| (format!("{outer}.{}", inner.name()), inner)));
            next += 1;
        }
        let by_name: HashMap<_, _> =
            messages.iter().map(|(name, _)| name.clone()).zip(0..).collect();
        let fields_of = |message: &DescriptorProto| {
            let typed = message.field.iter().filter_map(|field| {
                let index = by_name.get(field.type_name().trim_start_matches('.'))?;
                Some((field.number().unsigned_abs(), *index))
            });
            typed.collect()
        };
        let fields = messages.iter().map(|(_, message)| fields_of(message)).collect();
        Self { by_name, fields }
    }

    /// Walks an encoded message in one pass, without recursion.
    fn check(&self, name: &str, bytes: &[u8]) -> Result<(), Status> {
        let unknown = || Status::internal(format!("the protocol has no message {name}"));
        let mut open = vec![(*self.by_name.get(name).ok_or_else(unknown)?, bytes)];
        while let Some((message, rest)) = open.last_mut() {
            if rest.is_empty() {
                open.pop();
                continue;
            }
            let (number, content) = next_field(rest).ok_or_else(|| malformed("not protobuf"))?;
            let field = self.fields[*message].iter().find(|field| field.0 == number);
            open.extend(field.map(|field| (field.1, content)));
            if open.len() > DEEPEST_MESSAGE {
                return Err(Status::resource_exhausted(format!(
                    "a value is nested more than {DEEPEST_VALUE} deep, beyond any --max-depth"
                )));
            }
        }
        Ok(())
    }
}

/// A field's number and, if it is delimited, its content.
fn next_field<'a>(rest: &mut &'a [u8]) -> Option<(u32, &'a [u8])> {
    let (number, wire_type) = decode_key(rest).ok()?;
    let length = match wire_type {
        WireType::LengthDelimited => {
            let length = usize::try_from(decode_varint(rest).ok()?).ok()?;
            return Some((number, rest.split_off(..length)?));
        }
        WireType::Varint => decode_varint(rest).ok().map(|_| 0)?,
        WireType::ThirtyTwoBit => 4,
        WireType::SixtyFourBit => 8,
        // proto3 has no groups, and skipping one recurses.
        WireType::StartGroup | WireType::EndGroup => return None,
    };
    rest.split_off(..length).map(|_| (number, &[][..]))
}

fn malformed(why: impl std::fmt::Display) -> Status {
    Status::invalid_argument(format!("malformed message: {why}"))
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
        P::schema().check(&U::full_name(), &bytes)?;
        U::decode(bytes).map(Some).map_err(malformed)
    }
}

#[cfg(test)]
mod tests {
    use prost::encoding::{encode_key, encode_varint};
    use tonic::Code;

    use super::*;
    use crate::V1;

    fn field(number: u32, content: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::new();
        encode_key(number, WireType::LengthDelimited, &mut bytes);
        encode_varint(content.len() as u64, &mut bytes);
        [&bytes, content].concat()
    }

    fn secrets(depth: usize) -> Vec<u8> {
        (0..depth).fold(Vec::new(), |inner, _| field(9, &inner))
    }

    fn check(bytes: &[u8]) -> Result<(), Code> {
        V1::schema().check("resmon.v1.Expression", bytes).map_err(|status| status.code())
    }

    #[test]
    fn nesting_is_refused_only_beyond_the_limit() {
        assert_eq!(check(&secrets(DEEPEST_MESSAGE - 1)), Ok(()));
        assert_eq!(check(&secrets(DEEPEST_MESSAGE)), Err(Code::ResourceExhausted));
    }

    #[test]
    fn a_string_that_looks_like_a_message_is_a_string() {
        assert_eq!(check(&field(6, &secrets(2 * DEEPEST_MESSAGE))), Ok(()));
    }

    #[test]
    fn a_field_cannot_reach_beyond_its_message() {
        let deep = secrets(5);
        let overrun = [field(9, &deep[..2]), deep[2..].to_vec()].concat();
        assert_eq!(check(&overrun), Err(Code::InvalidArgument));
    }
}
