//! What a run owes to other stacks: waiting for those of its group, and naming the other readers.

use std::sync::Arc;

use resmon_engine::{Diagnostic, Input, Problem, Skip};
use resmon_model::Properties;
use resmon_model::conventions::is_own_note;
use resmon_store::Store;

use super::RunHandle;
use super::handle::Message;
use crate::group::{Member, Planned};
use crate::notes::{Notes, Staleness};

pub struct Neighbours {
    pub store: Arc<dyn Store>,
    pub run: Arc<RunHandle>,
    pub member: Option<Arc<Member>>,
    /// The stack's outputs when the run began.
    pub before: Properties,
    /// Whether the client is to confirm the preview.
    pub asks: bool,
}

impl Neighbours {
    /// Each of these three ends with what the run is to hear next.
    pub async fn after_preview(self: Arc<Self>, planned: Planned, needs_consent: bool) -> Message {
        let outputs = planned.outputs.clone();
        if let Some(member) = &self.member
            && let Err(skip) = member.previewed(planned).await
        {
            return skipped(skip);
        }
        if !self.asks {
            return self.after_approval().await;
        }
        Message::Ask { warnings: self.left_behind(&outputs).await, no_changes: !needs_consent }
    }

    pub async fn after_approval(self: Arc<Self>) -> Message {
        match &self.member {
            Some(member) if let Err(skip) = member.approved().await => skipped(skip),
            _ => Message::Turn,
        }
    }

    pub async fn after_steps(self: Arc<Self>, outputs: Properties, has_deletes: bool) -> Message {
        Message::Input(match &self.member {
            Some(member) if let Err(reader) = member.settled(outputs, has_deletes).await => {
                Input::Report(Problem::KeptForReader(reader).error())
            }
            _ => Input::MayDelete,
        })
    }

    /// Warnings about the stacks outside the group that have read what `after` no longer has.
    pub async fn left_behind(&self, after: &Properties) -> Vec<Diagnostic> {
        let is_touched = |name: &String| {
            !is_own_note(name)
                && self
                    .before
                    .get(name)
                    .is_some_and(|old| after.get(name).is_none_or(|it| !it.same_as(old)))
        };
        if !self.before.keys().any(is_touched) {
            return Vec::new();
        }
        let mut stacks = match self.store.list(None).await {
            Ok(stacks) => stacks,
            Err(error) => return vec![Problem::ReadersUnknown(error.to_string()).warning()],
        };
        stacks.retain(|it| !self.member.as_ref().is_some_and(|member| member.is_with(&it.name)));
        let (mut problems, mut has_hidden) = (Vec::new(), false);
        for stack in stacks {
            let Staleness { mut changed, mut removed } =
                Notes::read(&stack.notes).staleness(&self.run.stack, after);
            changed.retain(is_touched);
            removed.retain(is_touched);
            if !self.run.caller.may_read(&stack.name) {
                has_hidden |= !(changed.is_empty() && removed.is_empty());
                continue;
            }
            if !removed.is_empty() {
                problems
                    .push(Problem::ReaderBroken { reader: stack.name.clone(), outputs: removed });
            }
            if !changed.is_empty() {
                problems.push(Problem::ReaderStale { reader: stack.name, outputs: changed });
            }
        }
        problems.extend(has_hidden.then_some(Problem::HiddenReaders));
        problems.into_iter().map(Problem::warning).collect()
    }
}

fn skipped(skip: Skip) -> Message {
    Message::Input(Input::Report(Problem::StackSkipped(skip).error()))
}
