//! Tells a run's events as lines for people. It does no output itself.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::mem::take;
use std::path::PathBuf;

use prost::Message;
use resmon_model::Redactor;
use resmon_proto::v1::event::Kind;
use resmon_proto::v1::{
    Action, Counts, Diagnostic, Event, Outcome, PassKind, Severity, Step, StepStatus, Summary,
};

use super::excerpt::without_literals;
use super::plan::Plan;
use super::progress::Progress;
use super::terraform::with_addresses;
use super::words::{self, DETAILS, Tense};
use super::{Detail, diff};
use crate::terminal::Stream;
use crate::text::{BOLD, DIM, GREEN, Line, RED, YELLOW, between, counted, duration, prose};

/// One failure can skip thousands of steps, and must not scroll away behind them.
const SKIPS_NAMED: usize = 10;

#[derive(Default)]
pub struct Narrator {
    pub progress: Progress,
    /// What has been told and not yet taken.
    pub lines: Vec<(Stream, Line)>,
    /// Masks the config's secrets in quoted source lines.
    pub redactor: Redactor,
    /// The program's folder. Only files in it are quoted.
    pub sources: Option<PathBuf>,
    /// Whether the run is more than a preview. With nothing to do, such a run has no apply pass.
    pub will_apply: bool,
    pub shows_sames: bool,
    stack: String,
    detail: Detail,
    plan: Plan,
    /// A preview's errors, which come after its steps, where they are seen.
    held: Vec<Diagnostic>,
    /// Diagnostics by the pass that first gave them: the next pass tends to repeat them.
    told: HashMap<Vec<u8>, u32>,
    skipped: usize,
    has_previewed: bool,
    applied: bool,
    is_drift: bool,
    /// Whether the last line was text, so that a new paragraph needs a gap.
    in_paragraph: bool,
}

impl Narrator {
    pub fn new(stack: String, detail: Detail) -> Self {
        Self { stack, detail, ..Self::default() }
    }

    pub fn expect_drift(&mut self) {
        (self.is_drift, self.plan) = (true, Plan::new(true));
    }

    pub fn event(&mut self, event: Event) {
        if self.progress.started_ms == 0 {
            self.progress.started_ms = event.time_ms;
        }
        match event.kind {
            Some(Kind::PassBegan(began)) => self.begin(began.kind()),
            Some(Kind::Step(step)) => self.step(step, event.time_ms),
            Some(Kind::Diagnostic(diagnostic)) => self.diagnostic(diagnostic, event.pass),
            Some(Kind::Previewed(counts)) => self.previewed(&counts),
            Some(Kind::Summary(summary)) => self.summary(&summary, event.time_ms),
            None => {}
        }
    }

    pub fn program_output(&mut self, stream: Stream, text: &str) {
        let line = Line::new(DIM, "  │ ").then(prose(text).concat());
        self.say(stream, [line]);
    }

    pub fn say(&mut self, stream: Stream, lines: impl IntoIterator<Item = Line>) {
        for line in lines {
            self.in_paragraph = true;
            self.lines.push((stream, line));
        }
    }

    fn paragraph(&mut self, stream: Stream, lines: Vec<Line>) {
        if !lines.is_empty() {
            self.gap(stream);
            self.say(stream, lines);
        }
    }

    fn gap(&mut self, stream: Stream) {
        if take(&mut self.in_paragraph) {
            self.lines.push((stream, Line::default()));
        }
    }

    fn begin(&mut self, pass: PassKind) {
        let title = match pass {
            // A preview that starts over has thought better of its steps.
            PassKind::Preview if self.progress.pass == pass && self.progress.seen > 0 => {
                return (self.plan, self.progress.seen) = (Plan::new(self.is_drift), 0);
            }
            PassKind::Preview if self.is_drift => format!("Checking {} for drift", self.stack),
            PassKind::Preview => format!("Previewing {}", self.stack),
            PassKind::Apply if self.applied => format!("Applying {} again", self.stack),
            PassKind::Apply => format!("Applying {}", self.stack),
            // A survey may run beside an apply, which is then the one to show.
            _ if self.applied => return,
            _ => return self.progress.pass = pass,
        };
        self.has_previewed |= pass == PassKind::Preview;
        self.applied |= pass == PassKind::Apply;
        (self.progress.pass, self.progress.seen) = (pass, 0);
        self.paragraph(Stream::Out, vec![Line::new(BOLD, title)]);
        self.gap(Stream::Out);
    }

    fn step(&mut self, step: Step, time_ms: i64) {
        let is_same = step.action() == Action::Same && step.status() != StepStatus::Skipped;
        if self.shows_sames && is_same && !step.structural {
            let line =
                words::lead(" ", DIM, "same").join(words::subject(&step, self.progress.name_width));
            self.say(Stream::Out, [line]);
        }
        match step.status() {
            StepStatus::Started => {
                self.progress.running.insert(step.id, (step, time_ms));
                return;
            }
            StepStatus::Planned => self.plan.add(step, self.detail),
            _ if self.progress.pass == PassKind::Preview => {
                self.progress.running.remove(&step.id);
                self.plan.add(step, self.detail);
            }
            _ => self.ended(&step, time_ms),
        }
        self.progress.seen += 1;
    }

    fn ended(&mut self, step: &Step, time_ms: i64) {
        let started = self.progress.running.remove(&step.id);
        let status = step.status();
        if status == StepStatus::Done && !words::is_notable(step) {
            return;
        }
        self.progress.finished += 1;
        self.skipped += usize::from(status == StepStatus::Skipped);
        let verb = words::verb(step.action());
        let line = match status {
            StepStatus::Skipped if self.skipped > SKIPS_NAMED => return,
            StepStatus::Skipped => words::lead("·", DIM, "skipped"),
            StepStatus::Failed => words::lead("✗", RED, "failed"),
            _ => words::lead(verb.sign, verb.style, verb.done),
        };
        let line = line.join(words::subject(step, self.progress.name_width));
        let took = started.as_ref().map(|(_, since)| duration(between(*since, time_ms)));
        self.say(
            Stream::Out,
            [line.with(DIM, took.map(|took| format!("  {took}")).unwrap_or_default())],
        );
        if self.progress.expected.is_none() && status == StepStatus::Done {
            self.explain(started.as_ref().map_or(step, |(first, _)| first));
        }
    }

    /// Gives the details that a preview would have shown.
    fn explain(&mut self, step: &Step) {
        let whole = step.action() == Action::Create || words::deletes(step);
        if !whole || step.early || self.detail == Detail::Full {
            self.say(Stream::Out, words::reason(step));
        }
        if !whole || self.detail == Detail::Full {
            self.say(Stream::Out, diff::changes(&step.changes, DETAILS, self.detail));
        }
    }

    fn diagnostic(&mut self, diagnostic: Diagnostic, pass: u32) {
        let repeat = match self.told.insert(diagnostic.encode_to_vec(), pass) {
            Some(earlier) => earlier != pass || diagnostic.severity() != Severity::Info,
            None => false,
        };
        if repeat {
            return;
        }
        match diagnostic.severity() {
            Severity::Error if self.progress.pass == PassKind::Preview => {
                self.held.push(diagnostic)
            }
            Severity::Error | Severity::Warning => self.report(&diagnostic),
            Severity::Info | Severity::Unspecified => self.log(&diagnostic),
        }
    }

    fn report(&mut self, diagnostic: &Diagnostic) {
        let mut diagnostic = diagnostic.clone();
        let code = self.quote(&mut diagnostic);
        self.paragraph(Stream::Err, words::diagnostic(&diagnostic, code.as_deref()));
        self.gap(Stream::Err);
    }

    fn log(&mut self, diagnostic: &Diagnostic) {
        let about = match words::name_and_type(&diagnostic.urn).0 {
            name if name.is_empty() => name,
            name => name + ": ",
        };
        let line = |text| Line::new(DIM, format!("  │ {about}")).then(text);
        let texts = std::iter::once(&diagnostic.message).chain(&diagnostic.hints);
        self.say(Stream::Out, texts.flat_map(|text| prose(&with_addresses(text))).map(line));
    }

    /// The line of code that a diagnostic points at. Shortens its file name on the way.
    fn quote(&mut self, diagnostic: &mut Diagnostic) -> Option<String> {
        let (folder, source) = (self.sources.as_ref()?, diagnostic.source.as_mut()?);
        let path = folder.join(&source.file).canonicalize().ok().filter(|path| path.is_file())?;
        source.file = path.strip_prefix(folder).ok()?.display().to_string();
        let mut lines = BufReader::new(std::fs::File::open(path).ok()?).lines();
        let code = lines.nth((source.line as usize).checked_sub(1)?)?.ok()?;
        // A program's own error may come with its own excerpt.
        if diagnostic.message.lines().skip(1).any(|line| line.trim_end().ends_with(code.trim())) {
            return None;
        }
        Some(without_literals(&self.redactor.redact(code.trim()), &diagnostic.urn))
    }

    fn previewed(&mut self, counts: &Counts) {
        let plan = take(&mut self.plan);
        self.progress.expected = Some(plan.len());
        self.progress.name_width = plan.name_width;
        if self.will_apply {
            self.progress.waits = plan.waits();
        }
        self.progress.pass = PassKind::Unspecified;
        self.paragraph(Stream::Out, plan.steps(self.detail));
        self.paragraph(Stream::Out, plan.conclusion(counts));
        self.release();
    }

    /// Tells whatever a preview that did not finish has left untold.
    pub fn release(&mut self) {
        let steps = take(&mut self.plan).steps(self.detail);
        self.paragraph(Stream::Out, steps);
        for diagnostic in take(&mut self.held) {
            self.report(&diagnostic);
        }
    }

    fn summary(&mut self, summary: &Summary, time_ms: i64) {
        self.release();
        if self.skipped > SKIPS_NAMED {
            let more = counted(self.skipped - SKIPS_NAMED, "more step");
            self.say(Stream::Out, [words::lead("·", DIM, "skipped").then(more)]);
        }
        let outcome = summary.outcome();
        let previewed_only = !self.applied && self.progress.expected.is_some();
        if outcome == Outcome::Succeeded && previewed_only && !self.will_apply {
            return;
        }
        if outcome == Outcome::Succeeded && !summary.outputs.is_empty() {
            let mut lines = vec![Line::new(BOLD, "Outputs:")];
            lines.extend(diff::outputs(&summary.outputs, self.detail));
            self.paragraph(Stream::Out, lines);
        }
        let (style, word) = match outcome {
            Outcome::Succeeded => (GREEN, "Done in"),
            Outcome::Declined => (YELLOW, "Declined after"),
            Outcome::Cancelled => (YELLOW, "Cancelled after"),
            Outcome::Failed | Outcome::Unspecified => (RED, "Failed after"),
        };
        let took = duration(between(self.progress.started_ms, time_ms));
        let line = Line::new(style.bold(), format!("{word} {took}: "));
        let untouched = previewed_only || self.has_previewed && !self.applied;
        let result = match &summary.counts {
            Some(counts) if !untouched => words::counts(counts, Tense::Done),
            _ => Line::plain("nothing was changed"),
        };
        self.paragraph(Stream::Out, vec![line.join(result)]);
    }
}
