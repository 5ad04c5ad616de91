//! Values, and the names and paths that go with them.

use resmon_model::{Number, PropertyPath, ResourceRef, Segment, Urn, Value};

use super::primitives::{read_text, write_bytes};
use super::{Stored, stored_enum, stored_struct};

stored_enum!(Value {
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
stored_struct!(ResourceRef { urn, id, package_version });
stored_enum!(Segment { 0 => Key(key), 1 => Index(index), 2 => Any });

const INTEGER: u8 = 0;
const FLOAT: u8 = 1;
const DECIMAL: u8 = 2;

impl Stored for Number {
    fn write(&self, out: &mut Vec<u8>) {
        if let Some(integer) = self.as_i64() {
            out.push(INTEGER);
            integer.write(out);
        } else if let Some(float) = self.as_exact_float() {
            out.push(FLOAT);
            float.to_le_bytes().write(out);
        } else {
            out.push(DECIMAL);
            self.to_string().write(out);
        }
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        match *input.split_off_first()? {
            INTEGER => i64::read(input).map(Self::from),
            FLOAT => Self::from_f64(f64::from_le_bytes(Stored::read(input)?)),
            DECIMAL => Self::parse(read_text(input)?),
            _ => None,
        }
    }
}

impl Stored for Urn {
    fn write(&self, out: &mut Vec<u8>) {
        write_bytes(self.as_str().as_bytes(), out);
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        Self::parse(read_text(input)?).ok()
    }
}

impl Stored for PropertyPath {
    fn write(&self, out: &mut Vec<u8>) {
        self.0.write(out);
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        Vec::read(input).map(Self)
    }
}
