//! `google.protobuf.Struct`, decoded one level at a time.
//!
//! prost stops at 100 nested messages, which is only 33 nested maps: less than a Kubernetes schema
//! needs. Nor does it limit the number of items. A nested message and a `bytes` field look the same
//! on the wire, so these types leave each child encoded, and whoever walks them applies the limits.

use std::{fmt, iter};

use prost::bytes::{Buf, BufMut, Bytes};
use prost::encoding::{DecodeContext, WireType, bytes, decode_key, skip_field};
use prost::{DecodeError, Message};

/// The field that repeats, in both a `Struct` and a `ListValue`.
const ITEM: u32 = 1;
/// A Struct is decoded with its message, which knows no limits. Two bytes can make a field.
const MOST_FIELDS: usize = 1 << 22;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Struct {
    /// Each is an encoded [`Field`].
    pub fields: Vec<Bytes>,
    /// Whether it had too many fields to hold, so that the last are missing.
    pub is_cut: bool,
}

#[derive(Clone, PartialEq, prost::Message)]
#[prost(skip_debug)]
pub struct Field {
    /// UTF-8.
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    /// An encoded [`Value`].
    #[prost(bytes = "bytes", tag = "2")]
    pub value: Bytes,
}

#[derive(Clone, PartialEq, prost::Message)]
#[prost(skip_debug)]
pub struct Value {
    #[prost(oneof = "Kind", tags = "1, 2, 3, 4, 5, 6")]
    pub kind: Option<Kind>,
}

#[derive(Clone, PartialEq, prost::Oneof)]
#[prost(skip_debug)]
pub enum Kind {
    /// Always zero.
    #[prost(int32, tag = "1")]
    Null(i32),
    #[prost(double, tag = "2")]
    Number(f64),
    /// UTF-8.
    #[prost(bytes = "bytes", tag = "3")]
    String(Bytes),
    #[prost(bool, tag = "4")]
    Bool(bool),
    /// Its [`items`] are each a [`Field`].
    #[prost(bytes = "bytes", tag = "5")]
    Struct(Bytes),
    /// Its [`items`] are each a [`Value`].
    #[prost(bytes = "bytes", tag = "6")]
    List(Bytes),
}

/// The items of an encoded Struct or list, themselves still encoded. Stop at the first error.
pub fn items(mut rest: Bytes) -> impl Iterator<Item = Result<Bytes, DecodeError>> {
    let mut next = move || {
        while !rest.is_empty() {
            let (tag, wire_type) = decode_key(&mut rest)?;
            if tag == ITEM {
                let mut item = Bytes::new();
                bytes::merge(wire_type, &mut item, &mut rest, DecodeContext::default())?;
                return Ok(Some(item));
            }
            skip_field(wire_type, tag, &mut rest, DecodeContext::default())?;
        }
        Ok(None)
    };
    iter::from_fn(move || next().transpose())
}

/// The inverse of [`items`].
pub fn join(items: impl Iterator<Item = Bytes>) -> Bytes {
    let mut joined = Vec::new();
    items.for_each(|item| bytes::encode(ITEM, &item, &mut joined));
    joined.into()
}

impl Message for Struct {
    fn encode_raw(&self, buffer: &mut impl BufMut) {
        bytes::encode_repeated(ITEM, &self.fields, buffer);
    }

    fn merge_field(
        &mut self,
        tag: u32,
        wire_type: WireType,
        buffer: &mut impl Buf,
        context: DecodeContext,
    ) -> Result<(), DecodeError> {
        if tag == ITEM && self.fields.len() < MOST_FIELDS {
            return bytes::merge_repeated(wire_type, &mut self.fields, buffer, context);
        }
        self.is_cut |= tag == ITEM;
        skip_field(wire_type, tag, buffer, context)
    }

    fn encoded_len(&self) -> usize {
        bytes::encoded_len_repeated(ITEM, &self.fields)
    }

    fn clear(&mut self) {
        *self = Self::default();
    }
}

// Any value may be a secret, so none is ever printed.

impl fmt::Debug for Struct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Struct").finish_non_exhaustive()
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Value").finish_non_exhaustive()
    }
}
