//! The lines of a run that shares the output with others. Its preview comes as one block, and from
//! then on each line says which stack it is about.

use resmon_proto::v1::event::Kind;
use resmon_proto::v1::{Event, PassKind};

use super::words;
use crate::terminal::Stream;
use crate::text::{CYAN, Line};

pub struct Member {
    label: Line,
    stage: Stage,
    held: Vec<(Stream, Line)>,
    has_applied: bool,
    /// The summary says why, and all else would be another stack's failure again.
    is_skipped: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Previewing,
    BlockIsDue,
    Labelling,
}

impl Member {
    pub fn new(stack: &str, width: usize) -> Self {
        let label = Line::new(CYAN, stack).pad(width).with(CYAN, " │ ");
        Self {
            label,
            stage: Stage::Previewing,
            held: Vec::new(),
            has_applied: false,
            is_skipped: false,
        }
    }

    pub fn shows(&mut self, event: &Event) -> bool {
        match &event.kind {
            Some(Kind::PassBegan(it)) => self.has_applied |= it.kind() == PassKind::Apply,
            Some(Kind::Diagnostic(it)) if words::is_skip(it) && !self.has_applied => {
                self.is_skipped = true;
                // Its hints are the only way out of a cycle or the like.
                return !it.hints.is_empty();
            }
            _ => {}
        }
        !self.is_skipped
    }

    pub fn is_previewing(&self) -> bool {
        self.stage == Stage::Previewing
    }

    pub fn end_preview(&mut self) {
        if self.is_previewing() {
            self.stage = Stage::BlockIsDue;
        }
    }

    /// What to write now.
    pub fn arrange(&mut self, mut lines: Vec<(Stream, Line)>) -> Vec<(Stream, Line)> {
        self.held.append(&mut lines);
        if self.is_previewing() {
            return Vec::new();
        }
        let mut lines = std::mem::take(&mut self.held);
        let is_block = std::mem::replace(&mut self.stage, Stage::Labelling) == Stage::BlockIsDue;
        if is_block && self.is_skipped {
            return Vec::new();
        }
        // Standard error may be read by itself, where no title says whose its lines are.
        let is_labelled = |stream| !is_block || stream == Stream::Err;
        lines.retain(|(stream, line)| !is_labelled(*stream) || line.width() > 0);
        for (_, line) in lines.iter_mut().filter(|(stream, _)| is_labelled(*stream)) {
            *line = self.label.clone().join(std::mem::take(line));
        }
        if is_block && !lines.is_empty() {
            lines.insert(0, (Stream::Out, Line::default()));
        }
        lines
    }
}
