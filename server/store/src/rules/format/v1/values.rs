//! Values, and the names and paths that go with them.

use resmon_model::{Number, PropertyPath, ResourceRef, Segment, Urn, Value};

use super::primitives::read_text;
use super::{Read, read_enum, read_struct};

read_enum!(Value {
    0 => Null,
    1 => Bool(flag),
    2 => Number(number),
    3 => String(text),
    4 => List(items),
    5 => Map(map),
    6 => Secret(inner),
    7 => Unknown,
    8 => Resource(reference),
});
read_struct!(ResourceRef { urn, id, package_version });
read_enum!(Segment { 0 => Key(key), 1 => Index(index), 2 => Any });

const INTEGER: u8 = 0;
const FLOAT: u8 = 1;
const DECIMAL: u8 = 2;

impl Read for Number {
    fn read(input: &mut &[u8]) -> Option<Self> {
        match *input.split_off_first()? {
            INTEGER => i64::read(input).map(Self::from),
            FLOAT => Self::from_f64(f64::from_le_bytes(Read::read(input)?)),
            DECIMAL => Self::parse(read_text(input)?),
            _ => None,
        }
    }
}

impl Read for Urn {
    fn read(input: &mut &[u8]) -> Option<Self> {
        Self::parse(read_text(input)?).ok()
    }
}

impl Read for PropertyPath {
    fn read(input: &mut &[u8]) -> Option<Self> {
        Vec::read(input).map(Self)
    }
}
