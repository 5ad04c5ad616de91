//! A past run as one HTML page, with no script and nothing to fetch.

use std::collections::HashSet;

use resmon_proto::v1::event::Kind;
use resmon_proto::v1::{Event, RunInfo, Severity, StepStatus};

use super::timeline::{Operation, critical_path, operations};
use crate::display::json::word;
use crate::display::words::{self, Tense};
use crate::text::{self, between, duration};

const HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
"#;

pub fn page(run: &RunInfo, events: &[Event]) -> String {
    let name = run.stack.clone().unwrap_or_default();
    let title = html(&format!("{} of {}/{}", run.operation, name.project, name.stack));
    let span = (run.started_ms, events.last().map_or(0, |event| event.time_ms).max(run.ended_ms));
    let style = include_str!("report.css");
    let mut page =
        format!("{HEAD}<title>{title}</title>\n<style>\n{style}</style>\n<h1>{title}</h1>\n");
    page += &overview(run, span);
    page += &problems(events);
    let operations = operations(events);
    if operations.is_empty() {
        return page + "<p>" + why_no_operations(run) + "</p>\n";
    }
    let path = critical_path(&operations);
    let busy =
        path.iter().map(|&index| between(operations[index].start_ms, operations[index].end_ms));
    page += &format!(
        "<h2>Critical path</h2>\n<p class=\"note\">{}, each waiting for the one before, took {} of \
         the run's {}.</p>\n",
        text::counted(path.len(), "operation"),
        duration(busy.sum()),
        duration(between(span.0, span.1)),
    );
    page += &table(path.iter().map(|&index| row(&operations[index], span, true)), span);
    let path: HashSet<_> = path.into_iter().collect();
    let rows =
        operations.iter().enumerate().map(|(index, one)| row(one, span, path.contains(&index)));
    page + "<h2>Timeline</h2>\n" + &table(rows, span)
}

/// The history has no steps of a run that did not end, and an older resmon's has none of a large one.
fn why_no_operations(run: &RunInfo) -> &'static str {
    match run.summary.as_ref().map(|summary| summary.counts.unwrap_or_default()) {
        None => "The run has not ended, or its daemon died, so its steps are not in the history.",
        Some(it)
            if run.operation != "preview" && it.create + it.update + it.replace + it.delete > 0 =>
        {
            "The history holds none of the run's operations."
        }
        Some(_) => "The run called for no provider operation.",
    }
}

fn overview(run: &RunInfo, (start_ms, end_ms): (i64, i64)) -> String {
    let (mut outcome, mut counts) = ("unfinished".to_owned(), String::new());
    if let Some(summary) = &run.summary {
        outcome = word(summary.outcome().as_str_name(), "OUTCOME_");
        let tense = if run.operation == "preview" { Tense::Planned } else { Tense::Done };
        counts += ": ";
        words::counts(&summary.counts.unwrap_or_default(), tense).render(false, &mut counts);
    }
    let (took, started) = (duration(between(start_ms, end_ms)), text::timestamp(start_ms));
    format!(
        "<p><strong class=\"{outcome}\">{outcome}</strong> after {took}{counts}</p>\n\
         <p class=\"note\">Run {}, started {started}</p>\n",
        html(&run.id)
    )
}

fn problems(events: &[Event]) -> String {
    let lines = events.iter().flat_map(|event| match &event.kind {
        Some(Kind::Diagnostic(found)) if found.severity() != Severity::Info => {
            words::diagnostic(found, None)
        }
        _ => Vec::new(),
    });
    let shown = text::render(&lines.collect::<Vec<_>>(), false);
    let lines: Vec<_> = shown.lines().map(html).collect();
    if lines.is_empty() {
        String::new()
    } else {
        format!("<h2>Problems</h2>\n<pre>{}</pre>\n", lines.join("\n"))
    }
}

fn table(rows: impl Iterator<Item = String>, (start_ms, end_ms): (i64, i64)) -> String {
    format!(
        "<table>\n<tr><th>Step<th>Resource<th>Took<th>0s<span>{}</span>\n{}</table>\n",
        duration(between(start_ms, end_ms)),
        rows.collect::<String>()
    )
}

fn row(operation: &Operation, (start_ms, end_ms): (i64, i64), critical: bool) -> String {
    let Operation { step, status, .. } = operation;
    let whole = between(start_ms, end_ms).as_secs_f64().max(0.001);
    let took = between(operation.start_ms, operation.end_ms);
    let [left, width] = [between(start_ms, operation.start_ms), took]
        .map(|time| 100.0 * time.as_secs_f64() / whole);
    let (label, look) = match status {
        StepStatus::Done => {
            (words::verb(step.action()).done, word(step.action().as_str_name(), "ACTION_"))
        }
        StepStatus::Started => ("unfinished", "broken".into()),
        _ => ("failed", "broken".into()),
    };
    let (name, type_token) = words::name_and_type(&step.urn);
    format!(
        "<tr{}><td>{label}<td title=\"{}\">{} <small>{}</small><td>{}\
         <td><div class=\"bar {look}\" style=\"margin-left:{left:.2}%;width:{width:.2}%\"></div>\n",
        if critical { " class=\"critical\"" } else { "" },
        html(&step.urn),
        html(&name),
        html(&type_token),
        duration(took),
    )
}

/// For an element's text, or an attribute in double quotes.
fn html(text: &str) -> String {
    text::escape(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
