//! Lets a program that may be another project's go ahead only if its preview removes nothing.

use resmon_proto::v1::{Counts, Mode};

use crate::failure::Failure;
use crate::text::counted;

pub struct Gate {
    doubt: Failure,
    /// What the user asked for.
    mode: Mode,
    /// `None` until the preview has ended.
    losses: Option<u64>,
}

impl Gate {
    pub fn new(doubt: Failure, mode: Mode) -> Self {
        Self { doubt, mode, losses: None }
    }

    /// The mode to run in, which waits for [`Gate::answer`].
    pub fn mode(&self) -> Mode {
        if self.mode == Mode::Preview { Mode::Preview } else { Mode::PreviewThenAsk }
    }

    /// Gives a warning if the run is only a preview.
    pub fn previewed(&mut self, counts: &Counts) -> Option<Failure> {
        self.losses = Some(counts.delete + counts.replace + counts.forget);
        self.objection().filter(|_| self.mode == Mode::Preview)
    }

    /// Whether to apply. `None` leaves it to the user.
    pub fn answer(&self) -> Option<bool> {
        match self.losses {
            Some(0) => (self.mode != Mode::PreviewThenAsk).then_some(true),
            _ => Some(false),
        }
    }

    pub fn refusal(&self) -> Option<Failure> {
        self.objection().filter(|_| self.mode != Mode::Preview)
    }

    fn objection(&self) -> Option<Failure> {
        let losses = counted(self.losses.filter(|count| *count > 0)? as usize, "resource");
        let message = format!("{}, so that program may not remove {losses}", self.doubt.message);
        Some(Failure { message, hints: self.doubt.hints.clone(), ..self.doubt })
    }
}
