//! How records are laid out as bytes.
//!
//! Fields are positional, so any change to what is written here needs a new [`FORMAT`], and a way
//! to read the old one.

mod primitives;
mod records;
mod values;

use crate::StoreError;

/// The newest format that this build reads, and the one that it writes.
pub const FORMAT: u32 = 1;

pub fn check_format(found: u32) -> Result<(), StoreError> {
    match found {
        FORMAT => Ok(()),
        0 => Err(StoreError::Damaged("it claims format 0, which never existed".into())),
        _ => Err(StoreError::TooNew { found, supported: FORMAT }),
    }
}

/// Something with a stored form.
pub trait Stored: Sized {
    fn write(&self, out: &mut Vec<u8>);
    /// Consumes one value from the front of `input`; `None` if it is malformed.
    fn read(input: &mut &[u8]) -> Option<Self>;
}

/// Reads a value that must fill `bytes`.
pub fn decode<T: Stored>(mut bytes: &[u8]) -> Option<T> {
    T::read(&mut bytes).filter(|_| bytes.is_empty())
}

/// Stores a struct as the listed fields, in that order. Leaving one out does not compile.
macro_rules! stored_struct {
    ($name:ident { $($field:ident),+ $(,)? }) => {
        impl $crate::format::Stored for $name {
            fn write(&self, out: &mut Vec<u8>) {
                $($crate::format::Stored::write(&self.$field, out);)+
            }

            fn read(input: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: $crate::format::Stored::read(input)?),+ })
            }
        }
    };
}

/// Stores an enum as a tag and the variant's fields. Leaving a variant out does not compile.
macro_rules! stored_enum {
    ($name:ident { $($tag:literal => $variant:ident $(($($field:ident),+))?),+ $(,)? }) => {
        impl $crate::format::Stored for $name {
            fn write(&self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$variant $(($($field),+))? => {
                        out.push($tag);
                        $($($crate::format::Stored::write($field, out);)+)?
                    })+
                }
            }

            fn read(input: &mut &[u8]) -> Option<Self> {
                match input.split_off_first()? {
                    $($tag => {
                        $($(let $field = $crate::format::Stored::read(input)?;)+)?
                        Some(Self::$variant $(($($field),+))?)
                    })+
                    _ => None,
                }
            }
        }
    };
}

pub(crate) use {stored_enum, stored_struct};
