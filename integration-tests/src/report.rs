//! What a run reported, in a form to assert on.
//!
//! A change is written as its action and the resource's name: `create web`, `delete_replaced web`.

use std::fmt;

use resmon_sdk::proto::{
    Action, Diagnostic, Event, Outcome, PassKind, Severity, Step, StepStatus, Summary, event,
};

/// Its assertions show the whole run when they fail, and return it for the next.
#[derive(Clone, Default)]
#[must_use = "assert how the run ended"]
pub struct Report {
    pub events: Vec<Event>,
    pub passes: Vec<PassKind>,
    /// Every report of every step.
    pub steps: Vec<Step>,
    pub diagnostics: Vec<Diagnostic>,
    pub summary: Summary,
    pub plan: Vec<u8>,
}

impl Report {
    pub fn record(&mut self, event: Event) {
        match &event.kind {
            Some(event::Kind::PassBegan(began)) => self.passes.push(began.kind()),
            Some(event::Kind::Step(step)) => self.steps.push(step.clone()),
            Some(event::Kind::Diagnostic(diagnostic)) => self.diagnostics.push(diagnostic.clone()),
            Some(event::Kind::Summary(summary)) => self.summary = summary.clone(),
            Some(event::Kind::Previewed(_)) | None => {}
        }
        self.events.push(event);
    }

    /// What was done to objects, in the order that it finished; if the run only previewed, what
    /// would be.
    pub fn changes(&self) -> Vec<String> {
        let applied = self.passes.contains(&PassKind::Apply)
            || self.steps.iter().any(|step| step.status() != StepStatus::Planned);
        let status = if applied { StepStatus::Done } else { StepStatus::Planned };
        let counts = |step: &&Step| {
            let looks_only = matches!(step.action(), Action::Same | Action::Read);
            step.status() == status && !step.structural && !looks_only
        };
        self.steps.iter().filter(counts).map(label).collect()
    }

    /// The messages of this severity, each with its source and hints.
    pub fn messages(&self, severity: Severity) -> Vec<String> {
        self.diagnostics.iter().filter(|found| found.severity() == severity).map(text).collect()
    }

    /// The first report of a step, which has its reason and property changes.
    #[track_caller]
    pub fn step(&self, change: &str) -> &Step {
        let step = self.steps.iter().find(|step| label(step) == change);
        step.unwrap_or_else(|| panic!("no step `{change}` in {self:?}"))
    }

    /// A stack output that is not secret.
    #[track_caller]
    pub fn output<T: serde::de::DeserializeOwned>(&self, name: &str) -> T {
        let value = self.summary.outputs.get(name);
        resmon_sdk::decode(value.unwrap_or_else(|| panic!("no `{name}` in {self:?}"))).unwrap()
    }

    #[track_caller]
    pub fn succeeded(&self) -> &Self {
        assert_eq!(self.summary.outcome(), Outcome::Succeeded, "{self:?}");
        self
    }

    /// Asserts a failure with an error that holds this text.
    #[track_caller]
    pub fn failed_with(&self, text: &str) -> &Self {
        assert_eq!(self.summary.outcome(), Outcome::Failed, "{self:?}");
        let found = self.messages(Severity::Error).iter().any(|error| error.contains(text));
        assert!(found, "no error says {text:?} in {self:?}");
        self
    }

    /// Asserts success, with exactly these changes in any order.
    #[track_caller]
    pub fn changed<const N: usize>(&self, mut expected: [&str; N]) -> &Self {
        let mut changes = self.succeeded().changes();
        changes.sort();
        expected.sort_unstable();
        assert_eq!(changes, expected, "{self:?}");
        self
    }

    /// Asserts success, with exactly these changes in this order.
    #[track_caller]
    pub fn changed_in_order<const N: usize>(&self, expected: [&str; N]) -> &Self {
        assert_eq!(self.succeeded().changes(), expected, "{self:?}");
        self
    }

    #[track_caller]
    pub fn unchanged(&self) -> &Self {
        self.changed([])
    }

    /// Asserts that one change had finished before the other began.
    #[track_caller]
    pub fn ordered(&self, earlier: &str, later: &str) -> &Self {
        let ended = self.steps.iter().rposition(|step| label(step) == earlier);
        let began = self.steps.iter().position(|step| label(step) == later);
        let ordered = ended.zip(began).is_some_and(|(ended, began)| ended < began);
        assert!(ordered, "`{earlier}` did not precede `{later}` in {self:?}");
        self
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for event in &self.events {
            match &event.kind {
                Some(event::Kind::PassBegan(began)) => write!(f, "\n{:?} pass", began.kind())?,
                Some(event::Kind::Step(step)) => {
                    let paths: Vec<_> = step.changes.iter().map(|change| &change.path).collect();
                    let (status, reason) = (step.status(), &step.reason);
                    write!(f, "\n  {}: {status:?} {reason:?} {paths:?}", label(step))?;
                }
                Some(event::Kind::Diagnostic(diagnostic)) => {
                    write!(f, "\n  {:?}: {}", diagnostic.severity(), text(diagnostic))?;
                }
                Some(event::Kind::Summary(summary)) => write!(f, "\n{:?}", summary.outcome())?,
                Some(event::Kind::Previewed(_)) | None => {}
            }
        }
        Ok(())
    }
}

fn label(step: &Step) -> String {
    let action = step.action().as_str_name().trim_start_matches("ACTION_").to_lowercase();
    format!("{action} {}", step.urn.splitn(4, "::").last().unwrap_or_default())
}

fn text(diagnostic: &Diagnostic) -> String {
    let source = diagnostic.source.iter().map(|source| format!("{}:{}", source.file, source.line));
    let lines = [diagnostic.message.clone()].into_iter().chain(source);
    lines.chain(diagnostic.hints.iter().cloned()).collect::<Vec<_>>().join("\n    ")
}
