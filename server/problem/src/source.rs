use std::fmt;
use std::sync::Arc;

/// A position in the user's program. Lines and columns count from 1, and 0 means not known.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Source {
    pub file: Arc<String>,
    pub line: u32,
    pub column: u32,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => f.write_str(&self.file),
            line => write!(f, "{}:{line}", self.file),
        }
    }
}
