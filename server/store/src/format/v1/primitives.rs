//! Numbers, text and collections.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use resmon_model::Map;

use super::Stored;

/// Seven bits to a byte, lowest first; the top bit says that more follow.
impl Stored for u64 {
    fn write(&self, out: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        let (mut number, mut shift) = (0, 0);
        loop {
            let byte = *input.split_off_first()?;
            number |= u64::from(byte & 0x7f).checked_shl(shift)?;
            if byte < 0x80 {
                return Some(number);
            }
            shift += 7;
        }
    }
}

/// The sign goes in the lowest bit, which keeps small negative numbers short.
impl Stored for i64 {
    fn write(&self, out: &mut Vec<u8>) {
        ((self << 1) ^ (self >> 63)).cast_unsigned().write(out);
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        let folded = u64::read(input)?;
        Some((folded >> 1).cast_signed() ^ -(folded & 1).cast_signed())
    }
}

impl Stored for u32 {
    fn write(&self, out: &mut Vec<u8>) {
        u64::from(*self).write(out);
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        u64::read(input)?.try_into().ok()
    }
}

impl Stored for usize {
    fn write(&self, out: &mut Vec<u8>) {
        (*self as u64).write(out);
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        u64::read(input)?.try_into().ok()
    }
}

impl Stored for bool {
    fn write(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        input.split_off_first().filter(|byte| **byte <= 1).map(|byte| *byte == 1)
    }
}

impl<const N: usize> Stored for [u8; N] {
    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self);
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        input.split_off(..N)?.try_into().ok()
    }
}

pub fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    bytes.len().write(out);
    out.extend_from_slice(bytes);
}

pub fn read_text<'a>(input: &mut &'a [u8]) -> Option<&'a str> {
    str::from_utf8(read_bytes(input)?).ok()
}

fn read_bytes<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::read(input)?;
    input.split_off(..length)
}

impl Stored for Vec<u8> {
    fn write(&self, out: &mut Vec<u8>) {
        write_bytes(self, out);
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        read_bytes(input).map(Vec::from)
    }
}

impl Stored for String {
    fn write(&self, out: &mut Vec<u8>) {
        write_bytes(self.as_bytes(), out);
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        read_text(input).map(String::from)
    }
}

impl Stored for Duration {
    fn write(&self, out: &mut Vec<u8>) {
        (self.as_secs(), self.subsec_nanos()).write(out);
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        let (seconds, nanoseconds): (u64, u64) = Stored::read(input)?;
        Self::from_secs(seconds).checked_add(Self::from_nanos(nanoseconds))
    }
}

impl Stored for Timestamp {
    fn write(&self, out: &mut Vec<u8>) {
        (self.as_second(), i64::from(self.subsec_nanosecond())).write(out);
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        let (second, nanosecond): (i64, i64) = Stored::read(input)?;
        Self::new(second, nanosecond.try_into().ok()?).ok()
    }
}

impl<A: Stored, B: Stored> Stored for (A, B) {
    fn write(&self, out: &mut Vec<u8>) {
        self.0.write(out);
        self.1.write(out);
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        Some((A::read(input)?, B::read(input)?))
    }
}

impl<T: Stored> Stored for Option<T> {
    fn write(&self, out: &mut Vec<u8>) {
        self.is_some().write(out);
        if let Some(inner) = self {
            inner.write(out);
        }
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        if bool::read(input)? { T::read(input).map(Some) } else { Some(None) }
    }
}

impl<T: Stored> Stored for Arc<T> {
    fn write(&self, out: &mut Vec<u8>) {
        T::write(self, out);
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        T::read(input).map(Self::new)
    }
}

impl<T: Stored> Stored for Box<T> {
    fn write(&self, out: &mut Vec<u8>) {
        T::write(self, out);
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        T::read(input).map(Self::new)
    }
}

impl<T: Stored> Stored for Vec<T> {
    fn write(&self, out: &mut Vec<u8>) {
        self.len().write(out);
        self.iter().for_each(|item| item.write(out));
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        // Every item takes a byte, which bounds what a wrong count can allocate.
        let count = usize::read(input).filter(|count| *count <= input.len())?;
        let mut items = Self::with_capacity(count);
        for _ in 0..count {
            items.push(T::read(input)?);
        }
        Some(items)
    }
}

impl<T: Stored + Ord> Stored for BTreeSet<T> {
    fn write(&self, out: &mut Vec<u8>) {
        self.len().write(out);
        self.iter().for_each(|item| item.write(out));
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        Vec::read(input).map(Self::from_iter)
    }
}

macro_rules! stored_maps {
    ($($map:ty),+) => {$(
        impl<T: Stored> Stored for $map {
            fn write(&self, out: &mut Vec<u8>) {
                self.len().write(out);
                for (key, item) in self {
                    key.write(out);
                    item.write(out);
                }
            }

            fn read(input: &mut &[u8]) -> Option<Self> {
                Vec::<(String, T)>::read(input).map(Self::from_iter)
            }
        }
    )+};
}
stored_maps!(BTreeMap<String, T>, Map<T>);
