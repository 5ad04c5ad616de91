use std::fmt::Display;
use std::path::Path;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A mistake in a file: where it is, and the ways out.
#[derive(Debug, thiserror::Error)]
#[error("{message}{}", hints.iter().map(|hint| format!("; {hint}")).collect::<String>())]
pub struct Error {
    pub message: String,
    pub hints: Vec<String>,
}

impl Error {
    pub(crate) fn at(path: &Path, line: usize, problem: impl Display) -> Self {
        Self { message: format!("{}:{line}: {problem}", path.display()), hints: Vec::new() }
    }

    pub(crate) fn unreadable(path: &Path, cause: impl Display) -> Self {
        Self { message: format!("cannot read {}: {cause}", path.display()), hints: Vec::new() }
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }
}
