//! The loop around the engine: hand in all that has happened, poll, carry out the effects.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use resmon_engine::{CallId, Effect, Event, Input, PassId, Run, Summary};
use resmon_model::Change;
use resmon_model::call::{Call, ProviderError};
use resmon_provider::LogLine;
use tokio::sync::mpsc;
use tokio::task::{JoinError, JoinSet};

use super::conversation::Conversation;
use super::footing::Footing;
use super::gateway::Gateway;
use super::handle::{Inbox, Message};
use super::programs::Programs;
use super::publisher::Publisher;
use super::secret_tracker::SecretTracker;
use super::secrets::{Finder, ImportIds};
use crate::{Result, crash};

/// How long a commit may take before the user is told.
const SLOW_COMMIT: Duration = Duration::from_secs(10);

type Logs = mpsc::Receiver<LogLine>;

pub struct Driver<'a> {
    engine: Run,
    gateway: Arc<Gateway>,
    footing: Arc<Footing>,
    programs: Programs,
    conversation: Conversation,
    /// `None` if the program keeps track of its own.
    secrets: Option<SecretTracker>,
    import_ids: ImportIds,
    publisher: &'a mut Publisher,
    /// Calls, commits and timers. Each ends with the input that the engine is owed for it.
    tasks: JoinSet<Input>,
    /// Replies that came while effects were being carried out.
    answered: Vec<Input>,
}

pub struct Ending {
    pub summary: Summary,
    /// An error if the opener broke the protocol.
    pub protocol: Result<()>,
}

impl<'a> Driver<'a> {
    pub fn new(
        engine: Run,
        gateway: Arc<Gateway>,
        footing: Arc<Footing>,
        programs: Programs,
        secrets: Option<SecretTracker>,
        publisher: &'a mut Publisher,
    ) -> Self {
        Self {
            engine,
            gateway,
            footing,
            programs,
            secrets,
            conversation: Conversation::new(publisher.run.clone()),
            import_ids: ImportIds::default(),
            publisher,
            tasks: JoinSet::new(),
            answered: Vec::new(),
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
                    Some(line) = logs.recv() => self.publisher.relay(line),
                }
            }
            self.catch_up(&mut inbox, &mut logs);
            self.hear_out(&mut inbox).await;
        };
        self.tasks.shutdown().await;
        Ending { summary, protocol: self.conversation.finish() }
    }

    /// A program's first error stops its pass, and whatever it says after that is dropped. So the
    /// engine, which then starts nothing, is not polled until the program has told the rest.
    async fn hear_out(&mut self, inbox: &mut Inbox) {
        while let Some(deadline) = self.programs.last_words_until()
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
                self.publisher.relay(line);
            }
        }
    }

    fn receive(&mut self, message: Message) {
        let Self { conversation, programs, .. } = self;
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
                self.publisher.redactor.learn(&value);
                if let Some(secrets) = &mut self.secrets {
                    secrets.learn(&value);
                }
            }
            Message::Notice(notice) => self.publisher.publish(None, &Event::Diagnostic(notice)),
            Message::Interrupt => {
                let gateway = self.gateway.clone();
                tokio::spawn(async move { gateway.session.interrupt().await });
            }
        }
        self.pass_on_programs();
    }

    fn complete(&mut self, done: Result<Input, JoinError>) {
        match done {
            Ok(input) => self.feed(input),
            // Only a commit can get here, and a run must not wait for it for ever.
            Err(error) => self.feed(Input::Committed(Err(error.to_string()))),
        }
    }

    /// Whether there was anything to pass on.
    fn pass_on_programs(&mut self) -> bool {
        let inputs = self.programs.take_inputs();
        let any = !inputs.is_empty();
        for input in inputs {
            self.feed(input);
        }
        any
    }

    fn feed(&mut self, mut input: Input) {
        let redactor = &mut self.publisher.redactor;
        Finder(redactor).input(&input);
        self.import_ids.watch(&input, redactor);
        match (&mut input, &mut self.secrets) {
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
        Finder(&mut self.publisher.redactor).effect(&effect);
        match effect {
            Effect::StartProgram(pass, kind) => self.programs.start(pass, kind),
            Effect::Answer(pass, request, answer) => {
                if let (Ok(answer), Some(secrets)) = (&answer, &mut self.secrets) {
                    secrets.told(answer);
                }
                if let Some(execution) = self.programs.execution(pass) {
                    execution.answer(request, answer);
                }
            }
            Effect::StopPass(pass, plan) => self.programs.stop(pass, plan.as_deref()),
            Effect::Confirm => self.conversation.ask(&mut self.programs),
            Effect::Call(id, pass, call) => self.call(id, pass, call),
            Effect::Callback(id, pass, callback) => {
                if let Some(secrets) = &mut self.secrets {
                    secrets.called_back(&callback);
                }
                self.programs.call_back(pass, id, callback);
            }
            Effect::Commit(changes) => self.commit(changes),
            Effect::Sleep(timer, duration) => {
                self.tasks.spawn(tokio::time::sleep(duration).map(move |()| Input::Woke(timer)));
            }
            Effect::Event(pass, event) => {
                if let Event::Step(step) = &event
                    && let Some(execution) = pass.and_then(|pass| self.programs.execution(pass))
                {
                    execution.observe(step);
                }
                self.publisher.publish(pass, &event);
            }
            Effect::Finished(summary) => return Some(summary),
        }
        None
    }

    fn call(&mut self, id: CallId, pass: PassId, call: Call) {
        let (gateway, run) = (self.gateway.clone(), self.publisher.run.clone());
        let hooks = if call.hooks.is_empty() { None } else { Some(self.programs.hooks(pass)) };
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
            None => _ = self.tasks.spawn(input),
        }
    }

    fn commit(&mut self, mut changes: Vec<Change>) {
        self.gateway.versions.stamp(&mut changes);
        let (footing, shared) = (self.footing.clone(), self.gateway.shared.clone());
        let (run, trace) = (self.publisher.run.clone(), self.gateway.trace.commit());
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
            Input::Committed(result)
        });
    }
}
