//! A stack as rows, the same in every database.
//!
//! Each record is one sealed row in a numbered slot. Rows are never rewritten: a change removes
//! one and adds another in the next slot, so writes land side by side however large the stack is.
//! The sealed head accounts for the slots in use, so a missing or stale row is noticed.
//!
//! A stack can hold rows of several formats, which their seals tell apart, so none is ever
//! converted. Whatever writes a row raises the stack's format number in the same transaction, and
//! that keeps an older resmon out.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use jiff::Timestamp;
use prost::Message;
use resmon_model::{Change, EntryId, Header, StackName, State, Urn};

use crate::cipher::{Cipher, Place, Secret, random};
use crate::format::v1::{self, read_struct};
use crate::format::{self, FORMAT, Stored, stored};
use crate::{StackSummary, StoreError};

/// Seals and opens one stack's rows, with a key of that stack's own.
#[derive(Clone)]
pub struct StackCipher {
    pub stack: StackName,
    cipher: Cipher,
}

impl StackCipher {
    /// `uid` tells the stack from any earlier one of the same name.
    pub fn new(secret: &Secret, stack: &StackName, uid: &[u8]) -> Self {
        let cipher = secret.cipher(&[b"stack", uid, stack.to_string().as_bytes()]);
        Self { stack: stack.clone(), cipher }
    }

    pub fn seal(
        &self,
        place: Place,
        value: &impl Stored<Message: Message>,
    ) -> Result<Vec<u8>, StoreError> {
        self.cipher.seal(place, &format::encode(value))
    }

    pub fn open<T>(&self, place: Place, sealed: &[u8]) -> Result<T, StoreError>
    where
        T: Stored<Message: Message + Default> + v1::Read,
    {
        if let Some(plain) = self.cipher.open(place, FORMAT, sealed) {
            // The seal shows that a resmon wrote it so, which rules out damage.
            return format::decode(&plain)
                .ok_or_else(|| StoreError::NewerRecord(self.stack.clone()));
        }
        (self.cipher.open(place, v1::FORMAT, sealed).and_then(|plain| v1::decode(&plain)))
            .ok_or_else(|| damaged(&self.stack, "a record is not as resmon wrote it"))
    }

    pub fn summary(&self, sealed_head: &[u8]) -> Result<StackSummary, StoreError> {
        let Head { entries, updated, .. } = self.open(Place::Head, sealed_head)?;
        Ok(StackSummary { name: self.stack.clone(), entries, updated, problem: None })
    }
}

pub fn damaged(stack: &StackName, problem: impl Display) -> StoreError {
    StoreError::Damaged(format!("stack {stack}: {problem}"))
}

/// The uid and sealed head of an empty stack.
pub fn new_stack(secret: &Secret, stack: &StackName) -> Result<(Vec<u8>, Vec<u8>), StoreError> {
    let uid = random::<16>()?;
    let header = Header { salt: random()?, ..Header::default() };
    let head = Head { header, updated: Timestamp::now(), ..Head::default() };
    Ok((uid.into(), StackCipher::new(secret, stack, &uid).seal(Place::Head, &head)?))
}

#[derive(Default)]
struct Head {
    header: Header,
    commits: u64,
    updated: Timestamp,
    entries: u64,
    last_slot: i64,
    rows: usize,
    /// The sum of the slots in use.
    slot_sum: i64,
}
read_struct!(Head { header, commits, updated, entries, last_slot, rows, slot_sum });

impl Stored for Head {
    type Message = stored::Head;

    fn to_message(&self) -> stored::Head {
        let Self { ref header, commits, updated, entries, last_slot, rows, slot_sum } = *self;
        let (header, updated) = (Some(header.to_message()), Some(updated.to_message()));
        stored::Head { header, commits, updated, entries, last_slot, rows: rows as u64, slot_sum }
    }

    fn from_message(head: stored::Head) -> Option<Self> {
        Some(Self {
            header: Stored::from_message(head.header?)?,
            commits: head.commits,
            updated: Stored::from_message(head.updated?)?,
            entries: head.entries,
            last_slot: head.last_slot,
            rows: head.rows.try_into().ok()?,
            slot_sum: head.slot_sum,
        })
    }
}

/// Which record a change is about.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Subject {
    Header,
    Outputs,
    Entry(EntryId),
    Intent(EntryId),
    Pending(EntryId),
    Generation(Urn),
}

impl Subject {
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

/// What one transaction must do.
#[derive(Default)]
pub struct Batch {
    pub removed: Vec<i64>,
    pub added: Vec<(i64, Vec<u8>)>,
    pub head: Vec<u8>,
}

/// Which slot holds each record. It runs ahead of the database once it has given out a batch, so
/// if that batch fails, read a new ledger.
pub struct Ledger {
    cipher: StackCipher,
    head: Head,
    slots: HashMap<Subject, i64>,
}

impl Ledger {
    pub fn commits(&self) -> u64 {
        self.head.commits
    }

    pub fn commit(&mut self, changes: &[Change]) -> Result<Batch, StoreError> {
        let mut seen = HashSet::with_capacity(changes.len());
        let last_changes: Vec<_> =
            changes.iter().rev().filter(|change| seen.insert(Subject::of(change))).collect();
        let mut batch = Batch::default();
        for change in last_changes.into_iter().rev() {
            self.remove(&Subject::of(change), &mut batch);
            self.add(change, &mut batch)?;
        }
        self.finish(batch)
    }

    pub fn overwrite(&mut self, state: &State) -> Result<Batch, StoreError> {
        let removed = self.slots.drain().map(|(_, slot)| slot).collect();
        (self.head.entries, self.head.slot_sum) = (0, 0);
        let mut batch = Batch { removed, ..Batch::default() };
        state.records().try_for_each(|record| self.add(&record, &mut batch))?;
        self.finish(batch)
    }

    fn remove(&mut self, subject: &Subject, batch: &mut Batch) {
        if let Some(slot) = self.slots.remove(subject) {
            self.head.entries -= u64::from(matches!(subject, Subject::Entry(_)));
            self.head.slot_sum = self.head.slot_sum.wrapping_sub(slot);
            batch.removed.push(slot);
        }
    }

    fn add(&mut self, change: &Change, batch: &mut Batch) -> Result<(), StoreError> {
        match change {
            Change::Header(header) => self.head.header = header.clone(),
            Change::Entry(_, None) | Change::Intent(_, None) | Change::Pending(_, None) => {}
            record => {
                let slot = self.head.last_slot + 1;
                batch.added.push((slot, self.cipher.seal(Place::Record(slot), record)?));
                self.slots.insert(Subject::of(record), slot);
                self.head.last_slot = slot;
                self.head.entries += u64::from(matches!(record, Change::Entry(..)));
                self.head.slot_sum = self.head.slot_sum.wrapping_add(slot);
            }
        }
        Ok(())
    }

    fn finish(&mut self, batch: Batch) -> Result<Batch, StoreError> {
        self.head.commits += 1;
        self.head.updated = Timestamp::now();
        self.head.rows = self.slots.len();
        Ok(Batch { head: self.cipher.seal(Place::Head, &self.head)?, ..batch })
    }
}

/// Rebuilds a state and its ledger from rows, in any order.
pub struct Loader {
    ledger: Ledger,
    state: State,
    rows: usize,
    slot_sum: i64,
}

impl Loader {
    pub fn new(cipher: StackCipher, sealed_head: &[u8]) -> Result<Self, StoreError> {
        let head: Head = cipher.open(Place::Head, sealed_head)?;
        let mut state = State::default();
        state.apply(Change::Header(head.header.clone()));
        let slots = HashMap::with_capacity(head.rows);
        Ok(Self { ledger: Ledger { cipher, head, slots }, state, rows: 0, slot_sum: 0 })
    }

    pub fn add(&mut self, slot: i64, sealed: &[u8]) -> Result<(), StoreError> {
        let record: Change = self.ledger.cipher.open(Place::Record(slot), sealed)?;
        self.ledger.slots.insert(Subject::of(&record), slot);
        self.state.apply(record);
        self.rows += 1;
        self.slot_sum = self.slot_sum.wrapping_add(slot);
        Ok(())
    }

    pub fn finish(self) -> Result<(State, Ledger), StoreError> {
        let Ledger { cipher, head, slots } = &self.ledger;
        if self.rows != head.rows {
            let problem = format!("it should have {} records, but has {}", head.rows, self.rows);
            return Err(damaged(&cipher.stack, problem));
        }
        if self.slot_sum != head.slot_sum || slots.len() != head.rows {
            return Err(damaged(&cipher.stack, "some of its records are from an earlier commit"));
        }
        Ok((self.state, self.ledger))
    }
}
