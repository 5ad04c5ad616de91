//! What an encoded message would come to, found in one pass that does not recurse.

use std::collections::HashMap;

use prost::encoding::{WireType, decode_key, decode_varint};
use prost::{Message, Name};
use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{DescriptorProto, FieldDescriptorProto, FileDescriptorSet};
use tonic::Status;

use crate::V1;
use crate::codec::{DEEPEST_VALUE, Protocol};

/// One level of a map takes three messages, and the envelope a few more.
const DEEPEST_MESSAGE: usize = 3 * DEEPEST_VALUE + 16;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Measure {
    /// The members of lists and maps, other expressions, and fields that are unknown or repeated
    /// where they should not be.
    pub items: usize,
    /// The maps that have a member.
    pub maps: usize,
    /// The bytes in strings.
    pub text: usize,
}

/// Measures a message of `resmon.v1`, and stops early once it has more than `most_items`.
pub fn of<M: Name>(bytes: &[u8], most_items: usize) -> Result<Measure, Status> {
    V1::schema().measure(&M::full_name(), bytes, most_items)
}

/// The fields of each message of a protocol.
pub struct Schema {
    by_name: HashMap<String, usize>,
    /// By message type, and then by number.
    fields: Vec<Vec<Option<Field>>>,
}

#[derive(Clone, Copy)]
struct Field {
    message: Option<usize>,
    is_item: bool,
    is_map: bool,
    is_text: bool,
}

/// A message that the walk is inside.
struct Open<'a> {
    message: usize,
    rest: &'a [u8],
    /// A bit for each field's number.
    seen: u64,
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
        let is_map_entry =
            |it: &DescriptorProto| it.options.as_ref().is_some_and(|it| it.map_entry());
        let describe = |owner: &DescriptorProto, field: &FieldDescriptorProto| {
            let message = by_name.get(field.type_name().trim_start_matches('.')).copied();
            let is_expression = field.type_name().ends_with(".Expression");
            Field {
                message,
                is_item: field.label() == Label::Repeated
                    || (is_expression && !is_map_entry(owner)),
                is_map: message.is_some_and(|index| is_map_entry(messages[index].1)),
                is_text: field.r#type() == Type::String,
            }
        };
        let mut fields = Vec::new();
        for (_, message) in &messages {
            let mut by_number = Vec::new();
            for field in &message.field {
                let number = field.number().unsigned_abs() as usize;
                by_number.resize(by_number.len().max(number + 1), None);
                by_number[number] = Some(describe(message, field));
            }
            fields.push(by_number);
        }
        Self { by_name, fields }
    }

    /// Fails if the message is malformed, or too deep to decode.
    pub(crate) fn measure(
        &self,
        name: &str,
        bytes: &[u8],
        most_items: usize,
    ) -> Result<Measure, Status> {
        let unknown = || Status::internal(format!("the protocol has no message {name}"));
        let message = *self.by_name.get(name).ok_or_else(unknown)?;
        let (mut open, mut found) =
            (vec![Open { message, rest: bytes, seen: 0 }], Measure::default());
        while found.items <= most_items
            && let Some(Open { message, rest, seen }) = open.last_mut()
        {
            if rest.is_empty() {
                open.pop();
                continue;
            }
            let (number, content) = next_field(rest).ok_or_else(|| malformed("not protobuf"))?;
            let Some(Some(field)) = self.fields[*message].get(number as usize) else {
                found.items += 1;
                continue;
            };
            let bit = 1 << (number % u64::BITS);
            let is_first = *seen & bit == 0;
            *seen |= bit;
            found.items += usize::from(field.is_item || !is_first);
            found.maps += usize::from(field.is_map && is_first);
            found.text += if field.is_text { content.len() } else { 0 };
            if let Some(message) = field.message {
                open.push(Open { message, rest: content, seen: 0 });
            }
            if open.len() > DEEPEST_MESSAGE {
                return Err(Status::resource_exhausted(format!(
                    "a value is nested more than {DEEPEST_VALUE} deep, beyond any --max-depth"
                )));
            }
        }
        Ok(found)
    }
}

/// A field's number and, if it is delimited, its content.
pub fn next_field<'a>(rest: &mut &'a [u8]) -> Option<(u32, &'a [u8])> {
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

pub fn malformed(why: impl std::fmt::Display) -> Status {
    Status::invalid_argument(format!("malformed message: {why}"))
}

#[cfg(test)]
mod tests {
    use prost::encoding::{encode_key, encode_varint};
    use tonic::Code;

    use super::*;
    use crate::v1::Expression;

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
        of::<Expression>(bytes, usize::MAX).map(drop).map_err(|status| status.code())
    }

    #[test]
    fn nesting_is_refused_only_beyond_the_limit() {
        assert_eq!(check(&secrets(DEEPEST_MESSAGE - 1)), Ok(()));
        assert_eq!(check(&secrets(DEEPEST_MESSAGE)), Err(Code::ResourceExhausted));
    }

    #[test]
    fn members_and_fields_that_should_not_be_there_are_items() {
        let entry = |key: &[u8]| field(1, &[field(1, key), field(2, &field(6, b"xyz"))].concat());
        let map = field(8, &[entry(b"a"), entry(b"b")].concat());
        let list = field(7, &[field(1, &map), field(1, &[])].concat());
        let measure = |bytes: &[u8], most| of::<Expression>(bytes, most).unwrap();
        assert_eq!(measure(&list, 100), Measure { items: 4, maps: 1, text: 8 });
        assert_eq!(measure(&field(1, &[]).repeat(5), 100).items, 4);
        assert_eq!(measure(&field(99, &[]).repeat(500), 100).items, 101);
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
