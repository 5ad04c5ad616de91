//! What a run writes into its stack's [`Notes`], and when.

use std::sync::Arc;

use resmon_engine::{Goal, RunOptions};
use resmon_model::State;

use super::references::References;
use crate::notes::{Notes, Reads};

pub struct Notebook {
    /// As stored, with this run's own venue and quotas.
    notes: Notes,
    references: Arc<References>,
    goal: Goal,
    /// No resource is left out of the run.
    is_whole: bool,
}

impl Notebook {
    pub fn new(
        mut notes: Notes,
        state: &State,
        options: &RunOptions,
        references: Arc<References>,
    ) -> Self {
        if state.entries().next().is_none() && state.intents().is_empty() {
            notes.reads = Some(Reads::default());
        }
        Self { notes, references, goal: options.goal.clone(), is_whole: options.is_whole() }
    }

    /// For the next commit, if they differ from the last. Nothing can be built on another stack's
    /// outputs before a commit, so not even a crash hides who reads whom.
    pub fn so_far(&self) -> Option<Notes> {
        self.references.take_news().then(|| self.with_new_reads())
    }

    pub fn after_success(&self) -> Notes {
        let reads = match self.goal {
            Goal::Up if self.is_whole => self.references.reads(),
            Goal::Destroy if self.is_whole => Reads::default(),
            _ => return self.with_new_reads(),
        };
        Notes { reads: Some(reads), ..self.notes.clone() }
    }

    /// Until the run has succeeded, some resources may still be built on what was read before.
    fn with_new_reads(&self) -> Notes {
        let mut notes = self.notes.clone();
        // Only an `up` builds on what it reads.
        if let Some(reads) = notes.reads.as_mut().filter(|_| self.goal == Goal::Up) {
            for (stack, read) in self.references.reads().stacks {
                reads.stacks.entry(stack).or_default().merge(read);
            }
        }
        notes
    }
}
