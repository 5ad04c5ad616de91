//! The launcher's end of a run's stream.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Duration;

use futures::FutureExt;
use resmon_model::StackName;
use resmon_proto::v1::client_message::Kind as Say;
use resmon_proto::v1::server_message::Kind as Heard;
use resmon_proto::v1::{
    ClientMessage, Confirmation, Counts, Diagnostic, Event, GetOutputsRequest, Mode, Open, Outcome,
    PassKind, ProgramExit, RunRequest, RunResponse, Severity, StartPass, Value, event,
};
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval, sleep};
use tokio_stream::wrappers::UnboundedReceiverStream;

use super::launcher::Launcher;
use super::program::{self, Report, Running};
use super::signals::{Interrupts, Notice, Notices};
use super::{Outlook, PlanFile, Request, job};
use crate::daemon::{Daemon, Signpost};
use crate::display::{self, Display};
use crate::failure::{Exit, Failure, Result};
use crate::slips::{Gate, UnusedConfig};
use crate::terminal::{self, Stream};

/// How many of a survey's last lines are kept, in case it fails.
const SURVEY_LINES: usize = 200;
/// How long a run may take to begin before the user is told why it might.
const SLOW_START: Duration = Duration::from_secs(5);

pub struct Ending {
    pub outcome: Outcome,
    pub counts: Counts,
    pub outlook: Outlook,
    pub outputs: BTreeMap<String, Value>,
    /// The first.
    pub error: Option<Diagnostic>,
    /// Empty unless one was asked for.
    pub plan: PlanFile,
}

impl Ending {
    pub fn exit(&self, request: &Request) -> Exit {
        match super::exit_for(self.outcome) {
            Exit::Success if request.checks_drift() && self.counts.refresh > 0 => Exit::Drifted,
            exit => exit,
        }
    }
}

/// How a run hears from the user.
pub struct Attendant<'a> {
    pub interrupts: &'a Interrupts,
    /// `None` if someone else shows them.
    pub notices: Option<&'a mut Notices>,
    /// `None` to ask on the terminal.
    pub questions: Option<mpsc::UnboundedSender<Question>>,
}

/// Whether to apply what a preview has shown.
pub struct Question {
    pub stack: StackName,
    pub outlook: Outlook,
    pub has_changes: bool,
    requests: mpsc::WeakUnboundedSender<RunRequest>,
}

impl Question {
    pub fn answer(self, proceed: bool) {
        if let Some(requests) = self.requests.upgrade() {
            say(&requests, 0, Say::Confirmation(Confirmation { proceed }));
        }
    }
}

pub struct Session<'a> {
    pub daemon: &'a Daemon,
    pub launcher: &'a Launcher,
    pub stack: &'a StackName,
    pub display: &'a mut Display,
    pub gate: Option<&'a mut Gate>,
    pub unused: UnusedConfig,
}

/// The program of one pass.
struct Launched {
    /// `None` once the daemon has stopped the pass.
    process: Option<Running>,
    /// A survey prints what the next pass will print again, so its output is held back.
    held: Option<VecDeque<(Stream, String)>>,
}

struct Conversation<'a> {
    session: Session<'a>,
    requests: mpsc::UnboundedSender<RunRequest>,
    reporter: mpsc::Sender<(u32, Report)>,
    parallel: u32,
    /// The passes whose programs have not ended yet.
    passes: HashMap<u32, Launched>,
    /// Shown last, after whatever the programs still have to say.
    summary: Option<Event>,
    /// The output of surveys that ended badly, which matters only if the run does too.
    survey_output: Vec<(u32, Stream, String)>,
    plan: Vec<u8>,
    questions: Option<mpsc::UnboundedSender<Question>>,
    outlook: Outlook,
    error: Option<Diagnostic>,
    is_preview: bool,
    opened: bool,
    signpost: Option<Signpost>,
}

impl Session<'_> {
    pub async fn run(
        self,
        open: Open,
        show_secrets: bool,
        attendant: Attendant<'_>,
    ) -> Result<Ending> {
        let Attendant { interrupts, notices, questions } = attendant;
        let reveal = GetOutputsRequest { stack: open.stack.clone(), show_secrets };
        let (requests, unsent) = mpsc::unbounded_channel();
        let (reporter, mut reports) = mpsc::channel(256);
        let mut conversation = Conversation {
            session: self,
            requests,
            reporter,
            parallel: open.options.as_ref().map_or(0, |options| options.parallel),
            passes: HashMap::new(),
            summary: None,
            survey_output: Vec::new(),
            plan: Vec::new(),
            questions,
            outlook: Outlook::default(),
            error: None,
            is_preview: open.mode() == Mode::Preview,
            opened: false,
            signpost: None,
        };
        conversation.say(0, Say::Open(Box::new(open)));
        interrupts.cover(&conversation.requests);
        let result = conversation.converse(unsent, &mut reports, notices).await;
        conversation.end_programs(&mut reports).await;
        if show_secrets {
            conversation.reveal_outputs(reveal).await;
        }
        conversation.conclude(result)
    }
}

impl Conversation<'_> {
    async fn converse(
        &mut self,
        unsent: mpsc::UnboundedReceiver<RunRequest>,
        reports: &mut mpsc::Receiver<(u32, Report)>,
        notices: Option<&mut Notices>,
    ) -> Result<()> {
        let (is_alone, mut none) = (notices.is_some(), mpsc::unbounded_channel().1);
        let notices = notices.unwrap_or(&mut none);
        let mut monitor = self.session.daemon.connection.monitor();
        let mut responses = tokio::select! {
            call = monitor.run(UnboundedReceiverStream::new(unsent)) => call?.into_inner(),
            Some(notice) = notices.recv() => return self.interrupted(notice),
        };
        let mut ticks = interval(display::TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut slow_start = std::pin::pin!(sleep(SLOW_START).fuse());
        loop {
            tokio::select! {
                response = responses.message() => match response? {
                    Some(response) => self.hear(response),
                    None => return Ok(()),
                },
                Some((pass, report)) = reports.recv() => self.report(pass, report),
                Some(notice) = notices.recv() => self.interrupted(notice)?,
                () = &mut slow_start, if is_alone && !self.opened => terminal::note(
                    "Waiting for the store, or for another run's lock to be released or to run out.",
                ),
                _ = ticks.tick() => self.session.display.tick(),
            }
        }
    }

    fn say(&self, pass: u32, kind: Say) {
        say(&self.requests, pass, kind);
    }

    fn hear(&mut self, response: RunResponse) {
        for message in response.messages.into_iter().filter_map(|message| message.kind) {
            match message {
                Heard::Opened(_) => {
                    self.opened = true;
                    self.signpost =
                        self.session.daemon.advertise(self.session.stack, self.is_preview);
                    self.session.display.open();
                }
                Heard::StartPass(pass) => self.start(&pass),
                Heard::StopPass(stop) => {
                    self.passes.entry(stop.pass).and_modify(|pass| pass.process = None);
                    if !stop.plan.is_empty() {
                        self.plan = stop.plan;
                    }
                }
                Heard::ConfirmationRequest(request) => self.ask(!request.no_changes),
                Heard::PathQuery(query) => {
                    self.say(
                        0,
                        Say::PathAnswer(job::answer(self.session.launcher.directory(), &query)),
                    );
                }
                Heard::Event(event @ Event { kind: Some(event::Kind::Summary(_)), .. }) => {
                    self.summary = Some(event);
                }
                Heard::Event(event) => self.show(event),
                Heard::Answer(_) | Heard::Callback(_) => {}
            }
        }
    }

    fn show(&mut self, mut event: Event) {
        self.take_note(&event);
        let Session { display, gate, unused, .. } = &mut self.session;
        let mut warnings = unused.observe(&mut event);
        if let Some(event::Kind::Previewed(counts)) = &event.kind {
            warnings.extend(gate.as_mut().and_then(|gate| gate.previewed(counts)));
        }
        let is_last = matches!(event.kind, Some(event::Kind::Summary(_)));
        if is_last {
            display.warn(std::mem::take(&mut warnings));
        }
        display.event(event);
        display.warn(warnings);
    }

    fn take_note(&mut self, event: &Event) {
        self.outlook.observe(event);
        if let Some(event::Kind::Diagnostic(it)) = &event.kind
            && it.severity() == Severity::Error
        {
            self.error.get_or_insert_with(|| it.clone());
        }
    }

    fn start(&mut self, pass: &StartPass) {
        let address = self.session.daemon.connection.address();
        let launch = self.session.launcher.start(pass, address, self.parallel);
        let process = Some(program::start(pass.pass, launch, self.reporter.clone()));
        let held = (pass.kind() == PassKind::Survey).then(VecDeque::new);
        self.passes.insert(pass.pass, Launched { process, held });
    }

    fn report(&mut self, number: u32, report: Report) {
        match report {
            Report::Line(stream, text) => {
                let Some(held) = self.passes.get_mut(&number).and_then(|pass| pass.held.as_mut())
                else {
                    return self.session.display.program_output(number, stream, &text);
                };
                held.push_back((stream, text));
                held.drain(..held.len().saturating_sub(SURVEY_LINES));
            }
            Report::Exit(verdict) => {
                if let Some(held) = self.passes.remove(&number).and_then(|pass| pass.held)
                    && verdict.is_err()
                {
                    let lines = held.into_iter().map(|(stream, text)| (number, stream, text));
                    self.survey_output.extend(lines);
                }
                let (succeeded, error) = (verdict.is_ok(), verdict.err().unwrap_or_default());
                self.say(number, Say::ProgramExit(ProgramExit { succeeded, error }));
            }
        }
    }

    fn ask(&mut self, has_changes: bool) {
        let of_gate = self.session.gate.as_ref().and_then(|gate| gate.answer());
        if let Some(proceed) = of_gate.filter(|proceed| !proceed || self.questions.is_none()) {
            return self.say(0, Say::Confirmation(Confirmation { proceed }));
        }
        self.session.display.pause();
        let (stack, outlook) = (self.session.stack, self.outlook);
        let has_changes = has_changes || outlook.may_delete || outlook.is_incomplete;
        let requests = self.requests.downgrade();
        let asked = Question { stack: stack.clone(), outlook, has_changes, requests };
        if let Some(questions) = &self.questions {
            _ = questions.send(asked);
            return;
        }
        let question = match self.session.display.showed_no_steps() {
            true => {
                format!("No object would change, only the outputs or state of {stack}. Go ahead?")
            }
            false => format!("Apply this to {stack}?"),
        };
        // A plain thread, since a read of the terminal cannot be cancelled and must not hold up exit.
        std::thread::spawn(move || {
            terminal::note("");
            asked.answer(terminal::confirm(&question));
        });
    }

    fn interrupted(&mut self, notice: Notice) -> Result<()> {
        if !self.opened {
            notice.show(|_| ());
            return Err(cancelled_early());
        }
        let (display, is_last) = (&mut *self.session.display, notice.is_last);
        notice.show(|text| {
            if is_last {
                display.pause();
                terminal::note(text);
            } else {
                display.stopping(text);
            }
        });
        Ok(())
    }

    /// Kills the programs that are left, and takes what they had already written.
    async fn end_programs(&mut self, reports: &mut mpsc::Receiver<(u32, Report)>) {
        self.passes.values_mut().for_each(|pass| pass.process = None);
        while !self.passes.is_empty()
            && let Some((pass, report)) = reports.recv().await
        {
            self.report(pass, report);
        }
    }

    /// No event holds a secret, so they take a call of their own. If it fails, they stay masked.
    async fn reveal_outputs(&mut self, request: GetOutputsRequest) {
        if let Some(Event { kind: Some(event::Kind::Summary(summary)), .. }) = &mut self.summary
            && let Ok(response) = self.session.daemon.connection.stacks().get_outputs(request).await
        {
            summary.outputs = response.into_inner().outputs;
        }
    }

    fn conclude(mut self, result: Result<()>) -> Result<Ending> {
        let last = self.summary.take();
        let Some(event @ Event { kind: Some(event::Kind::Summary(summary)), .. }) = &last else {
            let silent = || Failure::new(Exit::Unreachable, "the daemon ended the run unfinished");
            let failure = result.err().unwrap_or_else(silent);
            return Err(match failure.exit {
                Exit::Unreachable if self.opened => failure
                    .hint("finished steps are recorded: run the command again to do the rest"),
                _ => failure,
            });
        };
        if summary.outcome() == Outcome::Failed {
            for (pass, stream, text) in &self.survey_output {
                self.session.display.program_output(*pass, *stream, text);
            }
        }
        self.show(event.clone());
        Ok(Ending {
            outcome: summary.outcome(),
            counts: summary.counts.unwrap_or_default(),
            outputs: summary.outputs.clone(),
            outlook: self.outlook,
            error: self.error,
            plan: PlanFile { plan: self.plan, hcl: None },
        })
    }
}

pub(super) fn say(requests: &mpsc::UnboundedSender<RunRequest>, pass: u32, kind: Say) {
    // If the call has ended, its response stream says why.
    let _ = requests.send(RunRequest { messages: vec![ClientMessage { pass, kind: Some(kind) }] });
}

fn cancelled_early() -> Failure {
    Failure::new(Exit::Cancelled, "cancelled before the run began")
}
