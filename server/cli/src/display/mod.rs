//! Shows a run: as text for people, as JSON lines, as Markdown, or as Terraform's plan.

pub mod diff;
mod excerpt;
pub mod json;
pub mod markdown;
mod member;
mod narrator;
mod plan;
mod plan_json;
mod progress;
mod screen;
pub mod terraform;
#[cfg(test)]
mod tests;
pub mod value;
mod waits;
pub mod words;

use std::path::Path;
use std::time::{Duration, Instant};

use resmon_model::{Redactor, StackName};
use resmon_proto::v1::event::Kind;
use resmon_proto::v1::{Event, Severity};
use serde::Serialize;
use tokio::sync::mpsc;

use self::markdown::Comment;
use self::member::Member;
use self::narrator::Narrator;
use self::plan_json::PlanJson;
use self::screen::Screen;
use crate::args::{Globals, View};
use crate::failure::{Failure, Result};
use crate::hints::Hints;
use crate::terminal::{self, Stream};
use crate::text::{DIM, Line, YELLOW, now_ms};

/// How often [`Display::tick`] should be called.
pub const TICK: Duration = Duration::from_millis(100);
const HEARTBEAT: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For people
    #[default]
    Text,
    /// One JSON object for each event
    Json,
    /// For a comment on a pull request
    Markdown,
    /// As `tofu show -json` has a plan, for policy tools
    PlanJson,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    /// Shortens what is new or removed whole. A change is never shortened.
    #[default]
    Brief,
    Full,
}

/// What a run works from, and on.
#[derive(Debug, Serialize)]
pub struct Origin {
    pub project_file: Option<String>,
    pub store: String,
}

/// Another listener to a run, who has a say in where its text goes.
#[derive(Clone)]
pub struct Tap {
    pub sender: mpsc::UnboundedSender<Heard>,
    /// The stream for all text, errors too. `None` for no text.
    pub text: Option<Stream>,
}

pub enum Heard {
    Event(Box<Event>),
    /// A line that the program has printed.
    Output(Stream, String),
}

pub struct Display {
    tap: Option<Tap>,
    view: View,
    format: Format,
    detail: Detail,
    stack: String,
    hints: Hints,
    origin: Option<Origin>,
    /// Warnings from before the run, which wait until it has opened.
    early: Vec<Failure>,
    narrator: Narrator,
    comment: Comment,
    plan_json: PlanJson,
    json: String,
    /// Why some of the JSON is missing, which is no reason to abandon a run half-way.
    unwritten: Option<Failure>,
    screen: Screen,
    /// `None` if the run has the output to itself.
    member: Option<Member>,
    is_open: bool,
    /// Whether to redraw a panel, rather than write a heartbeat.
    live: bool,
    paused: bool,
    last_line: Instant,
}

impl Display {
    pub fn new(stack: &StackName, format: Format, detail: Detail, globals: &Globals) -> Self {
        Self {
            tap: None,
            view: View::default(),
            format,
            detail,
            stack: stack.to_string(),
            hints: globals.hints.clone(),
            origin: None,
            early: Vec::new(),
            narrator: Narrator::new(stack.to_string(), detail),
            comment: Comment::default(),
            plan_json: PlanJson::default(),
            json: String::new(),
            unwritten: None,
            screen: Screen::default(),
            member: None,
            is_open: false,
            live: format == Format::Text && !globals.non_interactive && Stream::Out.is_capable(),
            paused: false,
            last_line: Instant::now(),
        }
    }

    /// Takes note of what the user wants shown or left out.
    pub fn follow(&mut self, view: &View) {
        (self.view, self.narrator.shows_sames) = (view.clone(), view.show_sames);
        self.live &= !view.suppress_progress;
    }

    pub fn tap(&mut self, tap: Tap) {
        self.live &= tap.text.is_some();
        self.tap = Some(tap);
    }

    /// Lets errors quote the program in `folder`.
    pub fn quote_from(&mut self, folder: &Path, redactor: Redactor) {
        self.narrator.sources = folder.canonicalize().ok();
        self.narrator.redactor = redactor;
    }

    pub fn expect_apply(&mut self) {
        self.narrator.will_apply = true;
    }

    pub fn expect_drift(&mut self) {
        self.narrator.expect_drift();
        self.comment.is_drift = true;
    }

    /// Shares the output with other stacks' runs, whose names are at most `width` long.
    pub fn join_others(&mut self, width: usize) {
        (self.member, self.live) = (Some(Member::new(&self.stack, width)), false);
    }

    pub fn is_open(&self) -> bool {
        self.is_open
    }

    /// For a run that has not come to be opened.
    pub fn fail(&mut self, failure: Failure) {
        self.member.iter_mut().for_each(Member::end_preview);
        let kind = Some(Kind::Diagnostic(failure.into_diagnostic(Severity::Error)));
        self.event(Event { time_ms: now_ms(), pass: 0, kind });
    }

    /// Notes that targets or excludes leave resources out.
    pub fn expect_part(&mut self) {
        self.plan_json.is_part = true;
    }

    /// Gives what [`Display::open`] is to say.
    pub fn introduce(&mut self, origin: Origin, warnings: Vec<Failure>) {
        (self.origin, self.early) = (Some(origin), warnings);
    }

    pub fn open(&mut self) {
        self.is_open = true;
        if let Some(Origin { project_file, store }) = &self.origin
            && self.format != Format::Json
            && self.member.is_none()
        {
            let file = project_file.as_deref().unwrap_or("named after the folder, with no file");
            let lines = [format!("Project: {file}"), format!("Store:   {store}")];
            let stream = if self.format == Format::Text { Stream::Out } else { Stream::Err };
            self.narrator.say(stream, lines.map(|text| Line::new(DIM, text)));
        }
        let warnings = std::mem::take(&mut self.early);
        self.warn(warnings);
    }

    /// Shows this command's own warnings as it does the daemon's.
    pub fn warn(&mut self, warnings: Vec<Failure>) {
        for warning in warnings {
            let kind = Some(Kind::Diagnostic(warning.into_diagnostic(Severity::Warning)));
            self.event(Event { time_ms: now_ms(), pass: 0, kind });
        }
    }

    pub fn event(&mut self, mut event: Event) {
        self.paused = false;
        terraform::hide_types(&mut event);
        if let Some(Kind::Diagnostic(diagnostic)) = &mut event.kind {
            self.hints.complete_all(&mut diagnostic.message, &mut diagnostic.hints);
        }
        if let Some(tap) = &self.tap {
            _ = tap.sender.send(Heard::Event(Box::new(event.clone())));
        }
        if self.view.suppress_outputs {
            without_outputs(&mut event);
        }
        match self.format {
            Format::Json => {
                return self.json += &json::event(&event, self.origin.as_ref(), self.label());
            }
            Format::Markdown => self.comment.event(&event, self.detail),
            Format::PlanJson => self.plan_json.take_from(&mut event),
            Format::Text => {}
        }
        let ends_preview = matches!(event.kind, Some(Kind::Previewed(_)));
        if self.member.as_mut().is_none_or(|member| member.shows(&event)) {
            self.narrator.event(event);
        }
        if let Some(member) = self.member.as_mut().filter(|_| ends_preview) {
            member.end_preview();
            self.draw(&[]);
        }
    }

    pub fn program_output(&mut self, pass: u32, stream: Stream, text: &str) {
        let mut text = crate::text::without_colors(text);
        // The SDKs' advice on a missing key, in a program's traceback.
        if text.contains("`resmon config set ") {
            text = self.hints.complete(&text).into();
        }
        let text = self.narrator.redactor.redact(&text);
        if let Some(tap) = &self.tap {
            _ = tap.sender.send(Heard::Output(stream, text.to_string()));
        }
        match self.format {
            Format::Json => self.json += &json::program_output(pass, stream, &text, self.label()),
            Format::Markdown | Format::PlanJson => self.narrator.program_output(Stream::Err, &text),
            Format::Text => self.narrator.program_output(stream, &text),
        }
    }

    /// Says how the run is stopping, at once.
    pub fn stopping(&mut self, text: &str) {
        // A question that is waiting has left the cursor in the middle of its line.
        let line = if self.paused { Line::default() } else { Line::new(YELLOW.bold(), text) };
        self.narrator.say(Stream::Err, [line]);
        self.tick();
    }

    /// Writes what has gathered since the last call, and shows that the run is alive.
    pub fn tick(&mut self) {
        let silent = self.narrator.lines.is_empty() && self.last_line.elapsed() >= HEARTBEAT;
        let is_held = self.member.as_ref().is_some_and(Member::is_previewing);
        if silent
            && !self.view.suppress_progress
            && !is_held
            && !self.live
            && !self.paused
            && self.format == Format::Text
        {
            let heartbeat = self.narrator.progress.heartbeat(now_ms());
            self.narrator.say(Stream::Out, [heartbeat]);
        }
        let mut panel = Vec::new();
        if resmon_process_group::terminal::is_in_use() {
            self.screen.leave_panel();
        } else if self.live && !self.paused && self.narrator.progress.started_ms > 0 {
            let (columns, rows) = terminal::size();
            panel = self.narrator.progress.panel(now_ms(), columns, rows);
        }
        self.draw(&panel);
    }

    /// Whether a preview has ended with no step to show.
    pub fn showed_no_steps(&self) -> bool {
        self.narrator.progress.expected == Some(0) && self.format == Format::Text
    }

    /// Clears the panel and stays silent until the next event, so that a question can be asked.
    pub fn pause(&mut self) {
        self.paused = true;
        self.tick();
    }

    /// Prints the document that the format calls for, or with other stacks gives it instead. An
    /// error means that output which a script or a reviewer relies on is incomplete.
    pub fn finish(mut self) -> (String, Result<()>) {
        self.narrator.release();
        self.member.iter_mut().for_each(Member::end_preview);
        self.draw(&[]);
        let document = match self.format {
            Format::Markdown => Ok(self.comment.render(&self.stack, self.detail)),
            Format::PlanJson => self.plan_json.render(),
            Format::Text | Format::Json => Ok(String::new()),
        };
        let (document, printed) = match document {
            Ok(document) if self.member.is_some() => (document, Ok(())),
            document => {
                (String::new(), document.and_then(|it| terminal::print_bytes(it.as_bytes())))
            }
        };
        (document, printed.and(self.unwritten.map_or(Ok(()), Err)))
    }

    fn label(&self) -> Option<&str> {
        self.member.as_ref().map(|_| self.stack.as_str())
    }

    fn draw(&mut self, panel: &[Line]) {
        let mut lines = std::mem::take(&mut self.narrator.lines);
        if let Some(member) = &mut self.member {
            lines = member.arrange(lines);
        }
        if self.format != Format::Text {
            lines.retain(|(stream, _)| *stream == Stream::Err);
        }
        if let Some(Tap { text, .. }) = self.tap {
            lines = lines.into_iter().filter_map(|(_, line)| Some((text?, line))).collect();
        }
        if !lines.is_empty() || self.paused {
            self.last_line = Instant::now();
        }
        self.screen.draw(&lines, panel);
        if !self.json.is_empty() {
            let written = terminal::print_bytes(std::mem::take(&mut self.json).as_bytes());
            self.unwritten = self.unwritten.take().or(written.err());
        }
    }
}

fn without_outputs(event: &mut Event) {
    match &mut event.kind {
        Some(Kind::Summary(summary)) => summary.outputs.clear(),
        Some(Kind::Step(step)) if words::is_root(step) => {
            step.changes.iter_mut().for_each(|it| (it.before, it.after) = (None, None));
        }
        _ => {}
    }
}
