//! Events as JSON lines. The names here are a promise: docs/projects.md lists them.

use std::collections::BTreeMap;

use resmon_proto::v1::event::Kind;
use resmon_proto::v1::{Counts, Diagnostic, Event, PropertyChange, SourcePosition, Step};
use serde::Serialize;
use serde_json::json;

use super::Origin;
use super::value::Json;
use crate::terminal::Stream;
use crate::text::{inert_json, now_ms};

#[derive(Serialize)]
struct Record<'a> {
    #[serde(flatten)]
    body: Body<'a>,
    pass: u32,
    time_ms: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    stack: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
enum Body<'a> {
    Pass {
        kind: String,
        #[serde(flatten)]
        origin: Option<&'a Origin>,
    },
    Step {
        id: u64,
        urn: &'a str,
        action: String,
        status: String,
        reason: &'a str,
        early: bool,
        structural: bool,
        parent: Option<&'a str>,
        dependencies: &'a [String],
        source: Option<serde_json::Value>,
        changes: Vec<Change<'a>>,
    },
    Diagnostic {
        severity: String,
        code: Option<&'a str>,
        message: &'a str,
        urn: Option<&'a str>,
        source: Option<serde_json::Value>,
        hints: &'a [String],
    },
    Output {
        stream: &'static str,
        text: &'a str,
    },
    Previewed {
        counts: serde_json::Value,
    },
    Summary {
        outcome: String,
        counts: serde_json::Value,
        outputs: BTreeMap<&'a str, Json<'a>>,
    },
}

#[derive(Serialize)]
struct Change<'a> {
    path: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    before: Option<Json<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after: Option<Json<'a>>,
    forces_replacement: bool,
}

/// Empty for an event of a kind that this version does not know. `stack` is for a run among others.
pub fn event(event: &Event, origin: Option<&Origin>, stack: Option<&str>) -> String {
    let body = match &event.kind {
        None => return String::new(),
        Some(Kind::PassBegan(began)) => {
            Body::Pass { kind: word(began.kind().as_str_name(), "PASS_KIND_"), origin }
        }
        Some(Kind::Step(found)) => step(found),
        Some(Kind::Diagnostic(diagnostic)) => Body::Diagnostic {
            severity: word(diagnostic.severity().as_str_name(), "SEVERITY_"),
            code: present(&diagnostic.code),
            message: &diagnostic.message,
            urn: present(&diagnostic.urn),
            source: diagnostic.source.as_ref().map(source),
            hints: &diagnostic.hints,
        },
        Some(Kind::Previewed(planned)) => Body::Previewed { counts: counts(planned) },
        Some(Kind::Summary(summary)) => Body::Summary {
            outcome: word(summary.outcome().as_str_name(), "OUTCOME_"),
            counts: counts(&summary.counts.unwrap_or_default()),
            outputs: summary.outputs.iter().map(|(key, value)| (&**key, Json(value))).collect(),
        },
    };
    line(&Record { body, pass: event.pass, time_ms: event.time_ms, stack })
}

pub fn program_output(pass: u32, stream: Stream, text: &str, stack: Option<&str>) -> String {
    let stream = if stream == Stream::Out { "stdout" } else { "stderr" };
    line(&Record { body: Body::Output { stream, text }, pass, time_ms: now_ms(), stack })
}

/// A line that is about no one run. `fields` is an object.
pub fn own_event(name: &str, mut fields: serde_json::Value) -> String {
    (fields["event"], fields["pass"], fields["time_ms"]) = (name.into(), 0.into(), now_ms().into());
    line(&fields)
}

pub fn own_diagnostic(diagnostic: Diagnostic) -> String {
    event(
        &Event { time_ms: now_ms(), pass: 0, kind: Some(Kind::Diagnostic(diagnostic)) },
        None,
        None,
    )
}

fn line(record: &impl Serialize) -> String {
    serde_json::to_string(record).map(|json| inert_json(&json) + "\n").unwrap_or_default()
}

fn step(step: &Step) -> Body<'_> {
    Body::Step {
        id: step.id,
        urn: &step.urn,
        action: word(step.action().as_str_name(), "ACTION_"),
        status: word(step.status().as_str_name(), "STEP_STATUS_"),
        reason: &step.reason,
        early: step.early,
        structural: step.structural,
        parent: present(&step.parent),
        dependencies: &step.dependencies,
        source: step.source.as_ref().map(source),
        changes: step.changes.iter().map(change).collect(),
    }
}

fn change(change: &PropertyChange) -> Change<'_> {
    Change {
        path: &change.path,
        before: change.before.as_ref().map(Json),
        after: change.after.as_ref().map(Json),
        forces_replacement: change.forces_replacement,
    }
}

fn source(source: &SourcePosition) -> serde_json::Value {
    json!({"file": source.file, "line": source.line, "column": source.column})
}

fn present(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

pub fn counts(counts: &Counts) -> serde_json::Value {
    json!({
        "same": counts.same, "create": counts.create, "update": counts.update,
        "replace": counts.replace, "delete": counts.delete, "forget": counts.forget,
        "import": counts.imported, "refresh": counts.refresh, "move": counts.r#move,
        "failed": counts.failed, "skipped": counts.skipped,
    })
}

/// `ACTION_DELETE_REPLACED` as `delete-replaced`.
pub fn word(constant: &str, prefix: &str) -> String {
    constant.trim_start_matches(prefix).to_lowercase().replace('_', "-")
}
