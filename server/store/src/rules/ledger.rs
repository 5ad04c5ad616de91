//! A state as rows, the same in every back end.
//!
//! Each record is one encrypted row with an id. Rows are never rewritten: a change removes one and
//! adds another with the next id, so writes land side by side however large the stack is. The
//! encrypted head accounts for the ids in use, so a missing or stale row is noticed.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use resmon_model::{Change, EntryId, Header, StackName, State, Urn};

use super::cipher::{Context, KeyMaterial};
use super::format::v1::read_struct;
use super::format::{Stored, stored};
use super::stack_cipher::StackCipher;
use crate::backend::{Batch, Begin, Sink, Uid};
use crate::system::random;
use crate::{StackSummary, StoreError};

/// The uid and head of an empty stack.
pub fn new_stack(
    data_key: &KeyMaterial,
    stack: &StackName,
) -> Result<(Vec<u8>, Vec<u8>), StoreError> {
    let uid = random::<16>()?;
    let header = Header { salt: random()?, ..Header::default() };
    let head = Head { header, updated: Timestamp::now(), ..Head::default() };
    Ok((uid.into(), StackCipher::new(data_key, stack, &uid).encrypt(Context::Head, &head)?))
}

pub fn summary(cipher: &StackCipher, head: &[u8]) -> Result<StackSummary, StoreError> {
    let Head { header, entries, updated, .. } = cipher.decrypt(Context::Head, head)?;
    let name = cipher.stack.clone();
    let terraform_workspace = header.terraform.map(|origin| origin.workspace.clone());
    Ok(StackSummary { name, entries, updated, problem: None, terraform_workspace })
}

#[derive(Default)]
struct Head {
    header: Header,
    commits: u64,
    updated: Timestamp,
    entries: u64,
    last_row_id: i64,
    rows: usize,
    /// The sum of the row ids in use.
    row_id_sum: i64,
}
read_struct!(Head { header, commits, updated, entries, last_row_id, rows, row_id_sum });

impl Stored for Head {
    type Message = stored::Head;

    fn to_message(&self) -> stored::Head {
        let Self { ref header, commits, updated, entries, last_row_id, rows, row_id_sum } = *self;
        let (header, updated) = (Some(header.to_message()), Some(updated.to_message()));
        stored::Head {
            header,
            commits,
            updated,
            entries,
            last_row_id,
            rows: rows as u64,
            row_id_sum,
        }
    }

    fn from_message(head: stored::Head) -> Option<Self> {
        Some(Self {
            header: Stored::from_message(head.header?)?,
            commits: head.commits,
            updated: Stored::from_message(head.updated?)?,
            entries: head.entries,
            last_row_id: head.last_row_id,
            rows: head.rows.try_into().ok()?,
            row_id_sum: head.row_id_sum,
        })
    }
}

/// Which record a change is about.
#[derive(Clone, PartialEq, Eq, Hash)]
enum RecordName {
    Header,
    Outputs,
    Entry(EntryId),
    Intent(EntryId),
    Pending(EntryId),
    Generation(Urn),
}

impl RecordName {
    fn of(change: &Change) -> Self {
        match change {
            Change::Header(_) => Self::Header,
            Change::Outputs(_) => Self::Outputs,
            Change::Entry(id, _) => Self::Entry(*id),
            Change::Intent(id, _) => Self::Intent(*id),
            Change::Pending(id, _) => Self::Pending(*id),
            Change::Generation(urn, _) => Self::Generation(urn.clone()),
        }
    }
}

/// Which row holds each record. It runs ahead of the back end once it has given out a batch, so
/// if that batch fails, read a new ledger.
pub struct Ledger {
    cipher: StackCipher,
    head: Head,
    row_ids: HashMap<RecordName, i64>,
}

impl Ledger {
    pub fn commit(&mut self, changes: &[Change]) -> Result<Batch, StoreError> {
        let mut seen = HashSet::with_capacity(changes.len());
        let last_changes: Vec<_> =
            changes.iter().rev().filter(|change| seen.insert(RecordName::of(change))).collect();
        let mut batch = Batch::default();
        for change in last_changes.into_iter().rev() {
            self.remove(&RecordName::of(change), &mut batch);
            self.add(change, &mut batch)?;
        }
        self.finish(batch)
    }

    pub fn overwrite(&mut self, state: &State) -> Result<Batch, StoreError> {
        let removed = self.row_ids.drain().map(|(_, row_id)| row_id).collect();
        (self.head.entries, self.head.row_id_sum) = (0, 0);
        let mut batch = Batch { removed, ..Batch::default() };
        for record in state.records() {
            self.add(&record, &mut batch)?;
        }
        self.finish(batch)
    }

    fn remove(&mut self, name: &RecordName, batch: &mut Batch) {
        if let Some(row_id) = self.row_ids.remove(name) {
            self.head.entries -= u64::from(matches!(name, RecordName::Entry(_)));
            self.head.row_id_sum = self.head.row_id_sum.wrapping_sub(row_id);
            batch.removed.push(row_id);
        }
    }

    fn add(&mut self, change: &Change, batch: &mut Batch) -> Result<(), StoreError> {
        match change {
            Change::Header(header) => self.head.header = header.clone(),
            Change::Entry(_, None) | Change::Intent(_, None) | Change::Pending(_, None) => {}
            record => {
                let row_id = self.head.last_row_id + 1;
                batch.added.push((row_id, self.cipher.encrypt(Context::Record(row_id), record)?));
                self.row_ids.insert(RecordName::of(record), row_id);
                self.head.last_row_id = row_id;
                self.head.entries += u64::from(matches!(record, Change::Entry(..)));
                self.head.row_id_sum = self.head.row_id_sum.wrapping_add(row_id);
            }
        }
        Ok(())
    }

    fn finish(&mut self, batch: Batch) -> Result<Batch, StoreError> {
        self.head.commits += 1;
        self.head.updated = Timestamp::now();
        self.head.rows = self.row_ids.len();
        let head = self.cipher.encrypt(Context::Head, &self.head)?;
        Ok(Batch { number: self.head.commits, head, ..batch })
    }
}

/// Rebuilds a state and its ledger from rows, in any order.
pub struct Loader {
    ledger: Ledger,
    state: State,
    rows: usize,
    row_id_sum: i64,
}

impl Loader {
    pub fn begin(data_key: &KeyMaterial, stack: &StackName) -> impl Begin<Self> + use<> {
        let (data_key, stack) = (data_key.clone(), stack.clone());
        move |uid: &Uid, head: &[u8]| {
            Self::new(StackCipher::new(&data_key, &stack, uid.as_bytes()), head)
        }
    }

    fn new(cipher: StackCipher, head: &[u8]) -> Result<Self, StoreError> {
        let head: Head = cipher.decrypt(Context::Head, head)?;
        let mut state = State::default();
        state.apply(Change::Header(head.header.clone()));
        let row_ids = HashMap::with_capacity(head.rows);
        Ok(Self { ledger: Ledger { cipher, head, row_ids }, state, rows: 0, row_id_sum: 0 })
    }

    pub fn finish(self) -> Result<(State, Ledger), StoreError> {
        let Ledger { cipher, head, row_ids } = &self.ledger;
        if self.rows != head.rows {
            let problem = format!("it should have {} records, but has {}", head.rows, self.rows);
            return Err(StoreError::damaged(&cipher.stack, problem));
        }
        if self.row_id_sum != head.row_id_sum || row_ids.len() != head.rows {
            return Err(StoreError::damaged(
                &cipher.stack,
                "some of its records are from an earlier commit",
            ));
        }
        Ok((self.state, self.ledger))
    }
}

impl Sink for Loader {
    fn commits(&self) -> u64 {
        self.ledger.head.commits
    }

    fn add(&mut self, row_id: i64, body: &[u8]) -> Result<(), StoreError> {
        let record: Change = self.ledger.cipher.decrypt(Context::Record(row_id), body)?;
        self.ledger.row_ids.insert(RecordName::of(&record), row_id);
        self.state.apply(record);
        self.rows += 1;
        self.row_id_sum = self.row_id_sum.wrapping_add(row_id);
        Ok(())
    }
}
