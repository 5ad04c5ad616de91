use resmon_model::Urn;

use crate::details::ExprFault;
use crate::hint::Hint;
use crate::problem::Problem;
use crate::source::Source;
use crate::ways_out::ways_out;

/// Something to tell the user. Its text may quote a secret.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub severity: Severity,
    /// `None` for what a program or a provider has logged.
    pub problem: Option<Box<Problem>>,
    pub message: String,
    pub urn: Option<Urn>,
    pub source: Option<Source>,
    pub hints: Vec<Hint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Info,
    Warning,
    Error,
}

impl Diagnostic {
    /// For words that are not resmon's own.
    pub fn new(severity: Severity, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { severity, problem: None, message, urn: None, source: None, hints: Vec::new() }
    }

    /// The stable name of its problem.
    pub fn code(&self) -> Option<&'static str> {
        self.problem.as_deref().map(Into::into)
    }

    pub fn about(self, urn: &Urn) -> Self {
        Self { urn: Some(urn.clone()), ..self }
    }

    pub fn at(self, source: Option<Source>) -> Self {
        Self { source, ..self }
    }

    pub fn hint(mut self, hint: Hint) -> Self {
        self.hints.push(hint);
        self
    }
}

impl Problem {
    /// The resource and the output, if the program reads one that the resource does not have.
    pub fn missing_output(&self) -> Option<(&Urn, &str)> {
        let Self::InvalidInput { fault, .. } = self else { return None };
        let ExprFault::NoSuchPath { resource, path, depth: 0, .. } = &**fault else { return None };
        Some((resource, path.first_key()?))
    }

    pub fn error(self) -> Diagnostic {
        self.with_severity(Severity::Error)
    }

    pub fn warning(self) -> Diagnostic {
        self.with_severity(Severity::Warning)
    }

    pub fn info(self) -> Diagnostic {
        self.with_severity(Severity::Info)
    }

    fn with_severity(self, severity: Severity) -> Diagnostic {
        let plain = Diagnostic::new(severity, self.to_string());
        Diagnostic { hints: ways_out(&self), problem: Some(Box::new(self)), ..plain }
    }
}
