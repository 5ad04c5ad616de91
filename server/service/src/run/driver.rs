//! The loop around the engine: hand in all that has happened, poll, carry out the effects.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use resmon_engine::{Action, CallId, Effect, Event, Input, PassId, Run, Summary};
use resmon_model::call::{Call, ProviderError};
use resmon_model::{Change, Properties};
use resmon_provider::LogLine;
use tokio::sync::mpsc;
use tokio::task::{JoinError, JoinSet};

use super::conversation::Conversation;
use super::footing::Footing;
use super::gateway::Gateway;
use super::handle::{Inbox, Message};
use super::neighbours::Neighbours;
use super::notebook::Notebook;
use super::programs::Programs;
use super::publisher::Publisher;
use super::secret_tracker::SecretTracker;
use super::secrets::{Finder, ImportIds};
use super::sighting::Sightings;
use super::veil;
use crate::group::Planned;
use crate::{Result, crash};

/// How long a commit may take before the user is told.
const SLOW_COMMIT: Duration = Duration::from_secs(10);

type Logs = mpsc::Receiver<LogLine>;

pub struct Driver<'a> {
    engine: Run,
    parts: Parts<'a>,
    conversation: Conversation,
    import_ids: ImportIds,
    /// Calls, commits, timers and waits for other stacks. Each ends with what the run is owed for it.
    tasks: JoinSet<Message>,
    /// Replies that came while effects were being carried out.
    answered: Vec<Input>,
    /// Of the preview, as far as it has come.
    planned: Planned,
    committed_outputs: Option<Properties>,
}

/// What carries out a run's effects.
pub struct Parts<'a> {
    pub gateway: Arc<Gateway>,
    pub footing: Arc<Footing>,
    pub neighbours: Arc<Neighbours>,
    pub notebook: &'a Notebook,
    pub programs: Programs,
    /// `None` if the program keeps track of its own.
    pub secrets: Option<SecretTracker>,
    pub withholds_secrets: bool,
    /// In a check for drift.
    pub sightings: Option<&'a mut Sightings>,
    pub publisher: &'a mut Publisher,
}

pub struct Ending {
    pub summary: Summary,
    /// `None` if the run has not changed them.
    pub committed_outputs: Option<Properties>,
    /// An error if the opener broke the protocol.
    pub protocol: Result<()>,
}

impl<'a> Driver<'a> {
    pub fn new(engine: Run, parts: Parts<'a>) -> Self {
        Self {
            engine,
            conversation: Conversation::new(parts.publisher.run.clone()),
            parts,
            import_ids: ImportIds::default(),
            tasks: JoinSet::new(),
            answered: Vec::new(),
            planned: Planned::default(),
            committed_outputs: None,
        }
    }

    pub async fn drive(mut self, mut inbox: Inbox, mut logs: Logs) -> Ending {
        let summary = loop {
            if let Some(summary) = self.engine.poll().into_iter().find_map(|it| self.carry_out(it))
            {
                break summary;
            }
            if self.pass_on_programs() || self.engine.has_work() || !self.answered.is_empty() {
                tokio::task::yield_now().await;
            } else {
                tokio::select! {
                    biased;
                    Some(message) = inbox.recv() => self.receive(message),
                    Some(done) = self.tasks.join_next() => self.complete(done),
                    Some(line) = logs.recv() => self.parts.publisher.relay(line),
                }
            }
            self.catch_up(&mut inbox, &mut logs);
            self.hear_out(&mut inbox).await;
        };
        self.tasks.shutdown().await;
        Ending {
            summary,
            committed_outputs: self.committed_outputs,
            protocol: self.conversation.finish(),
        }
    }

    /// A program's first error stops its pass, and whatever it says after that is dropped. So the
    /// engine, which then starts nothing, is not polled until the program has told the rest.
    async fn hear_out(&mut self, inbox: &mut Inbox) {
        while let Some(deadline) = self.parts.programs.last_words_until()
            && let Ok(Some(message)) = tokio::time::timeout_at(deadline, inbox.recv()).await
        {
            self.receive(message);
        }
    }

    /// Takes in all that is waiting, so that it shares one commit, but not what comes meanwhile.
    fn catch_up(&mut self, inbox: &mut Inbox, logs: &mut Logs) {
        for _ in 0..inbox.len() {
            if let Ok(message) = inbox.try_recv() {
                self.receive(message);
            }
        }
        for input in std::mem::take(&mut self.answered) {
            self.feed(input);
        }
        while let Some(done) = self.tasks.try_join_next() {
            self.complete(done);
        }
        // After the replies, whose secrets these lines may quote.
        for _ in 0..logs.len() {
            if let Ok(line) = logs.try_recv() {
                self.parts.publisher.relay(line);
            }
        }
    }

    fn receive(&mut self, message: Message) {
        let Self { conversation, parts: Parts { programs, publisher, .. }, .. } = self;
        match message {
            Message::Input(Input::Program(pass, message)) => {
                if let Err(refusal) = programs.declare(pass, message) {
                    programs.fail(pass, &refusal.message);
                }
            }
            Message::Input(input) => self.feed(input),
            Message::Batch(origin, batch, _permit) => conversation.receive(programs, origin, batch),
            Message::HungUp(origin, ending) => conversation.hung_up(programs, origin, ending),
            Message::Joined(pass, program) => conversation.joined(programs, pass, program),
            Message::Vanished(pass) => {
                programs.fail(pass, "the program dropped its stream without sending `end`");
            }
            Message::Conceal(value) => {
                self.parts.publisher.redactor.learn(&value);
                if let Some(secrets) = &mut self.parts.secrets {
                    secrets.learn(&value);
                }
            }
            Message::Notice(notice) => {
                self.parts.publisher.publish(None, &Event::Diagnostic(notice))
            }
            Message::Ask { warnings, no_changes } => {
                warnings.into_iter().for_each(|it| publisher.publish(None, &Event::Diagnostic(it)));
                conversation.ask(programs, no_changes);
            }
            Message::Turn => self.engine.handle(Input::Confirmed(true)),
            Message::Interrupt => {
                let gateway = self.parts.gateway.clone();
                tokio::spawn(async move { gateway.session.interrupt().await });
            }
        }
        self.pass_on_programs();
    }

    fn complete(&mut self, done: Result<Message, JoinError>) {
        match done {
            Ok(message) => self.receive(message),
            // Only a commit can get here, and a run must not wait for it for ever.
            Err(error) => self.feed(Input::Committed(Err(error.to_string()))),
        }
    }

    /// Whether there was anything to pass on.
    fn pass_on_programs(&mut self) -> bool {
        let inputs = self.parts.programs.take_inputs();
        let any = !inputs.is_empty();
        for input in inputs {
            self.feed(input);
        }
        any
    }

    fn feed(&mut self, mut input: Input) {
        match &input {
            Input::Confirmed(true) => {
                self.tasks.spawn(self.parts.neighbours.clone().after_approval());
                return;
            }
            Input::Program(_, message) => {
                self.parts.gateway.built_in.0.observe(message);
                self.parts.gateway.extensions.observe(message);
                if let Some(fakes) = &self.parts.gateway.shared.fakes {
                    fakes.observe(message);
                }
            }
            _ => {}
        }
        let redactor = &mut self.parts.publisher.redactor;
        Finder(redactor).input(&input);
        self.import_ids.watch(&input, redactor);
        match (&mut input, &mut self.parts.secrets) {
            (Input::Program(_, message), Some(secrets)) => secrets.mark(message),
            (Input::CalledBack(_, Ok(value)), Some(secrets)) => secrets.mark_value(value),
            _ => {}
        }
        // The engine may store an error's text, where no later masking would reach it.
        if let Input::Replied(_, Err(error)) = &mut input {
            error.message = redactor.redact(&error.message).into_owned();
        }
        self.engine.handle(input);
    }

    fn carry_out(&mut self, effect: Effect) -> Option<Summary> {
        Finder(&mut self.parts.publisher.redactor).effect(&effect);
        match effect {
            Effect::StartProgram(pass, kind) => {
                self.planned.ran_program = true;
                self.parts.programs.start(pass, kind);
            }
            Effect::Answer(pass, request, mut answer) => {
                if let (Ok(answer), true) = (&mut answer, self.parts.withholds_secrets) {
                    veil::answer(answer, &mut self.parts.publisher.redactor);
                }
                if let (Ok(answer), Some(secrets)) = (&answer, &mut self.parts.secrets) {
                    secrets.told(answer);
                }
                if let Some(execution) = self.parts.programs.execution(pass) {
                    execution.answer(request, answer);
                }
            }
            Effect::StopPass(pass, plan) => self.parts.programs.stop(pass, plan.as_deref()),
            Effect::Confirm => {
                let planned = Planned { outputs: self.engine.outputs().clone(), ..self.planned };
                let neighbours = self.parts.neighbours.clone();
                self.tasks.spawn(neighbours.after_preview(planned, self.engine.needs_consent()));
            }
            Effect::Settled { outputs, has_deletes } => {
                self.tasks.spawn(self.parts.neighbours.clone().after_steps(outputs, has_deletes));
            }
            Effect::Call(id, pass, call) => self.call(id, pass, call),
            Effect::Callback(id, pass, mut callback) => {
                if self.parts.withholds_secrets {
                    veil::callback(&mut callback, &mut self.parts.publisher.redactor);
                }
                if let Some(secrets) = &mut self.parts.secrets {
                    secrets.called_back(&callback);
                }
                self.parts.programs.call_back(pass, id, callback);
            }
            Effect::Commit(changes) => self.commit(changes),
            Effect::Sleep(timer, duration) => {
                let woke = Message::Input(Input::Woke(timer));
                self.tasks.spawn(tokio::time::sleep(duration).map(|()| woke));
            }
            Effect::Event(pass, event) => self.report(pass, &event),
            Effect::Finished(summary) => return Some(summary),
        }
        None
    }

    fn report(&mut self, pass: Option<PassId>, event: &Event) {
        if let Event::Step(step) = event {
            let deletes =
                !step.structural && matches!(step.action, Action::Delete | Action::DeleteReplaced);
            self.planned.deletes |= deletes;
            self.planned.deletes_early |= deletes && step.early;
            if let Some(execution) = pass.and_then(|pass| self.parts.programs.execution(pass)) {
                execution.observe(step);
            }
        }
        if !self.parts.sightings.as_mut().is_some_and(|it| it.hold(pass, event)) {
            self.parts.publisher.publish(pass, event);
        }
    }

    fn call(&mut self, id: CallId, pass: PassId, call: Call) {
        let (gateway, run) = (self.parts.gateway.clone(), self.parts.publisher.run.clone());
        let hooks =
            if call.hooks.is_empty() { None } else { Some(self.parts.programs.hooks(pass)) };
        let mutates = call.request.operation().is_some();
        let reply = async move {
            // A slow client holds back planning, but never an operation whose intent is on record.
            if !mutates {
                run.wait_for_opener().await;
            }
            let Some(hooks) = hooks else { return gateway.call(call.provider, call.request).await };
            let perform = gateway.call(call.provider.clone(), call.request.clone()).boxed();
            hooks.around(&call, perform).await
        };
        let panicked = move |_| {
            let message = "the call failed inside resmon: see the daemon's log";
            Err(if mutates {
                ProviderError::in_doubt(message)
            } else {
                ProviderError::new(message)
            })
        };
        let reply = AssertUnwindSafe(reply).catch_unwind();
        let mut input =
            reply.map(move |it| Input::Replied(id, it.unwrap_or_else(panicked))).boxed();
        // A built-in provider often has its answer at once, and then needs no task.
        match (&mut input).now_or_never() {
            Some(input) => self.answered.push(input),
            None => _ = self.tasks.spawn(input.map(Message::Input)),
        }
    }

    fn commit(&mut self, mut changes: Vec<Change>) {
        self.parts.gateway.versions.stamp(&mut changes);
        if let Some(notes) = self.parts.notebook.so_far() {
            self.parts.footing.set_notes(&notes);
        }
        for change in &changes {
            if let Change::Outputs(outputs) = change {
                self.committed_outputs = Some(outputs.clone());
            }
        }
        let (footing, shared) = (self.parts.footing.clone(), self.parts.gateway.shared.clone());
        let (run, trace) = (self.parts.publisher.run.clone(), self.parts.gateway.trace.commit());
        self.tasks.spawn(async move {
            crash::point("before-commit");
            let began = Instant::now();
            let mut commit = std::pin::pin!(footing.commit(changes));
            let result = match tokio::time::timeout(SLOW_COMMIT, &mut commit).await {
                Ok(result) => result,
                Err(_) => {
                    run.note_silent_store();
                    commit.await
                }
            };
            shared.metrics.commit_ended(began.elapsed());
            trace.end(result.is_ok());
            crash::point("after-commit");
            Message::Input(Input::Committed(result))
        });
    }
}
