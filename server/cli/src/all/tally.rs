//! How each stack's run has ended, and what is said of them all.

use std::collections::BTreeMap;
use std::path::PathBuf;

use resmon_model::StackName;
use resmon_proto::v1::{Counts, Mode, Severity};
use serde_json::json;
use serde_json::value::RawValue;

use crate::args::Globals;
use crate::display::words::{self, Tense};
use crate::display::{Format, json, markdown};
use crate::failure::{Exit, Failure, Result};
use crate::hints::path_text;
use crate::run::{Finished, Outlook, PlanFile, Question, Request};
use crate::terminal::{self, Stream};
use crate::text::{self, BOLD, DIM, Line, RED, counted};

pub struct Tally {
    format: Format,
    tense: Tense,
    way_on: &'static str,
    /// The folder that the command runs in.
    top: PathBuf,
    rows: BTreeMap<StackName, Row>,
}

pub struct Row {
    pub stack: StackName,
    pub folder: PathBuf,
    pub exit: Exit,
    pub is_skipped: bool,
    /// Its first error.
    pub reason: Option<String>,
    /// What was done, or in a preview what would be.
    pub counts: Counts,
    pub outlook: Outlook,
    pub plan: PlanFile,
    pub document: String,
}

impl Row {
    pub fn of_failure(stack: StackName, folder: PathBuf, failure: &Failure) -> Self {
        let (exit, reason) = (Exit::Failed, Some(failure.message.clone()));
        let (counts, outlook, plan, document) = Default::default();
        Self { stack, folder, exit, is_skipped: false, reason, counts, outlook, plan, document }
    }

    pub fn of(finished: Finished, request: &Request, globals: &Globals) -> Self {
        let Finished { context, ending, document, .. } = finished;
        let (stack, folder) = (context.stack, context.project.root);
        match ending {
            Ok(ending) => Self {
                exit: ending.exit(request),
                is_skipped: ending.error.as_ref().is_some_and(words::is_skip),
                reason: ending.error.map(|it| it.message),
                counts: ending.counts,
                outlook: ending.outlook,
                plan: ending.plan,
                stack,
                folder,
                document,
            },
            Err(mut failure) => {
                let hints = globals.hints.for_project(&folder);
                let row = Self { document, ..Self::of_failure(stack, folder, &failure) };
                failure.message = format!("{}: {}", row.stack, failure.message);
                hints.complete_failure(failure).show(Severity::Error);
                row
            }
        }
    }

    fn is_done(&self) -> bool {
        matches!(self.exit, Exit::Success | Exit::Drifted)
    }

    fn outcome(&self) -> &'static str {
        match self.exit {
            Exit::Success | Exit::Drifted => "succeeded",
            Exit::Declined => "declined",
            Exit::Cancelled => "cancelled",
            _ if self.is_skipped => "skipped",
            _ => "failed",
        }
    }

    fn result(&self, tense: Tense) -> String {
        let reason = self.reason.as_deref().and_then(gist);
        match reason {
            _ if self.is_done() && tense == Tense::Planned => plain(self.outlook.describe()),
            _ if self.is_done() => plain(words::counts(&self.counts, tense)),
            Some(reason) => plain(Line::plain(format!("{}: {reason}", self.outcome())).fit(160)),
            None => self.outcome().into(),
        }
    }
}

impl Tally {
    pub fn new(request: &Request, top: PathBuf) -> Self {
        let tense = match request.mode {
            _ if request.checks_drift() => Tense::Drifted,
            Mode::Preview => Tense::Planned,
            _ => Tense::Done,
        };
        let way_on = match request.plan {
            Some(_) => "That takes a new plan.",
            None => "With the cause mended, the same command finishes it.",
        };
        Self { format: request.format, tense, way_on, top, rows: BTreeMap::new() }
    }

    pub fn introduce(&self, stacks: usize, store: String) {
        let lines =
            [format!("Stacks: {stacks}, under {}", self.top.display()), format!("Store:  {store}")];
        self.say(&lines.map(|text| Line::new(DIM, text)));
    }

    pub fn add(&mut self, row: Row) {
        self.rows.insert(row.stack.clone(), row);
    }

    pub fn stacks(&self) -> impl Iterator<Item = &StackName> {
        self.rows.keys()
    }

    /// What the one approval is for.
    pub fn print_plans(&self, questions: &[Question]) {
        let ended = self.rows.values().map(|it| [it.stack.to_string(), it.result(Tense::Planned)]);
        let plan = |it: &Question| plain(it.outlook.describe());
        let mut rows = Vec::from_iter(
            ended.chain(questions.iter().map(|it| [it.stack.to_string(), plan(it)])),
        );
        rows.sort();
        let mut lines = vec![Line::default()];
        lines.extend(text::table(["STACK", "PLAN"], &rows));
        let losses: u64 =
            questions.iter().map(|it| it.outlook.counts.delete + it.outlook.counts.replace).sum();
        let certain = (losses > 0)
            .then(|| format!("In all, this destroys {}.", counted(losses as usize, "object")));
        let open = questions.iter().filter(|it| it.outlook.may_delete);
        let open =
            open.map(|it| format!("It may also destroy objects of {}: see its preview.", it.stack));
        let warnings =
            Vec::from_iter(certain.into_iter().chain(open).map(|it| Line::new(RED.bold(), it)));
        lines.extend((!warnings.is_empty()).then(Line::default).into_iter().chain(warnings));
        lines.push(Line::default());
        self.say(&lines);
    }

    pub fn print(&self) -> Result<()> {
        match self.format {
            Format::Text => {}
            Format::Json => return self.print_json(),
            Format::Markdown => self.print_markdown()?,
            Format::PlanJson => self.print_plan_json()?,
        }
        let mut lines = vec![Line::default()];
        lines.extend(self.table());
        let left = Vec::from_iter(
            self.rows.values().filter(|it| !it.is_done()).map(|it| it.stack.to_string()),
        );
        if !left.is_empty() && self.tense == Tense::Done && self.exit() != Exit::Declined {
            let text = format!("Left to do: {}. {}", left.join(", "), self.way_on);
            lines.extend([Line::default(), Line::new(BOLD, text)]);
        }
        self.say(&lines);
        Ok(())
    }

    pub fn exit(&self) -> Exit {
        let worst_first = [Exit::Cancelled, Exit::Failed, Exit::Declined, Exit::Drifted];
        let occurs = |exit: &Exit| self.rows.values().any(|it| it.exit == *exit);
        worst_first.into_iter().find(occurs).unwrap_or(Exit::Success)
    }

    pub fn into_plans(self) -> impl Iterator<Item = (StackName, PlanFile)> {
        self.rows.into_values().map(|row| (row.stack, row.plan))
    }

    fn table(&self) -> Vec<Line> {
        let row = |it: &Row| [it.stack.to_string(), self.folder_of(it), it.result(self.tense)];
        text::table(["STACK", "FOLDER", "RESULT"], &Vec::from_iter(self.rows.values().map(row)))
    }

    fn folder_of(&self, row: &Row) -> String {
        let within = path_text(row.folder.strip_prefix(&self.top).unwrap_or(&row.folder));
        if within.is_empty() { ".".into() } else { within }
    }

    fn print_json(&self) -> Result<()> {
        let record = |it: &Row| {
            json!({
                "stack": it.stack.to_string(), "folder": self.folder_of(it), "outcome": it.outcome(),
                "reason": it.reason, "counts": json::counts(&it.counts),
            })
        };
        let stacks = Vec::from_iter(self.rows.values().map(record));
        terminal::print_bytes(json::own_event("stacks", json!({"stacks": stacks})).as_bytes())
    }

    fn print_markdown(&self) -> Result<()> {
        let what = if self.tense == Tense::Drifted { "Drift in" } else { "Preview of" };
        let title = format!("{what} {}", counted(self.rows.len(), "stack"));
        let has_news = |it: &&Row| !it.is_skipped && !it.document.is_empty();
        let parts = self.rows.values().filter(has_news).map(|it| it.document.as_str());
        terminal::print_bytes(markdown::of_several(&title, &self.table(), parts).as_bytes())
    }

    /// Nothing unless it is whole, since a part of a plan would pass any policy.
    fn print_plan_json(&self) -> Result<()> {
        if self.exit() != Exit::Success {
            return Ok(());
        }
        let plan = |it: &Row| {
            Ok((it.stack.to_string(), serde_json::from_str::<Box<RawValue>>(&it.document)?))
        };
        let stacks = self.rows.values().map(plan).collect::<serde_json::Result<BTreeMap<_, _>>>();
        let json = stacks.and_then(|it| serde_json::to_string(&BTreeMap::from([("stacks", it)])));
        terminal::print_bytes((json.map_err(Failure::failed)? + "\n").as_bytes())
    }

    fn say(&self, lines: &[Line]) {
        match self.format {
            Format::Text => Stream::Out.say(lines),
            Format::Json => {}
            Format::Markdown | Format::PlanJson => Stream::Err.say(lines),
        }
    }
}

fn plain(line: Line) -> String {
    text::render(&[line], false).trim_end().into()
}

/// One line of an error. A Python traceback has its cause at the end.
fn gist(error: &str) -> Option<&str> {
    if error.starts_with("Traceback") { error.lines().last() } else { error.lines().next() }
}
