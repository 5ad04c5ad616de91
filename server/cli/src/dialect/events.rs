//! From a run's events to Pulumi's engine events, and to the JSON of its preview.

use std::collections::{BTreeMap, HashMap};

use resmon_proto::v1::event::Kind;
use resmon_proto::v1::open::Operation;
use resmon_proto::v1::{
    Action, Diagnostic, Mode, Outcome, PassKind, Severity, Step, StepStatus, Summary,
};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::error::Result;
use super::event_log::EventLog;
use super::steps::{self, Op};
use crate::config::Secrets;
use crate::context::Context;
use crate::display::{Heard, words};
use crate::run::Request;
use crate::terminal::Stream;
use crate::text::now_ms;

pub struct Translator {
    log: EventLog,
    mode: Mode,
    is_refresh: bool,
    wants_steps: bool,
    /// Whether the digest has the two halves of a replacement.
    lists_halves: bool,
    started_ms: i64,
    is_previewing: bool,
    /// A preview's steps, which wait for its end since it may start over.
    planned: Vec<Step>,
    /// The first reports of the operations that are under way, which have their changes.
    running: HashMap<u64, Step>,
    /// The step of the stack's root, which ends with the stack's outputs.
    root: Option<Step>,
    account: Account,
}

/// What is left to say once the run is over.
pub struct Account {
    /// What `preview --json` prints.
    pub digest: Value,
    pub program_failed: bool,
    pub had_unexpected_changes: bool,
    /// An error if the log lacks events.
    pub logged: crate::failure::Result<()>,
}

impl Translator {
    pub fn new(
        context: &Context,
        request: &Request,
        mut log: EventLog,
        lists_halves: bool,
    ) -> Result<Self> {
        let settings =
            context.config(request.args.config_file.as_deref())?.settings(Secrets::Masked)?;
        let config: BTreeMap<_, _> = settings.0.iter().map(|(key, it)| (key, it.shown())).collect();
        log.write("preludeEvent", json!({"config": config}));
        let digest = json!({"config": config, "steps": [], "diagnostics": []});
        Ok(Self {
            wants_steps: log.is_read() || request.args.view.json,
            log,
            lists_halves,
            mode: request.mode,
            is_refresh: matches!(request.operation, Operation::Refresh(_)),
            started_ms: now_ms(),
            is_previewing: false,
            planned: Vec::new(),
            running: HashMap::new(),
            root: None,
            account: Account {
                digest,
                program_failed: false,
                had_unexpected_changes: false,
                logged: Ok(()),
            },
        })
    }

    /// Goes on until the run has let go of its tap.
    pub async fn translate(mut self, mut heard: mpsc::UnboundedReceiver<Heard>) -> Account {
        while let Some(heard) = heard.recv().await {
            match heard {
                Heard::Event(event) => event.kind.into_iter().for_each(|kind| self.hear(kind)),
                Heard::Output(Stream::Out, text) => self.diagnose("info", "", &text),
                Heard::Output(Stream::Err, text) => self.diagnose("info#err", "", &text),
            }
        }
        self.log.write("cancelEvent", json!({}));
        Account { logged: self.log.close().await, ..self.account }
    }

    fn hear(&mut self, kind: Kind) {
        match kind {
            Kind::PassBegan(began) if began.kind() != PassKind::Survey => {
                self.is_previewing = began.kind() == PassKind::Preview;
                self.planned.clear();
            }
            Kind::Step(step) if self.wants_steps && self.is_previewing => self.planned.push(step),
            Kind::Step(step) if self.wants_steps => self.step(step),
            Kind::Diagnostic(diagnostic) => self.diagnostic(diagnostic),
            // resmon may look first although the script has asked for no preview.
            Kind::Previewed(_) if self.mode != Mode::Apply => self.end_pass(),
            Kind::Summary(summary) => self.summary(&summary),
            _ => {}
        }
    }

    fn end_pass(&mut self) {
        for step in std::mem::take(&mut self.planned) {
            self.step(step);
        }
        if let Some(root) = self.root.take() {
            self.end(&root);
        }
    }

    fn step(&mut self, mut step: Step) {
        if words::is_root(&step) && !words::deletes(&step) {
            return self.root_step(step);
        }
        match (step.status(), self.running.remove(&step.id)) {
            (StepStatus::Skipped, None) => {}
            (StepStatus::Started, _) => {
                self.begin(&step);
                self.running.insert(step.id, step);
            }
            (_, Some(first)) => {
                step.changes = first.changes;
                self.end(&step);
            }
            (_, None) => {
                self.begin(&step);
                self.end(&step);
            }
        }
    }

    fn root_step(&mut self, step: Step) {
        match (&mut self.root, step.particulars.is_some()) {
            (Some(root), true) => root.particulars = step.particulars,
            (None, false) => {
                self.begin(&step);
                self.root = Some(step);
            }
            _ => {}
        }
    }

    fn begin(&mut self, step: &Step) {
        for op in steps::ops(step) {
            let op =
                if self.is_refresh || step.action() == Action::Refresh { Op::REFRESH } else { *op };
            let metadata = steps::metadata(step, op);
            let is_listed =
                (op.is_logical || self.lists_halves) && (op.name != "same" || words::is_root(step));
            if self.mode == Mode::Preview && is_listed {
                self.add_to_digest("steps", steps::for_digest(&metadata));
            }
            self.log.write(
                "resourcePreEvent",
                json!({"metadata": metadata, "planning": self.is_previewing}),
            );
        }
    }

    fn end(&mut self, step: &Step) {
        for op in steps::ops(step) {
            let metadata = steps::metadata(step, *op);
            if matches!(step.status(), StepStatus::Failed | StepStatus::Skipped) {
                return self.log.write(
                    "resOpFailedEvent",
                    json!({"metadata": metadata, "status": 0, "steps": 0}),
                );
            }
            self.log.write(
                "resOutputsEvent",
                json!({"metadata": metadata, "planning": self.is_previewing}),
            );
        }
    }

    fn diagnostic(&mut self, diagnostic: Diagnostic) {
        self.account.program_failed |= diagnostic.code == "program-failed";
        self.account.had_unexpected_changes |= diagnostic.code == "unexpected-changes";
        let severity = match diagnostic.severity() {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Info | Severity::Unspecified => "info",
        };
        let text = [vec![diagnostic.message], diagnostic.hints].concat().join("\n");
        self.diagnose(severity, &diagnostic.urn, &text);
    }

    fn diagnose(&mut self, severity: &str, urn: &str, text: &str) {
        let mut body = json!({"message": format!("{text}\n"), "severity": severity});
        if !severity.starts_with("info") {
            body["prefix"] = format!("{severity}: ").into();
        }
        if !urn.is_empty() {
            body["urn"] = urn.into();
        }
        if self.mode == Mode::Preview && self.wants_steps {
            self.add_to_digest("diagnostics", body.clone());
        }
        body["color"] = "never".into();
        self.log.write("diagnosticEvent", body);
    }

    fn summary(&mut self, summary: &Summary) {
        self.end_pass();
        let (changes, took_ms) = (changes(summary, self.is_refresh), now_ms() - self.started_ms);
        self.account.digest["changeSummary"] = json!(changes);
        self.account.digest["duration"] = (took_ms * 1_000_000).into();
        let body = json!({
            "maybeCorrupt": false,
            "result": if summary.outcome() == Outcome::Succeeded { "succeeded" } else { "failed" },
            "durationSeconds": took_ms / 1000,
            "resourceChanges": changes,
            "PolicyPacks": {},
            "isPreview": self.mode == Mode::Preview,
        });
        self.log.write("summaryEvent", body);
    }

    fn add_to_digest(&mut self, list: &str, item: Value) {
        if let Some(items) = self.account.digest[list].as_array_mut() {
            items.push(item);
        }
    }
}

/// Pulumi counts components and explicit providers too, and what a read finds only in a refresh.
pub fn changes(summary: &Summary, is_refresh: bool) -> BTreeMap<&'static str, u64> {
    let (objects, others) =
        (summary.counts.unwrap_or_default(), summary.structural.unwrap_or_default());
    let (drifted, gone) = match is_refresh {
        true => (objects.refresh.saturating_sub(summary.gone), summary.gone),
        false => (0, 0),
    };
    let counts = [
        ("same", objects.same + objects.r#move + others.same + others.r#move),
        ("create", objects.create + others.create),
        ("update", objects.update + others.update + drifted),
        ("replace", objects.replace + others.replace),
        ("delete", objects.delete + objects.forget + others.delete + gone),
        ("import", objects.imported),
    ];
    counts.into_iter().filter(|(_, count)| *count > 0).collect()
}
