//! Picks out of a failed commit what must not be lost: the results of operations that ran.
//! What they mean for the state is for [`MergeLate`] to say.

use std::collections::{BTreeMap, HashMap};

use resmon_model::{
    Change, EntryId, LateResult, LateResults, Merged, Operation, StackName, State, Status,
};

use super::cipher::{Context, KeyMaterial};
use super::stack_cipher::StackCipher;
use crate::backend::{LateRow, Uid};
use crate::system::blocking;
use crate::{MergeLate, StoreError};

/// Puts one stack's late results into a state in memory.
pub struct Merger<'a> {
    pub data_key: &'a KeyMaterial,
    pub stack: &'a StackName,
    pub uid: Uid,
    pub merge: MergeLate,
}

impl Merger<'_> {
    pub async fn merge(&self, state: State, row: &LateRow) -> Result<Merged, StoreError> {
        let cipher = StackCipher::new(self.data_key, self.stack, &row.uid);
        let (late, merge): (LateResults, _) =
            (cipher.decrypt(Context::Late, &row.body)?, self.merge);
        if row.uid == self.uid.as_bytes() {
            return blocking(move || Ok(merge(state, &late))).await;
        }
        // An earlier stack's entry ids mean nothing in this one, but its objects are worth naming.
        Ok(Merged { state, changes: Vec::new(), warnings: merge(State::default(), &late).warnings })
    }
}

/// The operations that a holder has on record, and so may have started.
#[derive(Default)]
pub struct OpenIntents {
    operations: HashMap<EntryId, Operation>,
    next_entry: u64,
}

impl OpenIntents {
    pub fn of(state: &State) -> Self {
        let operations = state.intents().iter().map(|(id, intent)| (*id, intent.operation));
        Self { operations: operations.collect(), next_entry: state.header().next_entry }
    }

    /// Takes note of a commit that succeeded.
    pub fn follow(&mut self, changes: &[Change]) {
        for change in changes {
            match change {
                Change::Header(header) => self.next_entry = header.next_entry,
                Change::Intent(id, Some(intent)) => {
                    _ = self.operations.insert(*id, intent.operation)
                }
                Change::Intent(id, None) => _ = self.operations.remove(id),
                _ => {}
            }
        }
    }

    /// What a commit that failed had to say of operations that ran.
    pub fn results_in(&self, changes: &[Change]) -> LateResults {
        let mut entries = BTreeMap::new();
        let mut closed: BTreeMap<&EntryId, &Operation> = BTreeMap::new();
        for change in changes {
            match change {
                Change::Entry(id, entry) => _ = entries.insert(*id, entry.as_ref()),
                Change::Intent(id, None) => closed.extend(self.operations.get_key_value(id)),
                _ => {}
            }
        }
        let mut results = Vec::new();
        for (&id, &operation) in closed {
            if let Some(entry) = entries.get(&id) {
                results.push(LateResult { id, operation, entry: entry.cloned() });
            }
        }
        let replaced = entries.values().flatten().filter(|entry| entry.status == Status::Replaced);
        let replaced = replaced.map(|entry| entry.id).collect();
        LateResults { next_entry: self.next_entry, results, replaced }
    }

    /// Takes note of results that have been left for the next holder.
    pub fn close(&mut self, late: &LateResults) {
        for result in &late.results {
            self.operations.remove(&result.id);
        }
    }
}

/// The last resort, should the back end never hear of them.
pub fn log(stack: &StackName, late: &LateResults) {
    for LateResult { operation, entry, .. } in &late.results {
        if let Some(entry) = entry {
            let (urn, id) = (entry.urn.as_str(), entry.object.id.as_deref());
            tracing::warn!(%stack, ?operation, urn, id, "a result could not be committed");
        }
    }
}
