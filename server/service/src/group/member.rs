//! One run's waits for the others of its group.

use std::collections::BTreeSet;
use std::sync::Arc;

use resmon_engine::Skip;
use resmon_model::{Properties, StackName};
use resmon_provider::Turns;
use tokio::sync::watch;

use super::board::{Board, Planned};

/// The others count its run as failed if it is dropped before [`Member::end`].
pub struct Member {
    stack: StackName,
    board: Arc<watch::Sender<Board>>,
    pub turns: Turns,
}

pub enum Unread {
    /// The group changes nothing about those outputs.
    InStore,
    Skipped(Skip),
}

impl Member {
    pub(super) fn all(board: Board, stacks: BTreeSet<StackName>) -> impl Iterator<Item = Self> {
        let (board, turns) = (Arc::new(watch::Sender::new(board)), Turns::default());
        stacks.into_iter().map(move |stack| Self {
            stack,
            board: board.clone(),
            turns: turns.clone(),
        })
    }

    pub fn is_with(&self, stack: &StackName) -> bool {
        self.board.borrow().has(stack)
    }

    pub async fn outputs_of(&self, source: &StackName) -> Result<Properties, Unread> {
        let mut is_in_play = false;
        self.board.send_modify(|board| is_in_play = board.add_read(&self.stack, source));
        if !is_in_play {
            return Err(Unread::InStore);
        }
        self.wait(|board| board.outputs(&self.stack, source)).await.map_err(Unread::Skipped)
    }

    /// Returns once every preview has ended.
    pub async fn previewed(&self, planned: Planned) -> Result<(), Skip> {
        self.board.send_modify(|board| board.plan(&self.stack, planned));
        self.wait(|board| board.verdict(&self.stack)).await
    }

    /// Returns when the apply may begin.
    pub async fn approved(&self) -> Result<(), Skip> {
        self.board.send_modify(|board| board.approve(&self.stack));
        self.wait(|board| board.turn(&self.stack)).await
    }

    /// Returns when the final deletes may begin, or with a reader that has not moved on.
    pub async fn settled(&self, outputs: Properties, has_deletes: bool) -> Result<(), StackName> {
        self.board.send_modify(|board| board.settle(&self.stack, outputs));
        if !has_deletes {
            return Ok(());
        }
        self.wait(|board| board.release(&self.stack)).await
    }

    /// With the outputs of a run that has succeeded.
    pub fn end(&self, outputs: Option<&Properties>) {
        self.board.send_modify(|board| board.end(&self.stack, outputs));
    }

    async fn wait<T>(&self, ask: impl Fn(&Board) -> Option<T>) -> T {
        let mut changes = self.board.subscribe();
        loop {
            if let Some(answer) = ask(&changes.borrow_and_update()) {
                return answer;
            }
            // It cannot fail, since this member holds the sender.
            _ = changes.changed().await;
        }
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.end(None);
    }
}
