use std::sync::Arc;

use crate::program::{End, ProgramMessage, Registration};

/// What the program said when it was first executed.
pub enum Recording {
    Open(Vec<Recorded>),
    /// It asked nothing, so this is its whole graph, and stands for it in later passes.
    Whole(Vec<Recorded>),
    Unrepeatable,
}

/// A message, in the little room that a registration needs.
pub enum Recorded {
    Register(Arc<Registration>),
    Other(Box<ProgramMessage>),
}

impl Recorded {
    pub fn replay(&self) -> ProgramMessage {
        match self {
            Self::Register(registration) => ProgramMessage::Register(registration.clone(), None),
            Self::Other(message) => ProgramMessage::clone(message),
        }
    }
}

impl Recording {
    pub fn note(&mut self, message: &ProgramMessage) {
        let Self::Open(messages) = self else { return };
        match message {
            ProgramMessage::Register(it, None) => messages.push(Recorded::Register(it.clone())),
            ProgramMessage::CloseComponent { .. }
            | ProgramMessage::DeleteMarker { .. }
            | ProgramMessage::Export { .. } => {
                messages.push(Recorded::Other(message.clone().into()))
            }
            ProgramMessage::End(End::Succeeded {
                skipped_callbacks,
                depends_on_pass: false,
                undecided,
                stays: false,
            }) if skipped_callbacks.is_empty() && undecided.is_empty() => {
                messages.push(Recorded::Other(message.clone().into()));
                *self = Self::Whole(std::mem::take(messages));
            }
            _ => *self = Self::Unrepeatable,
        }
    }
}
