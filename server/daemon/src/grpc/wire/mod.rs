//! Where `resmon.v1` messages become the service's and the engine's types, and back.

mod expression;
pub mod names;
pub mod open;
pub mod program;
pub mod replies;
pub mod schema;

use std::fmt::Display;
use std::time::Duration;

use resmon_service::{Error, Result};

/// Longer than anyone waits, and short enough to add to any instant.
const LONGEST_SECONDS: f64 = 1e8;

fn invalid(problem: impl Display) -> Error {
    Error::invalid(problem)
}

/// Says where in a message an error arose.
pub trait Locate {
    fn within<D: Display>(self, place: impl FnOnce() -> D) -> Self;
}

impl<T> Locate for Result<T> {
    fn within<D: Display>(self, place: impl FnOnce() -> D) -> Self {
        self.map_err(|error| Error::new(error.kind, format!("{}: {error}", place())))
    }
}

/// `None` for 0.
fn duration(seconds: f64, field: &str) -> Result<Option<Duration>> {
    if seconds.is_nan() || seconds < 0.0 {
        return Err(invalid(format!("`{field}` is {seconds}, but must be 0 or more")));
    }
    Ok((seconds > 0.0).then(|| Duration::from_secs_f64(seconds.min(LONGEST_SECONDS))))
}

/// Refuses a number from a newer protocol, which could ask for something that is not done here.
pub fn known<E: TryFrom<i32>>(number: i32, field: &str) -> Result<E> {
    E::try_from(number)
        .map_err(|_| invalid(format!("`{field}` is {number}, which this daemon does not know")))
}

/// `None` for an empty text.
pub fn filled(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}
