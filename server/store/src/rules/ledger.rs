//! A state as rows, the same in every back end.
//!
//! Each record is one encrypted row with an id. Rows are never rewritten: a change removes one and
//! adds another with the next id, so writes land side by side however large the stack is. The
//! encrypted head accounts for the ids in use, so a missing or stale row is noticed.
//!
//! A commit that removes rows of a version in the history keeps them in an *undo*. A version is
//! then the rows up to its last id, from among today's and those of the undos since.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use resmon_model::{Change, Entry, EntryId, Header, StackName, State, Urn};

use super::cipher::{Context, KeyMaterial};
use super::format::Removed;
use super::head::Head;
use super::stack_cipher::StackCipher;
use crate::StoreError;
use crate::backend::{Batch, Begin, Sink, Uid, Undo};
use crate::system::random;

/// The uid and head of an empty stack.
pub fn new_stack(
    data_key: &KeyMaterial,
    stack: &StackName,
    header: Header,
) -> Result<(Vec<u8>, Vec<u8>), StoreError> {
    let (uid, head) =
        (random::<16>()?, Head { header, updated: Timestamp::now(), ..Head::default() });
    Ok((uid.into(), StackCipher::new(data_key, stack, &uid).encrypt(Context::Head, &head)?))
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

/// A record in a fraction of the room that a [`Change`] takes.
enum Record {
    Entry(EntryId, Arc<Entry>),
    Generation(Urn, u32),
    Other(Box<Change>),
}

impl Record {
    fn of(change: &Change) -> Self {
        match change {
            Change::Entry(id, Some(entry)) => Self::Entry(*id, entry.clone()),
            Change::Generation(urn, count) => Self::Generation(urn.clone(), *count),
            other => Self::Other(Box::new(other.clone())),
        }
    }

    fn to_change(&self) -> Change {
        match self {
            Self::Entry(id, entry) => Change::Entry(*id, Some(entry.clone())),
            Self::Generation(urn, count) => Change::Generation(urn.clone(), *count),
            Self::Other(change) => Change::clone(change),
        }
    }
}

/// Which row holds each record. It runs ahead of the back end once it has given out a batch, so
/// if that batch fails, read a new ledger.
pub struct Ledger {
    cipher: StackCipher,
    head: Head,
    rows: HashMap<RecordName, (i64, Record)>,
    /// No row with a higher id is part of a version.
    versioned: i64,
}

/// A batch in the making.
#[derive(Default)]
struct Draft {
    batch: Batch,
    undo: Removed,
}

impl Ledger {
    /// Makes the present state a version.
    pub fn mark_version(&mut self) -> Head {
        self.versioned = self.head.last_row_id;
        self.head.clone()
    }

    pub fn commit(&mut self, changes: &[Change]) -> Result<Batch, StoreError> {
        let mut seen = HashSet::with_capacity(changes.len());
        let last_changes: Vec<_> =
            changes.iter().rev().filter(|change| seen.insert(RecordName::of(change))).collect();
        let mut draft = Draft::default();
        for change in last_changes.into_iter().rev() {
            self.set(change, &mut draft)?;
        }
        self.finish(draft)
    }

    /// Rows that hold the same stay.
    pub fn overwrite(&mut self, state: &State) -> Result<Batch, StoreError> {
        let (mut draft, mut dropped) =
            (Draft::default(), HashSet::<_>::from_iter(self.rows.keys().cloned()));
        for record in state.records() {
            let name = RecordName::of(&record);
            dropped.remove(&name);
            if self.rows.get(&name).is_none_or(|(_, old)| old.to_change() != record) {
                self.set(&record, &mut draft)?;
            }
        }
        dropped.iter().for_each(|name| self.remove(name, &mut draft));
        self.finish(draft)
    }

    pub fn notes(&mut self) -> &mut Vec<u8> {
        &mut self.head.notes
    }

    pub fn keep_runs(&mut self, count: u32) -> Result<Batch, StoreError> {
        self.head.kept_runs = count;
        self.finish(Draft::default())
    }

    /// Gives an empty stack the rows and undos of another, with the same ids, so that the versions
    /// of that one are its own too. It keeps its header.
    pub fn adopt(&mut self, other: Self, undos: Vec<Undo>) -> Result<Batch, StoreError> {
        let mut draft = Draft::default();
        for (number, body) in BTreeMap::from_iter(undos) {
            let removed: Removed = other.cipher.decrypt(Context::Undo(number), &body)?;
            draft.batch.undos.push((number, self.cipher.encrypt(Context::Undo(number), &removed)?));
        }
        for (row_id, record) in other.rows.values() {
            let body = self.cipher.encrypt(Context::Record(*row_id), &record.to_change())?;
            draft.batch.added.push((*row_id, body));
        }
        let (header, commits) = (self.head.header.clone(), self.head.commits);
        self.head = Head { header, commits, ..other.head };
        (self.rows, self.versioned) = (other.rows, other.versioned);
        self.finish(draft)
    }

    /// `None` if an undo that it needs is not among these.
    pub fn version(&self, head: &Head, undos: Vec<Undo>) -> Result<Option<State>, StoreError> {
        let mut rows = Vec::from_iter(self.rows.values().map(|(id, it)| (*id, it.to_change())));
        let since = |(number, _): &Undo| (head.undos + 1..=self.head.undos).contains(number);
        for (number, body) in BTreeMap::from_iter(undos.into_iter().filter(since)) {
            let Removed(removed) = self.cipher.decrypt(Context::Undo(number), &body)?;
            rows.extend(removed);
        }
        rows.retain(|(id, _)| *id <= head.last_row_id);
        let sum = rows.iter().fold(0, |sum: i64, (id, _)| sum.wrapping_add(*id));
        if (rows.len(), sum) != (head.rows, head.row_id_sum) {
            return Ok(None);
        }
        let mut state = State::default();
        state.apply(Change::Header(head.header.clone()));
        rows.into_iter().for_each(|(_, record)| state.apply(record));
        Ok(Some(state))
    }

    fn set(&mut self, change: &Change, draft: &mut Draft) -> Result<(), StoreError> {
        let name = RecordName::of(change);
        self.remove(&name, draft);
        match change {
            Change::Header(header) => self.head.header = header.clone(),
            Change::Entry(_, None) | Change::Intent(_, None) | Change::Pending(_, None) => {}
            record => {
                let row_id = self.head.last_row_id + 1;
                let body = self.cipher.encrypt(Context::Record(row_id), record)?;
                draft.batch.added.push((row_id, body));
                self.rows.insert(name, (row_id, Record::of(record)));
                self.head.last_row_id = row_id;
                self.head.entries += u64::from(matches!(record, Change::Entry(..)));
                self.head.row_id_sum = self.head.row_id_sum.wrapping_add(row_id);
            }
        }
        Ok(())
    }

    fn remove(&mut self, name: &RecordName, draft: &mut Draft) {
        if let Some((row_id, record)) = self.rows.remove(name) {
            self.head.entries -= u64::from(matches!(name, RecordName::Entry(_)));
            self.head.row_id_sum = self.head.row_id_sum.wrapping_sub(row_id);
            draft.batch.removed.push(row_id);
            if row_id <= self.versioned {
                draft.undo.0.push((row_id, record.to_change()));
            }
        }
    }

    fn finish(&mut self, Draft { mut batch, undo }: Draft) -> Result<Batch, StoreError> {
        if !undo.0.is_empty() {
            self.head.undos += 1;
            let body = self.cipher.encrypt(Context::Undo(self.head.undos), &undo)?;
            self.head.undo_bytes += body.len() as u64;
            batch.undos.push((self.head.undos, body));
        }
        self.head.commits += 1;
        self.head.updated = Timestamp::now();
        self.head.rows = self.rows.len();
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
        let (rows, versioned) = (HashMap::with_capacity(head.rows), head.last_row_id);
        Ok(Self { ledger: Ledger { cipher, head, rows, versioned }, state, rows: 0, row_id_sum: 0 })
    }

    pub fn finish(self) -> Result<(State, Ledger), StoreError> {
        let Ledger { cipher, head, rows, .. } = &self.ledger;
        if self.rows != head.rows {
            let problem = format!("it should have {} records, but has {}", head.rows, self.rows);
            return Err(StoreError::damaged(&cipher.stack, problem));
        }
        if self.row_id_sum != head.row_id_sum || rows.len() != head.rows {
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
        self.ledger.rows.insert(RecordName::of(&record), (row_id, Record::of(&record)));
        self.state.apply(record);
        self.rows += 1;
        self.row_id_sum = self.row_id_sum.wrapping_add(row_id);
        Ok(())
    }
}
