//! Gives a run's events to its client, its watchers and the history. Only the client can get a
//! secret, by asking for it.

use std::sync::Arc;

use resmon_engine::{Diagnostic, Event, PassId, RunOptions, Severity, Step, Summary};
use resmon_model::{Redactor, State};
use resmon_proto::v1::event::Kind;
use resmon_provider::{LogLevel, LogLine};
use resmon_store::RunRecord;

use super::RunHandle;
use super::secrets::{Finder, redactor_of};
use crate::fakes;
use crate::report::history::{self, Recorder, now_ms};
use crate::report::{self, Secrets, events, objects};

pub struct Publisher {
    pub run: Arc<RunHandle>,
    pub redactor: Redactor,
    history: Recorder,
    reports_objects: bool,
    reports_records: bool,
    reports_secrets: bool,
    is_faked: bool,
}

impl Publisher {
    pub fn new(run: Arc<RunHandle>, options: &RunOptions, state: &State, is_faked: bool) -> Self {
        let mut redactor = redactor_of(state);
        Finder(&mut redactor).properties(&options.config);
        let mut info = run.info();
        if options.record_config && !run.is_preview() {
            info.config = history::config(&options.config, &mut redactor);
        }
        Self {
            history: Recorder::new(info),
            reports_objects: options.report_objects,
            reports_records: options.report_records,
            run,
            redactor,
            reports_secrets: options.report_secrets,
            is_faked,
        }
    }

    pub fn publish(&mut self, pass: Option<PassId>, event: &Event) {
        let hinted = if self.is_faked { fakes::with_hint(event) } else { None };
        let kind = Some(events::event(hinted.as_ref().unwrap_or(event), &mut self.redactor));
        let public = report::Event { time_ms: now_ms(), pass: pass.map_or(0, |pass| pass.0), kind };
        self.history.note(&public);
        let Event::Step(step @ Step { objects: Some(objects), .. }) = event else {
            return self.run.broadcast(public);
        };
        let mut private = public.clone();
        if let Some(Kind::Step(wire)) = &mut private.kind {
            let secrets = match self.reports_secrets {
                true => Secrets::Shown,
                false => Secrets::Masked(&mut self.redactor),
            };
            if self.reports_objects {
                objects::add(wire, step, objects, secrets);
            }
            if self.reports_records {
                objects::add_records(wire, step, objects, &mut self.redactor);
            }
        }
        self.run.confide(&public, private);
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
