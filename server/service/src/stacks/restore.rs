//! Earlier versions of a state.

use resmon_engine::relocate;
use resmon_engine::restore::{Restored, restore};
use resmon_model::{StackName, State};
use resmon_store::{Lease, Store};

use super::editor::{Editor, HistoryEntry};
use super::moving::MOVE;
use crate::report::history::Report;
use crate::{Error, Result, locking};

/// How many runs are fetched at first, when those since some run are wanted.
const FIRST_PAGE: usize = 20;
/// Ends the history's words for a restore that has undone one stack's half of a move.
const PAST_A_MOVE: &str = ", past a move";

pub struct Restore {
    pub stack: StackName,
    pub run: String,
    /// Even if that forgets a protected object, or goes back past a move.
    pub force: bool,
    /// Change nothing.
    pub preview: bool,
}

/// The state as a run left it, under the name that the stack has now.
pub async fn read_at(store: &dyn Store, stack: &StackName, run: &str) -> Result<State> {
    match store.read_at(stack, run).await {
        Ok(state) => Ok(relocate::renamed(state, stack)),
        Err(error) => Err(locking::explain(store, error).await),
    }
}

impl Restore {
    pub(super) async fn foresee(&self, store: &dyn Store) -> Result<Restored> {
        let then = read_at(store, &self.stack, &self.run).await?;
        self.weigh(store, &store.foresee(&self.stack).await?.0, then).await
    }

    pub(super) async fn apply(&self, lease: &dyn Lease, editor: &Editor) -> Result<Restored> {
        let (store, now) = (&*editor.shared.store, lease.load().await?);
        let restored =
            self.weigh(store, &now, read_at(store, &self.stack, &self.run).await?).await?;
        let Restored { state, returning, forgotten, changed, .. } = &restored;
        let urns = [&returning[..], forgotten, changed].concat();
        let past =
            if self.force && self.move_since(store).await?.is_some() { PAST_A_MOVE } else { "" };
        let detail = format!("to {}{past}", self.run);
        let entry = HistoryEntry { stack: &self.stack, detail, urns: &urns };
        editor.record(lease, entry, lease.overwrite(state.clone())).await?;
        Ok(restored)
    }

    async fn weigh(&self, store: &dyn Store, now: &State, then: State) -> Result<Restored> {
        locking::check_no_transfer(now)?;
        locking::check_valid(&then, &self.stack)?;
        // Two stacks would have the same objects, and either could delete them. Or neither would.
        if !self.force
            && let Some(moved) = self.move_since(store).await?
        {
            return Err(Error::refused(format!(
                "resources have moved since then, in {moved}, so they would be in both stacks or \
                 in neither. Name a later run, or pass --force and put the other stack right too"
            )));
        }
        Ok(restore(now, then, self.force)?)
    }

    async fn move_since(&self, store: &dyn Store) -> Result<Option<String>> {
        let mut runs = store.history(&self.stack, FIRST_PAGE).await?;
        if runs.iter().all(|run| run.id != self.run) {
            runs = store.history(&self.stack, usize::MAX).await?;
        }
        let mut since = runs.iter().take_while(|run| run.id != self.run).map(Report::info_of);
        let moved = since.find(|run| run.operation == MOVE || run.detail.ends_with(PAST_A_MOVE));
        Ok(moved.map(|run| format!("{} ({} {})", run.id, run.operation, run.detail)))
    }
}
