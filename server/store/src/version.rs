//! The format number, which covers both a back end's layout and the bytes in it.

use crate::StoreError;

/// The newest format that this build reads, and the one that it writes.
pub const FORMAT: u32 = 2;

/// Shows that [`check_format`] has passed.
pub struct Readable(());

pub fn check_format(found: u32) -> Result<Readable, StoreError> {
    match found {
        1..=FORMAT => Ok(Readable(())),
        0 => Err(StoreError::Damaged("it claims format 0, which never existed".into())),
        _ => Err(StoreError::TooNew { found, supported: FORMAT }),
    }
}
