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

/// Each of its waits ends with what the run is to hear next.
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
    pub async fn after_preview(self: Arc<Self>, planned: Planned, needs_consent: bool) -> Message {
        let (outputs, deletes) = (planned.outputs.clone(), planned.deletes);
        if let Some(member) = &self.member
            && let Err(skip) = member.previewed(planned).await
        {
            return skipped(skip);
        }
        if !self.asks {
            return self.after_approval().await;
        }
        Message::Ask {
            warnings: self.left_behind(&outputs, deletes).await,
            no_changes: !needs_consent,
        }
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

    /// Warnings about the stacks outside the group that have read what `after` no longer has. One
    /// that an earlier run has left behind matters only if this one `deletes` something.
    pub async fn left_behind(&self, after: &Properties, deletes: bool) -> Vec<Diagnostic> {
        let is_touched = |name: &String| {
            let differs = |old| after.get(name).is_none_or(|it| !it.same_as(old));
            !is_own_note(name) && self.before.get(name).is_some_and(differs)
        };
        if !deletes && !self.before.keys().any(is_touched) {
            return Vec::new();
        }
        let mut stacks = match self.store.list(None).await {
            Ok(stacks) => stacks,
            Err(error) => return vec![Problem::ReadersUnknown(error.to_string()).warning()],
        };
        stacks.retain(|it| !self.member.as_ref().is_some_and(|member| member.is_with(&it.name)));
        let (mut problems, mut has_hidden) = (Vec::new(), false);
        for stack in stacks {
            let Staleness { changed, removed } =
                Notes::read(&stack.notes).staleness(&self.run.stack, after);
            let mut earlier = [&changed[..], &removed].concat();
            earlier.retain(|it| deletes && !is_touched(it));
            let touched = |names: Vec<String>| Vec::from_iter(names.into_iter().filter(is_touched));
            let reader = || stack.name.clone();
            let some = |outputs: Vec<String>| Some(outputs).filter(|it| !it.is_empty());
            let found = [
                some(touched(removed))
                    .map(|outputs| Problem::ReaderBroken { reader: reader(), outputs }),
                some(touched(changed))
                    .map(|outputs| Problem::ReaderStale { reader: reader(), outputs }),
                some(earlier).map(|outputs| Problem::ReaderBehind { reader: reader(), outputs }),
            ];
            match self.run.caller.may_read(&stack.name) {
                true => problems.extend(found.into_iter().flatten()),
                false => has_hidden |= found.iter().any(Option::is_some),
            }
        }
        problems.extend(has_hidden.then_some(Problem::HiddenReaders));
        problems.into_iter().map(Problem::warning).collect()
    }
}

fn skipped(skip: Skip) -> Message {
    Message::Input(Input::Report(Problem::StackSkipped(skip).error()))
}
