//! What `resmon dev` says around each run.

use std::collections::BTreeMap;
use std::path::PathBuf;

use resmon_proto::v1::{Outcome, Severity, Value};
use serde_json::json;

use crate::args::Globals;
use crate::display::{Detail, Format, diff, json};
use crate::failure::Failure;
use crate::hints::{Hints, path_text};
use crate::run::Ending;
use crate::terminal::{self, Stream};
use crate::text::{BOLD, DIM, Line, YELLOW, now_ms, timestamp};

const FILES_NAMED: usize = 3;

pub struct Screen {
    root: PathBuf,
    is_json: bool,
    clears: bool,
    hints: Hints,
    last_change: Option<String>,
    /// As the last good run left them.
    outputs: BTreeMap<String, Value>,
}

impl Screen {
    pub fn new(root: PathBuf, format: Format, globals: &Globals) -> Self {
        let is_json = format == Format::Json;
        let clears = !is_json && !globals.non_interactive && Stream::Out.is_capable();
        Self {
            root,
            is_json,
            clears,
            hints: globals.hints.clone(),
            last_change: None,
            outputs: BTreeMap::new(),
        }
    }

    pub fn begin(&mut self, edits: &[PathBuf]) {
        if self.clears {
            // Home, and erase the screen. What has scrolled off stays.
            _ = Stream::Out.write(b"\x1b[H\x1b[2J");
        }
        if edits.is_empty() {
            return;
        }
        let names = self.names(edits);
        let more = names.len().saturating_sub(FILES_NAMED);
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        let shown = names[..names.len().min(FILES_NAMED)].join(", ");
        let change = format!("{shown}{more}, at {}", timestamp(now_ms()));
        self.say(
            "change",
            json!({"files": names}),
            [Line::default(), Line::new(BOLD, format!("Changed: {change}"))],
        );
        self.last_change = Some(change);
    }

    pub fn end(&mut self, ending: Result<Ending, Failure>) {
        let mut lines = Vec::new();
        let succeeded = ending.as_ref().is_ok_and(|it| it.outcome == Outcome::Succeeded);
        match ending {
            Ok(ending) if succeeded => self.outputs = ending.outputs,
            Ok(_) => {}
            Err(failure) if self.is_json => {
                let error = self.hints.complete_failure(failure).into_diagnostic(Severity::Error);
                _ = terminal::print_bytes(json::own_diagnostic(error).as_bytes());
            }
            Err(failure) => self.hints.complete_failure(failure).show(Severity::Error),
        }
        if !succeeded && !self.outputs.is_empty() {
            lines.extend([Line::default(), Line::new(BOLD, "Outputs of the last good run:")]);
            lines.extend(diff::outputs(&self.outputs, Detail::Brief));
        }
        let last =
            self.last_change.as_ref().map(|it| format!(" Last change: {it}.")).unwrap_or_default();
        lines.extend([
            Line::default(),
            Line::new(DIM, format!("Watching for changes. Ctrl-C stops.{last}")),
        ]);
        self.say("waiting", json!({"succeeded": succeeded}), lines);
    }

    pub fn ignoring(&self, files: &[PathBuf]) {
        let names = self.names(files);
        let text =
            format!("Taken for the run's own, since each run changes it: {}", names.join(", "));
        self.say("ignoring", json!({"files": names}), [Line::new(YELLOW, text)]);
    }

    fn names(&self, files: &[PathBuf]) -> Vec<String> {
        files.iter().map(|it| path_text(it.strip_prefix(&self.root).unwrap_or(it))).collect()
    }

    fn say(&self, event: &str, fields: serde_json::Value, lines: impl IntoIterator<Item = Line>) {
        match self.is_json {
            true => _ = terminal::print_bytes(json::own_event(event, fields).as_bytes()),
            false => Stream::Out.say(&Vec::from_iter(lines)),
        }
    }
}
