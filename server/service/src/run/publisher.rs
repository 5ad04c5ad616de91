//! Gives a run's events to its client, its watchers and the history. None of them gets a secret.

use std::sync::Arc;

use resmon_engine::{Diagnostic, Event, PassId, Severity, Summary};
use resmon_model::{Properties, Redactor, State};
use resmon_provider::{LogLevel, LogLine};
use resmon_store::RunRecord;

use super::RunHandle;
use super::secrets::Finder;
use crate::report::history::{Recorder, now_ms};
use crate::report::{self, events};

pub struct Publisher {
    pub run: Arc<RunHandle>,
    pub redactor: Redactor,
    history: Recorder,
}

impl Publisher {
    pub fn new(run: Arc<RunHandle>, config: &Properties, state: &State) -> Self {
        let mut redactor = Redactor::default();
        let mut finder = Finder(&mut redactor);
        finder.properties(config);
        state.records().for_each(|record| finder.change(&record));
        Self { history: Recorder::new(run.info()), run, redactor }
    }

    pub fn publish(&mut self, pass: Option<PassId>, event: &Event) {
        let kind = Some(events::event(event, &mut self.redactor));
        let event = report::Event { time_ms: now_ms(), pass: pass.map_or(0, |pass| pass.0), kind };
        self.history.note(&event);
        self.run.broadcast(event);
    }

    /// A provider never waits for a slow client: what it merely prints is dropped instead.
    pub fn relay(&mut self, line: LogLine) {
        let severity = match line.level {
            LogLevel::Info if self.run.is_backed_up() => return,
            LogLevel::Info => Severity::Info,
            LogLevel::Warning => Severity::Warning,
        };
        let diagnostic = Diagnostic { urn: line.urn, ..Diagnostic::new(severity, line.text) };
        self.publish(None, &Event::Diagnostic(diagnostic));
    }

    /// Completes the history, and gives the last event to send once the lock is released.
    pub fn conclude(&mut self, summary: &Summary) -> report::Event {
        Finder(&mut self.redactor).properties(&summary.outputs);
        self.history.end(events::summary(summary, &mut self.redactor))
    }

    pub fn record(&self) -> RunRecord {
        self.history.record()
    }
}
