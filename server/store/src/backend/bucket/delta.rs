//! What one commit changed, or several in a row. Logs, packs and undos are all stored as this.

use std::collections::HashSet;

use bytes::Bytes;
use prost::Message;

use crate::backend::Batch;

/// What a row weighs beyond its bytes, so that a pack of removals is not taken for a small one.
const ROW_WEIGHT: usize = 1024;

#[derive(Clone, PartialEq, Message)]
pub struct Delta {
    #[prost(int64, repeated, tag = "1")]
    pub removed: Vec<i64>,
    #[prost(message, repeated, tag = "2")]
    pub added: Vec<Row>,
    #[prost(message, repeated, tag = "3")]
    pub undos: Vec<Row>,
    #[prost(bytes = "bytes", tag = "4")]
    pub head: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct Row {
    #[prost(int64, tag = "1")]
    pub number: i64,
    #[prost(bytes = "bytes", tag = "2")]
    pub body: Bytes,
}

impl Delta {
    pub fn of(batch: Batch) -> Self {
        let rows = |rows: Vec<(i64, Vec<u8>)>| {
            rows.into_iter().map(|(number, body)| Row { number, body: body.into() }).collect()
        };
        let Batch { removed, added, undos, head, .. } = batch;
        Self { removed, added: rows(added), undos: rows(undos), head: head.into() }
    }

    /// The one that does what these do in turn.
    pub fn merge(deltas: impl IntoIterator<Item = Self>) -> Self {
        let (mut all, mut removed) = (Self::default(), HashSet::new());
        for delta in deltas {
            removed.extend(delta.removed);
            all.added.extend(delta.added);
            all.undos.extend(delta.undos);
            all.head = delta.head;
        }
        all.added.retain(|row| !removed.remove(&row.number));
        Self { removed: removed.into_iter().collect(), ..all }
    }

    pub fn weight(&self) -> u64 {
        (self.encoded_len() + ROW_WEIGHT * (self.added.len() + self.removed.len())) as u64
    }
}
