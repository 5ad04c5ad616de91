//! Record, then act.
//!
//! The engine works ahead on its state in memory. Whatever the world could notice waits here until
//! the changes before it are on disk, and all that piles up during one commit goes into the next.

use std::collections::BTreeMap;
use std::mem::take;

use resmon_model::{Change, Entry};

use crate::event::{Event, StepStatus};
use crate::ids::CallId;
use crate::io::Effect;
use crate::program::Callback;

/// Enough for an operation's reply, and then the check and the diff of the step after it.
const MOST_DELAYS: u32 = 3;

#[derive(Default)]
pub struct Outbox {
    ready: Vec<Effect>,
    committing: Option<Batch>,
    next: Batch,
    /// How many polls in a row have put the next commit off.
    delays: u32,
}

#[derive(Default)]
struct Batch {
    changes: Vec<Change>,
    effects: Vec<Effect>,
}

impl Outbox {
    pub fn record(&mut self, changes: Vec<Change>) {
        self.next.changes.extend(changes);
    }

    pub fn push(&mut self, effect: Effect) {
        let harmless = match &effect {
            Effect::Call(_, _, call) => !call.needs_intent(),
            other => {
                matches!(other, Effect::Sleep(..) | Effect::Callback(_, _, Callback::Compute(_)))
            }
        };
        if harmless {
            self.ready.push(effect);
        } else if !self.next.changes.is_empty() {
            self.next.effects.push(effect);
        } else if let Some(batch) = &mut self.committing {
            batch.effects.push(effect);
        } else {
            self.ready.push(effect);
        }
    }

    /// Starts a commit, if there is anything to write and none is in flight.
    ///
    /// While calls are going out it waits for the next poll, which is due at once. If they have
    /// been answered by then, one step's result and the next one's intent share a commit.
    pub fn commit(&mut self) {
        if self.committing.is_some() || self.next.changes.is_empty() {
            return;
        }
        let calling = self.ready.iter().any(|effect| matches!(effect, Effect::Call(..)));
        self.delays = if calling && self.delays < MOST_DELAYS { self.delays + 1 } else { 0 };
        if self.delays == 0 {
            self.ready.push(Effect::Commit(self.next.changes.clone()));
            self.committing = Some(take(&mut self.next));
        }
    }

    pub fn is_delaying(&self) -> bool {
        self.delays > 0
    }

    pub fn committed(&mut self) {
        self.ready.extend(self.committing.take().into_iter().flat_map(|batch| batch.effects));
    }

    /// Puts the failed commit back in front, to be tried again.
    pub fn commit_failed(&mut self) {
        let Some(mut batch) = self.committing.take() else { return };
        batch.changes.append(&mut self.next.changes);
        batch.effects.append(&mut self.next.effects);
        self.next = batch;
    }

    pub fn is_committing(&self) -> bool {
        self.committing.is_some()
    }

    pub fn is_flushed(&self) -> bool {
        self.committing.is_none() && self.next.changes.is_empty()
    }

    /// Takes back the operations and callbacks that have not been given out.
    pub fn withdraw_operations(&mut self) -> Vec<CallId> {
        let mut withdrawn = Vec::new();
        let held =
            self.committing.iter_mut().chain([&mut self.next]).map(|batch| &mut batch.effects);
        for effects in held.chain([&mut self.ready]) {
            effects.retain(|effect| match effect {
                Effect::Call(id, _, call) if call.request.operation().is_some() => {
                    withdrawn.push(*id);
                    false
                }
                Effect::Callback(..) => false,
                _ => true,
            });
        }
        withdrawn
    }

    /// Gives up on the store. Returns the objects whose records were never written, and lets out
    /// the effects that do not claim otherwise.
    pub fn abandon(&mut self) -> Vec<Entry> {
        let Batch { changes, effects } = take(&mut self.next);
        self.ready.extend(effects.into_iter().filter(|effect| match effect {
            Effect::Event(_, Event::Step(step)) => step.status != StepStatus::Done,
            other => matches!(other, Effect::Event(..) | Effect::StopPass(..)),
        }));
        let written = changes.into_iter().filter_map(|change| match change {
            Change::Entry(id, entry) => Some((id, entry)),
            _ => None,
        });
        let latest: BTreeMap<_, _> = written.collect();
        latest
            .into_values()
            .flatten()
            .filter(|entry| entry.owns_object())
            .map(|entry| Entry::clone(&entry))
            .collect()
    }

    pub fn take_ready(&mut self) -> Vec<Effect> {
        take(&mut self.ready)
    }
}
