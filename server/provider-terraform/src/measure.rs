//! The size of a value that is still encoded, since decoding one takes many times the memory.

use resmon_model::{Limits, Size};
use resmon_proto_terraform::Encoded;
use rmp::Marker;

/// An attribute of an object that is beyond the limits is kept if it is no larger than this.
const SMALL_ATTRIBUTE: usize = 64 << 10;
const MOST_ATTRIBUTES: usize = 1024;

/// Counting stops once it is beyond `limits`. What is malformed is left for the decoder to refuse.
pub(crate) fn size(encoded: &Encoded, limits: &Limits) -> Size {
    let is_enough = |size| limits.check(size).is_err();
    let mut size = match encoded.msgpack.is_empty() {
        true => skip_json(&mut &encoded.json[..], is_enough),
        false => skip_pack(&mut &encoded.msgpack[..], is_enough),
    };
    // The object itself is no level.
    size.depth = size.depth.saturating_sub(1);
    size
}

/// The object without its large or deep attributes, which leaves what it takes to find it again.
pub(crate) fn small_part(encoded: &Encoded, limits: &Limits) -> Encoded {
    let mut kept = Vec::new();
    let mut consider = |before: &[u8], after: &[u8], size: Size| {
        if size.bytes <= SMALL_ATTRIBUTE && size.depth < limits.max_depth.into() {
            kept.push(before[..before.len() - after.len()].to_vec());
        }
    };
    if encoded.msgpack.is_empty() {
        let mut rest = encoded.json.trim_ascii_start();
        for _ in 0..MOST_ATTRIBUTES {
            let [b'{' | b',', member @ ..] = rest else { break };
            rest = member;
            let size = skip_json(&mut rest, |_| false);
            consider(member, rest, size);
        }
        let json = [b"{", &kept.join(&b',')[..], b"}"].concat();
        return Encoded { msgpack: Vec::new(), json };
    }
    let mut rest = &encoded.msgpack[..];
    let count = rmp::decode::read_map_len(&mut rest).unwrap_or(0) as usize;
    for _ in 0..count.min(MOST_ATTRIBUTES) {
        let member = rest;
        let key = skip_pack(&mut rest, |_| false);
        let value = skip_pack(&mut rest, |_| false);
        consider(member, rest, Size { bytes: key.bytes + value.bytes, ..value });
    }
    let mut msgpack = Vec::new();
    rmp::encode::write_map_len(&mut msgpack, kept.len() as u32).expect("memory takes any write");
    msgpack.extend(kept.concat());
    Encoded { msgpack, json: Vec::new() }
}

/// How deeply JSON is nested.
pub(crate) fn json_depth(mut json: &[u8]) -> usize {
    skip_json(&mut json, |_| false).depth
}

/// Moves past one MessagePack value, without recursion.
fn skip_pack(rest: &mut &[u8], is_enough: impl Fn(Size) -> bool) -> Size {
    /// Deeper levels are not told apart, which only makes the depth a lower bound.
    const LEVELS_TRACKED: usize = 1024;
    struct Level {
        /// How many items are left once this level has ended.
        ends_at: u64,
        is_map: bool,
    }
    let (mut size, mut levels, mut left) = (Size::default(), Vec::<Level>::new(), 1u64);
    // The levels run one ahead of the depth that is reported.
    while left > 0 && !is_enough(Size { depth: size.depth.saturating_sub(1), ..size }) {
        let Some((inside, is_map, text)) = next_header(rest) else {
            *rest = &[];
            break;
        };
        let is_key = levels.last().is_some_and(|it| it.is_map && (left - it.ends_at) % 2 == 0);
        size.bytes += text + if is_key { 0 } else { Size::ITEM };
        size.depth = size.depth.max(levels.len());
        left -= 1;
        if inside > 0 && levels.len() < LEVELS_TRACKED {
            levels.push(Level { ends_at: left, is_map });
        }
        left = left.saturating_add(inside);
        while levels.pop_if(|level| level.ends_at == left).is_some() {}
    }
    size
}

/// Moves past an item, but not its children. Gives their number, whether they are a map's, and
/// the length of its text.
fn next_header(rest: &mut &[u8]) -> Option<(u64, bool, usize)> {
    let marker = Marker::from_u8(*rest.split_off_first()?);
    let mut length = |width: usize| {
        Some(rest.split_off(..width)?.iter().fold(0, |all, byte| all << 8 | u64::from(*byte)))
    };
    let (skipped, is_text) = match marker {
        Marker::FixArray(items) => return Some((items.into(), false, 0)),
        Marker::Array16 => return Some((length(2)?, false, 0)),
        Marker::Array32 => return Some((length(4)?, false, 0)),
        Marker::FixMap(pairs) => return Some((2 * u64::from(pairs), true, 0)),
        Marker::Map16 => return Some((2 * length(2)?, true, 0)),
        Marker::Map32 => return Some((2 * length(4)?, true, 0)),
        Marker::FixStr(bytes) => (bytes.into(), true),
        Marker::Str8 | Marker::Bin8 => (length(1)?, true),
        Marker::Str16 | Marker::Bin16 => (length(2)?, true),
        Marker::Str32 | Marker::Bin32 => (length(4)?, true),
        Marker::Ext8 => (length(1)? + 1, true),
        Marker::Ext16 => (length(2)? + 1, true),
        Marker::Ext32 => (length(4)? + 1, true),
        Marker::U8 | Marker::I8 => (1, false),
        Marker::U16 | Marker::I16 | Marker::FixExt1 => (2, false),
        Marker::FixExt2 => (3, false),
        Marker::U32 | Marker::I32 | Marker::F32 => (4, false),
        Marker::FixExt4 => (5, false),
        Marker::U64 | Marker::I64 | Marker::F64 => (8, false),
        Marker::FixExt8 => (9, false),
        Marker::FixExt16 => (17, false),
        Marker::FixPos(_) | Marker::FixNeg(_) => (0, false),
        Marker::Null | Marker::True | Marker::False | Marker::Reserved => (0, false),
    };
    let skipped = rest.split_off(..usize::try_from(skipped).ok()?)?.len();
    Some((0, false, if is_text { skipped } else { 0 }))
}

/// Moves to the comma or bracket that ends a JSON value, or an object's member.
fn skip_json(rest: &mut &[u8], is_enough: impl Fn(Size) -> bool) -> Size {
    let (mut size, mut depth) = (Size { bytes: Size::ITEM, depth: 0 }, 0);
    let (mut in_string, mut escaped) = (false, false);
    while let [byte, after @ ..] = *rest {
        match byte {
            _ if escaped => escaped = false,
            b'"' => in_string = !in_string,
            _ if in_string => (escaped, size.bytes) = (*byte == b'\\', size.bytes + 1),
            b',' | b']' | b'}' if depth == 0 => break,
            b']' | b'}' => depth -= 1,
            b',' | b'[' | b'{' => {
                depth += usize::from(*byte != b',');
                size = Size { bytes: size.bytes + Size::ITEM, depth: size.depth.max(depth) };
                if is_enough(Size { depth: size.depth.saturating_sub(1), ..size }) {
                    break;
                }
            }
            _ => {}
        }
        *rest = after;
    }
    size
}

#[cfg(test)]
mod tests {
    use resmon_model::Value;
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::codec::{encode, transcode};
    use crate::convert::convert;
    use crate::schema::Type;

    fn both_encodings(object: &Json) -> [Encoded; 2] {
        let shape = r#"["object",{"a":["list",["map","string"]],"id":"string","n":"number"}]"#;
        let Value::Map(fields) = Value::from(object.clone()) else { panic!() };
        let data = convert(&fields, &Type::parse(shape.as_bytes()).unwrap()).unwrap();
        [encode(&data), Encoded { msgpack: Vec::new(), json: object.to_string().into() }]
    }

    #[test]
    fn an_encoded_object_measures_what_it_will_once_decoded() {
        let object = json!({"a": [{"k": "[\"{,", "l": "x".repeat(300)}], "id": "i", "n": 70_000});
        let Size { bytes, depth } = Size::of(&object.clone().into());
        for encoded in both_encodings(&object) {
            assert_eq!(size(&encoded, &Limits::DEFAULT), Size { bytes, depth: depth - 1 });
        }
    }

    #[test]
    fn the_small_part_lacks_only_what_is_large_or_deep() {
        let shallow = Limits { max_depth: 2, ..Limits::DEFAULT };
        for (items, limits) in [(SMALL_ATTRIBUTE / Size::ITEM, Limits::DEFAULT), (1, shallow)] {
            let object = json!({"a": vec![json!({"k": "}"}); items], "id": "i,", "n": 1});
            for encoded in both_encodings(&object) {
                let kept = transcode(&small_part(&encoded, &limits)).unwrap();
                assert!(kept.starts_with(br#"{"id":"i,","n":"#));
            }
        }
    }
}
