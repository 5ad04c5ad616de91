//! Why a piece of work did not get done.

use resmon_model::call::{Obstacle, ProviderError, Refusal, SideEffect};
use resmon_problem::{Diagnostic, Hint, Problem};

pub type Fallible<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    Provider(ProviderError),
    Refused(Box<Diagnostic>),
    /// The pass has halted, or the cause has been reported where it arose.
    Skipped,
    /// The provider finds none of its objects, which has been reported and has halted the pass.
    WrongPlace,
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Refused(Box::new(diagnostic))
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        problem.error().into()
    }
}

impl Failure {
    pub fn provider_error(&self) -> Option<&ProviderError> {
        if let Self::Provider(error) = self { Some(error) } else { None }
    }

    /// Says what a provider's error has prevented.
    pub fn explained(self, problem: fn(String) -> Problem) -> Self {
        match self {
            Self::Provider(error) => problem(error.message).into(),
            other => other,
        }
    }

    /// `None` if there is nothing to report.
    pub fn into_diagnostic(self) -> Option<Diagnostic> {
        match self {
            Self::Provider(ProviderError { message, side_effect, .. }) => {
                let mut error = Problem::ProviderFailed(message).error();
                error.hints.extend(hint_after(&side_effect));
                Some(error)
            }
            Self::Refused(diagnostic) => Some(*diagnostic),
            Self::Skipped | Self::WrongPlace => None,
        }
    }
}

fn hint_after(side_effect: &SideEffect) -> Option<Hint> {
    match side_effect {
        SideEffect::InDoubt => Some(Hint::MayHaveLanded),
        SideEffect::Unfinished(_) => Some(Hint::NextRunUpdates),
        SideEffect::Tainted(_) => Some(Hint::NextRunReplaces),
        SideEffect::Refused(Refusal { obstacle: Obstacle::Throttled | Obstacle::Busy, .. }) => {
            Some(Hint::SlowDown)
        }
        _ => None,
    }
}
