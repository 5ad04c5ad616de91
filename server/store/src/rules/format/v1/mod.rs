//! The reader of format 1, in which a field is known by its position. Nothing writes it any more.
//!
//! What it reads never changes. A field that the model has gained since gets its empty value here.

mod primitives;
mod records;
mod values;

pub const FORMAT: u32 = 1;

/// Something that format 1 could hold.
pub trait Read: Sized {
    /// Consumes one value from the front of `input`; `None` if it is malformed.
    fn read(input: &mut &[u8]) -> Option<Self>;
}

/// Reads a value that must fill `bytes`.
pub fn decode<T: Read>(mut bytes: &[u8]) -> Option<T> {
    let value = T::read(&mut bytes)?;
    if bytes.is_empty() { Some(value) } else { None }
}

/// Reads a struct as the listed fields, in that order. Those after `without` came later.
macro_rules! read_struct {
    ($name:ident { $($field:ident),+ $(,)? } $(without { $($later:ident),+ })?) => {
        impl $crate::rules::format::v1::Read for $name {
            fn read(input: &mut &[u8]) -> Option<Self> {
                Some(Self {
                    $($field: $crate::rules::format::v1::Read::read(input)?,)+
                    $($($later: Default::default(),)+)?
                })
            }
        }
    };
}

/// Reads an enum as a tag and the variant's fields.
macro_rules! read_enum {
    ($name:ident { $($tag:literal => $variant:ident $(($($field:ident),+))?),+ $(,)? }) => {
        impl $crate::rules::format::v1::Read for $name {
            fn read(input: &mut &[u8]) -> Option<Self> {
                match input.split_off_first()? {
                    $($tag => {
                        $($(let $field = $crate::rules::format::v1::Read::read(input)?;)+)?
                        Some(Self::$variant $(($($field),+))?)
                    })+
                    _ => None,
                }
            }
        }
    };
}

pub(crate) use {read_enum, read_struct};
