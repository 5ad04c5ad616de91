//! What a preview has shown, beyond its counts.

use resmon_proto::v1::event::Kind;
use resmon_proto::v1::{Counts, Event, PassKind};

use crate::display::words::{self, Tense};
use crate::text::Line;

#[derive(Clone, Copy, Default)]
pub struct Outlook {
    pub counts: Counts,
    /// How many objects would be deleted, replaced or forgotten.
    pub losses: usize,
    /// An unknown value decides whether some objects stay, so the apply may delete them.
    pub may_delete: bool,
    /// An unknown value hides a part of the program.
    pub is_incomplete: bool,
    changes_outputs: bool,
}

impl Outlook {
    pub fn observe(&mut self, event: &Event) {
        match &event.kind {
            Some(Kind::PassBegan(it)) if it.kind() == PassKind::Preview => *self = Self::default(),
            Some(Kind::Previewed(counts)) => self.counts = *counts,
            Some(Kind::Step(step)) => {
                self.losses += usize::from(words::is_loss(step));
                self.changes_outputs |= !step.changes.is_empty() && words::is_root(step);
            }
            Some(Kind::Diagnostic(it)) => {
                self.may_delete |= it.code == "undecided";
                self.is_incomplete |= it.code == "preview-incomplete";
            }
            _ => {}
        }
    }

    /// One line, which says "no changes" only if that is certain.
    pub fn describe(&self) -> Line {
        let counts = words::counts(&self.counts, Tense::Planned);
        let is_idle = words::is_idle(&self.counts);
        let gap = match (self.may_delete, self.is_incomplete) {
            (true, _) => "not known until the apply, which may delete or replace objects",
            (_, true) => "not known until the apply",
            _ if is_idle && self.changes_outputs => return counts.then(" (but for outputs)"),
            _ => return counts,
        };
        if is_idle { Line::plain(gap) } else { counts.then("; the rest is ").then(gap) }
    }
}
