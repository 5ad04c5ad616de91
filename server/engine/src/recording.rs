use crate::program::{End, ProgramMessage};

/// What the program said when it was first executed.
pub enum Recording {
    Open(Vec<ProgramMessage>),
    /// It asked nothing, so this is its whole graph, and stands for it in later passes.
    Whole(Vec<ProgramMessage>),
    Unrepeatable,
}

impl Recording {
    pub fn note(&mut self, message: &ProgramMessage) {
        let Self::Open(messages) = self else { return };
        match message {
            ProgramMessage::Register(_, None)
            | ProgramMessage::CloseComponent { .. }
            | ProgramMessage::DeleteMarker { .. }
            | ProgramMessage::Export { .. } => messages.push(message.clone()),
            ProgramMessage::End(End::Succeeded { skipped_callbacks, depends_on_pass: false })
                if skipped_callbacks.is_empty() =>
            {
                messages.push(message.clone());
                *self = Self::Whole(std::mem::take(messages));
            }
            _ => *self = Self::Unrepeatable,
        }
    }
}
