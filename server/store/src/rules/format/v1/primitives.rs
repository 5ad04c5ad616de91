//! Numbers, text and collections.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use resmon_model::{Map, SharedDefault, Sparse};

use super::Read;

/// Seven bits to a byte, lowest first; the top bit says that more follow.
impl Read for u64 {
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
impl Read for i64 {
    fn read(input: &mut &[u8]) -> Option<Self> {
        let folded = u64::read(input)?;
        Some((folded >> 1).cast_signed() ^ -(folded & 1).cast_signed())
    }
}

impl Read for u32 {
    fn read(input: &mut &[u8]) -> Option<Self> {
        u64::read(input)?.try_into().ok()
    }
}

impl Read for usize {
    fn read(input: &mut &[u8]) -> Option<Self> {
        u64::read(input)?.try_into().ok()
    }
}

impl Read for bool {
    fn read(input: &mut &[u8]) -> Option<Self> {
        input.split_off_first().filter(|byte| **byte <= 1).map(|byte| *byte == 1)
    }
}

impl<const N: usize> Read for [u8; N] {
    fn read(input: &mut &[u8]) -> Option<Self> {
        input.split_off(..N)?.try_into().ok()
    }
}

pub fn read_text<'a>(input: &mut &'a [u8]) -> Option<&'a str> {
    str::from_utf8(read_bytes(input)?).ok()
}

fn read_bytes<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::read(input)?;
    input.split_off(..length)
}

impl Read for Vec<u8> {
    fn read(input: &mut &[u8]) -> Option<Self> {
        read_bytes(input).map(Vec::from)
    }
}

impl Read for String {
    fn read(input: &mut &[u8]) -> Option<Self> {
        read_text(input).map(String::from)
    }
}

impl Read for Duration {
    fn read(input: &mut &[u8]) -> Option<Self> {
        let (seconds, nanoseconds): (u64, u64) = Read::read(input)?;
        Self::from_secs(seconds).checked_add(Self::from_nanos(nanoseconds))
    }
}

impl Read for Timestamp {
    fn read(input: &mut &[u8]) -> Option<Self> {
        let (second, nanosecond): (i64, i64) = Read::read(input)?;
        Self::new(second, nanosecond.try_into().ok()?).ok()
    }
}

impl<A: Read, B: Read> Read for (A, B) {
    fn read(input: &mut &[u8]) -> Option<Self> {
        Some((A::read(input)?, B::read(input)?))
    }
}

impl<T: Read> Read for Option<T> {
    fn read(input: &mut &[u8]) -> Option<Self> {
        if bool::read(input)? { T::read(input).map(Some) } else { Some(None) }
    }
}

impl<T: Read> Read for Arc<T> {
    fn read(input: &mut &[u8]) -> Option<Self> {
        T::read(input).map(Self::new)
    }
}

impl<T: Read + SharedDefault> Read for Sparse<T> {
    fn read(input: &mut &[u8]) -> Option<Self> {
        T::read(input).map(Self::from)
    }
}

impl<T: Read> Read for Box<T> {
    fn read(input: &mut &[u8]) -> Option<Self> {
        T::read(input).map(Self::new)
    }
}

impl<T: Read> Read for Vec<T> {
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

impl<T: Read + Ord> Read for BTreeSet<T> {
    fn read(input: &mut &[u8]) -> Option<Self> {
        Vec::read(input).map(Self::from_iter)
    }
}

macro_rules! read_maps {
    ($($map:ty),+) => {$(
        impl<T: Read> Read for $map {
            fn read(input: &mut &[u8]) -> Option<Self> {
                Vec::<(String, T)>::read(input).map(Self::from_iter)
            }
        }
    )+};
}
read_maps!(BTreeMap<String, T>, Map<T>);
