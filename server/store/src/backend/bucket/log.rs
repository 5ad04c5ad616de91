//! A holder's commits: `state/NAME/NUMBER`, each created only if absent, and each after the last.
//!
//! Whoever takes the stack over *seals* the log, with an empty object at the next number. The old
//! holder can write nowhere else, so it commits nothing more. A seal is never deleted, and so it
//! stops a writer that wakes after a year, when the commits around it have long been packed.

use std::ops::RangeInclusive;

use bytes::Bytes;
use prost::Message;

use super::delta::Delta;
use super::objects::{Item, Objects, Written};
use crate::StoreError;

/// Where a stack's logs and packs are.
pub const FOLDER: &str = "state";

pub struct Log<'a> {
    pub data: &'a Objects,
    pub name: &'a str,
}

/// How far a log goes.
pub struct End {
    /// The number of the stack's last commit.
    pub commits: u64,
    is_sealed: bool,
}

pub fn is_seal(item: &Item) -> bool {
    item.bytes == 0 && item.key.starts_with(FOLDER)
}

impl Log<'_> {
    /// False if the log has been sealed.
    pub async fn append(&self, number: u64, commit: &Delta) -> Result<bool, StoreError> {
        match self.data.put_if(&self.key(number), commit.encode_to_vec(), None).await? {
            Written::Done(_) => Ok(true),
            Written::Beaten(Some(there)) if there.bytes.is_empty() => Ok(false),
            Written::Beaten(_) => Err(StoreError::altered(&self.data.url(&self.key(number)))),
        }
    }

    /// `packed` commits may have left it already.
    pub async fn end(&self, packed: u64) -> Result<End, StoreError> {
        let items = self.data.list(self.name).await?;
        let last = items.iter().rev().find_map(|item| Some((self.number_of(&item.key)?, item)));
        Ok(match last.filter(|(number, _)| *number > packed) {
            Some((number, item)) if is_seal(item) => End { commits: number - 1, is_sealed: true },
            Some((number, _)) => End { commits: number, is_sealed: false },
            None => End { commits: packed, is_sealed: false },
        })
    }

    /// Gives the number of the last commit, which is then final.
    pub async fn seal(&self, packed: u64) -> Result<u64, StoreError> {
        let End { mut commits, mut is_sealed } = self.end(packed).await?;
        while !is_sealed {
            match self.data.put_if(&self.key(commits + 1), Bytes::new(), None).await? {
                Written::Done(_) => is_sealed = true,
                Written::Beaten(_) => commits += 1,
            }
        }
        Ok(commits)
    }

    pub fn keys(&self, numbers: RangeInclusive<u64>) -> Vec<String> {
        numbers.map(|number| self.key(number)).collect()
    }

    /// `None` if the key is not of this log.
    pub fn number_of(&self, key: &str) -> Option<u64> {
        key.strip_prefix(self.name)?.strip_prefix('/')?.parse().ok()
    }

    fn key(&self, number: u64) -> String {
        format!("{}/{number:020}", self.name)
    }
}
