//! `pulumi stack history`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use resmon_proto::v1::{ConfigValue, Outcome, RunInfo};
use serde_json::{Value, json};

use super::args::Paging;
use super::error::Result;
use super::{events, stacks};
use crate::args::Globals;
use crate::commands::history;
use crate::daemon::Daemon;
use crate::terminal;

pub async fn show(globals: &Globals, Paging { page_size, page, json, .. }: Paging) -> Result<()> {
    let context = stacks::existing(globals, None).await?;
    let size = if page_size == 0 { usize::MAX } else { page_size };
    let skipped = page.saturating_sub(1).saturating_mul(page_size);
    let fetch = async |daemon: &Daemon| {
        // Previews and most edits are in resmon's history, and not in Pulumi's.
        let mut limit = u32::try_from(skipped.saturating_add(size)).unwrap_or(u32::MAX);
        loop {
            let runs = history::fetch(&context, daemon, limit).await?;
            let is_all = runs.len() < limit as usize;
            let updates = runs.into_iter().filter(|run| kind(run).is_some());
            let page = Vec::from_iter(updates.skip(skipped).take(size));
            if is_all || page.len() == size {
                return Ok(page);
            }
            limit = limit.saturating_mul(8);
        }
    };
    let runs = Daemon::with(globals, fetch).await?;
    Ok(match json {
        true => terminal::print_json(&Vec::from_iter(runs.iter().map(record))),
        false => history::print(&runs, false),
    }?)
}

pub fn time(milliseconds: i64) -> String {
    format!("{:.3}", Timestamp::from_millisecond(milliseconds).unwrap_or_default())
}

fn kind(run: &RunInfo) -> Option<&'static str> {
    match run.operation.as_str() {
        "up" => Some("update"),
        "refresh" => Some("refresh"),
        "destroy" => Some("destroy"),
        "import" | "adopt" => Some("resource-import"),
        "stack rename" => Some("rename"),
        _ => None,
    }
}

fn record(run: &RunInfo) -> Value {
    let by = run.attribution.clone().unwrap_or_default();
    let mut environment = by.labels;
    if !by.commit.is_empty() {
        environment
            .extend([("git.head".into(), by.commit), ("git.dirty".into(), by.dirty.to_string())]);
    }
    let config: BTreeMap<_, _> =
        run.config.iter().map(|(key, value)| (key, setting(value))).collect();
    let mut record = json!({
        "version": 0,
        "kind": kind(run),
        "startTime": time(run.started_ms),
        "message": by.message,
        "environment": environment,
        "config": config,
        "result": "in-progress",
    });
    if let Some(summary) = &run.summary {
        record["result"] =
            if summary.outcome() == Outcome::Succeeded { "succeeded" } else { "failed" }.into();
        record["endTime"] = time(run.ended_ms).into();
        record["resourceChanges"] = json!(events::changes(summary, run.operation == "refresh"));
    }
    record
}

fn setting(ConfigValue { text, secret }: &ConfigValue) -> Value {
    match serde_json::from_str(text) {
        _ if *secret => json!({"secret": true}),
        Ok(object @ (Value::Object(_) | Value::Array(_))) => {
            json!({"value": text, "objectValue": object, "secret": false})
        }
        _ => json!({"value": text, "secret": false}),
    }
}
