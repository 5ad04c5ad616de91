//! Which of a run's events the history keeps. Each sort has room of its own, so that no number of
//! routine steps can crowd out an error or a delete.

use std::collections::{BTreeMap, HashMap};

use prost::Message;
use resmon_proto::v1::event::Kind;
use resmon_proto::v1::{Action, Event, Severity, Step, StepStatus};

const SLOW_MS: i64 = 5000;
const LONGEST_TEXT: usize = 64 << 10;
const MOST_PATHS: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sort {
    Error,
    Failed,
    Warning,
    Destructive,
    Slow,
    OtherStep,
    Planned,
    Chatter,
}

impl Sort {
    /// How many bytes of these are kept, and what they are called.
    fn room(self) -> (usize, &'static str) {
        match self {
            Self::Error => (8 << 20, "errors"),
            Self::Failed => (2 << 20, "failed steps"),
            Self::Warning => (1 << 20, "warnings"),
            Self::Destructive => (2 << 20, "deletes and replacements"),
            Self::Slow => (1 << 20, "slow steps"),
            Self::OtherStep => (2 << 20, "steps that were taken"),
            Self::Planned => (1 << 20, "steps of the preview"),
            Self::Chatter => (1 << 20, "lines of output"),
        }
    }

    fn of_step(step: &Step) -> Self {
        use Action::{Delete, DeleteReplaced, Forget, Replace};
        match (step.status(), step.action()) {
            (StepStatus::Planned, _) => Self::Planned,
            (StepStatus::Failed, _) => Self::Failed,
            (_, Delete | DeleteReplaced | Forget | Replace) => Self::Destructive,
            _ => Self::OtherStep,
        }
    }
}

#[derive(Default)]
pub struct Selection {
    bytes: BTreeMap<Sort, usize>,
    left_out: BTreeMap<Sort, u64>,
    /// By the id of each step under way: `None` if its start was kept, or else when that was.
    started: HashMap<u64, Option<i64>>,
}

impl Selection {
    pub fn offer(&mut self, event: &Event, kept: &mut Vec<Event>) {
        let sort = match &event.kind {
            Some(Kind::Step(step)) => return self.offer_step(event, step, kept),
            Some(Kind::Diagnostic(diagnostic)) => match diagnostic.severity() {
                Severity::Error => Sort::Error,
                Severity::Warning => Sort::Warning,
                Severity::Info | Severity::Unspecified => Sort::Chatter,
            },
            _ => return kept.push(event.clone()),
        };
        self.keep_if_room(sort, event, kept);
    }

    /// An operation's two reports are kept together or not at all.
    fn offer_step(&mut self, event: &Event, step: &Step, kept: &mut Vec<Event>) {
        let mut sort = Sort::of_step(step);
        if step.status() == StepStatus::Started {
            let has_room = self.has_room(sort);
            self.started.insert(step.id, (!has_room).then_some(event.time_ms));
            if has_room {
                self.keep(sort, event, kept);
            }
            return;
        }
        match self.started.remove(&step.id) {
            Some(None) => self.keep(sort, event, kept),
            Some(Some(time_ms)) => {
                if !self.has_room(sort) && event.time_ms - time_ms >= SLOW_MS {
                    sort = Sort::Slow;
                }
                if self.has_room(sort) {
                    let start = Step { status: StepStatus::Started.into(), ..step.clone() };
                    let start = Event { time_ms, pass: event.pass, kind: Some(Kind::Step(start)) };
                    kept.push(abridged(&start));
                }
                self.keep_if_room(sort, event, kept);
            }
            None if step.action() == Action::Same && sort != Sort::Failed => {}
            None => self.keep_if_room(sort, event, kept),
        }
    }

    fn has_room(&self, sort: Sort) -> bool {
        self.bytes.get(&sort).is_none_or(|bytes| *bytes < sort.room().0)
    }

    fn keep_if_room(&mut self, sort: Sort, event: &Event, kept: &mut Vec<Event>) {
        if self.has_room(sort) {
            self.keep(sort, event, kept);
        } else {
            *self.left_out.entry(sort).or_default() += 1;
        }
    }

    fn keep(&mut self, sort: Sort, event: &Event, kept: &mut Vec<Event>) {
        let event = abridged(event);
        *self.bytes.entry(sort).or_default() += event.encoded_len();
        kept.push(event);
    }

    /// How many of each sort found no room, if any did not.
    pub fn left_out(&self) -> Option<String> {
        let counts = self.left_out.iter().map(|(sort, n)| format!("{n} of the {}", sort.room().1));
        Some(Vec::from_iter(counts).join(", ")).filter(|text| !text.is_empty())
    }
}

/// The history holds paths but no values, and no event of any great size.
fn abridged(event: &Event) -> Event {
    let mut event = event.clone();
    match &mut event.kind {
        Some(Kind::Step(step)) => {
            step.changes.truncate(MOST_PATHS);
            step.changes.shrink_to_fit();
            for change in &mut step.changes {
                (change.before, change.after) = (None, None);
                shorten(&mut change.path);
            }
        }
        Some(Kind::Diagnostic(diagnostic)) => shorten(&mut diagnostic.message),
        _ => {}
    }
    event
}

fn shorten(text: &mut String) {
    if text.len() > LONGEST_TEXT {
        *text = format!("{}… (cut short)", &text[..text.floor_char_boundary(LONGEST_TEXT)]);
    }
}

#[cfg(test)]
mod tests {
    use resmon_proto::v1::Diagnostic;

    use super::*;

    #[test]
    fn what_matters_is_kept_after_any_number_of_routine_events() {
        let (mut selection, mut kept) = (Selection::default(), Vec::new());
        let mut operation = |id, action: Action, end: StepStatus, took| {
            for (status, time_ms) in [(StepStatus::Started, 0), (end, took)] {
                let (action, status, urn) = (action.into(), status.into(), "u".repeat(1000));
                let kind = Some(Kind::Step(Step { id, action, status, urn, ..Step::default() }));
                selection.offer(&Event { time_ms, pass: 1, kind }, &mut kept);
            }
        };
        (0..5000).for_each(|id| operation(id, Action::Create, StepStatus::Done, 1));
        operation(5000, Action::Create, StepStatus::Failed, 1);
        operation(5001, Action::Create, StepStatus::Done, SLOW_MS);
        operation(5002, Action::Delete, StepStatus::Done, 1);
        let is_last = |event: &&Event| matches!(&event.kind, Some(Kind::Step(it)) if it.id >= 5000);
        assert_eq!(kept.iter().filter(is_last).count(), 6);
        let left_out = format!("{} of the steps that were taken", 5003 - kept.len() / 2);
        assert_eq!(selection.left_out(), Some(left_out));

        for severity in [Severity::Warning; 40].into_iter().chain([Severity::Error]) {
            let (severity, message) = (severity.into(), "é".repeat(1 << 20));
            let kind =
                Some(Kind::Diagnostic(Diagnostic { severity, message, ..Default::default() }));
            selection.offer(&Event { time_ms: 0, pass: 1, kind }, &mut kept);
        }
        let Some(Kind::Diagnostic(last)) = kept.pop().unwrap().kind else { panic!() };
        assert!(last.severity() == Severity::Error && last.message.ends_with("(cut short)"));
    }
}
