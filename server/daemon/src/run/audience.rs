//! Everyone who hears of a run: its client, its watchers and the history. None hears a secret.

use std::sync::Arc;

use resmon_engine::{Diagnostic, Event, PassId, Severity, Summary};
use resmon_model::{Properties, Redactor, State};
use resmon_proto::v1;
use resmon_provider::{LogLevel, LogLine};
use resmon_store::RunRecord;

use super::RunHandle;
use super::secrets::Finder;
use crate::history::{Recorder, now_ms};
use crate::wire::events;

pub struct Audience {
    pub run: Arc<RunHandle>,
    pub redactor: Redactor,
    history: Recorder,
}

impl Audience {
    pub fn new(run: Arc<RunHandle>, config: &Properties, state: &State) -> Self {
        let mut redactor = Redactor::default();
        let mut finder = Finder(&mut redactor);
        finder.properties(config);
        state.records().for_each(|record| finder.change(&record));
        Self { history: Recorder::new(run.info()), run, redactor }
    }

    pub fn announce(&self) {
        let opened = v1::Opened { run_id: self.run.id.clone() };
        self.run.opener.tell(v1::server_message::Kind::Opened(opened));
    }

    pub fn publish(&mut self, pass: Option<PassId>, event: &Event) {
        let kind = Some(events::event(event, &mut self.redactor));
        let event = v1::Event { time_ms: now_ms(), pass: pass.map_or(0, |pass| pass.0), kind };
        self.history.note(&event);
        self.run.broadcast(event);
    }

    /// A provider never waits for a slow client: what it merely prints is dropped instead.
    pub fn relay(&mut self, line: LogLine) {
        let severity = match line.level {
            LogLevel::Info if self.run.opener.is_backed_up() => return,
            LogLevel::Info => Severity::Info,
            LogLevel::Warning => Severity::Warning,
        };
        let diagnostic = Diagnostic { urn: line.urn, ..Diagnostic::new(severity, line.text) };
        self.publish(None, &Event::Diagnostic(diagnostic));
    }

    /// Completes the history, and gives the last event to send once the lock is released.
    pub fn conclude(&mut self, summary: &Summary) -> v1::Event {
        Finder(&mut self.redactor).properties(&summary.outputs);
        let summary = events::summary(summary, &mut self.redactor);
        self.history.end(v1::Summary { outputs: Default::default(), ..summary });
        v1::Event { time_ms: now_ms(), pass: 0, kind: Some(v1::event::Kind::Summary(summary)) }
    }

    pub fn record(&self) -> RunRecord {
        self.history.record()
    }
}
