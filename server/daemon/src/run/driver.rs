//! The loop around the engine: hand in all that has happened, poll, carry out the effects.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use futures::FutureExt;
use resmon_engine::{CallId, Effect, Event, Input, PassId, Run, Summary};
use resmon_model::Change;
use resmon_model::call::{Call, ProviderError};
use resmon_provider::LogLine;
use tokio::sync::mpsc;
use tokio::task::{JoinError, JoinSet};
use tonic::Status;

use super::audience::Audience;
use super::gateway::Gateway;
use super::programs::Programs;
use super::secrets::{Finder, ImportIds};
use super::taint::Taint;
use super::{Inbox, SharedLease, Signal};
use crate::crash;

type Logs = mpsc::Receiver<LogLine>;

pub struct Driver<'a> {
    engine: Run,
    gateway: Arc<Gateway>,
    lease: SharedLease,
    programs: Programs,
    taint: Taint,
    import_ids: ImportIds,
    audience: &'a mut Audience,
    /// Calls, commits and timers. Each ends with the input that the engine is owed for it.
    tasks: JoinSet<Input>,
    /// Replies that came while effects were being carried out.
    answered: Vec<Input>,
}

pub struct Ending {
    pub summary: Summary,
    /// For the opener's stream.
    pub status: Result<(), Status>,
}

impl<'a> Driver<'a> {
    pub fn new(
        engine: Run,
        gateway: Arc<Gateway>,
        lease: SharedLease,
        programs: Programs,
        taint: Taint,
        audience: &'a mut Audience,
    ) -> Self {
        Self {
            engine,
            gateway,
            lease,
            programs,
            taint,
            import_ids: ImportIds::default(),
            audience,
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
                    Some(signal) = inbox.recv() => self.receive(signal),
                    Some(done) = self.tasks.join_next() => self.complete(done),
                    Some(line) = logs.recv() => self.audience.relay(line),
                }
            }
            self.catch_up(&mut inbox, &mut logs);
        };
        self.tasks.shutdown().await;
        Ending { summary, status: self.programs.finish() }
    }

    /// Takes in all that is waiting, so that it shares one commit, but not what comes meanwhile.
    fn catch_up(&mut self, inbox: &mut Inbox, logs: &mut Logs) {
        for _ in 0..inbox.len() {
            inbox.try_recv().into_iter().for_each(|signal| self.receive(signal));
        }
        std::mem::take(&mut self.answered).into_iter().for_each(|input| self.feed(input));
        while let Some(done) = self.tasks.try_join_next() {
            self.complete(done);
        }
        // After the replies, whose secrets these lines may quote.
        for _ in 0..logs.len() {
            logs.try_recv().into_iter().for_each(|line| self.audience.relay(line));
        }
    }

    fn receive(&mut self, signal: Signal) {
        match signal {
            Signal::Input(Input::Program(pass, message)) => {
                if let Err(refusal) = self.programs.declare(pass, message) {
                    self.programs.fail(pass, refusal.message());
                }
            }
            Signal::Input(input) => self.feed(input),
            Signal::Said(origin, batch, _permit) => self.programs.said(origin, batch),
            Signal::StreamEnded(origin, ending) => self.programs.stream_ended(origin, ending),
            Signal::Joined(pass, stream) => self.programs.joined(pass, stream),
            Signal::Vanished(pass) => {
                self.programs.fail(pass, "the program dropped its stream without sending `end`");
            }
            Signal::Conceal(value) => {
                self.audience.redactor.learn(&value);
                self.taint.learn(&value);
            }
            Signal::Interrupt => {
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
        inputs.into_iter().for_each(|input| self.feed(input));
        any
    }

    fn feed(&mut self, mut input: Input) {
        let redactor = &mut self.audience.redactor;
        Finder(redactor).input(&input);
        self.import_ids.watch(&input, redactor);
        if let Input::Program(_, message) = &mut input {
            self.taint.mark(message);
        }
        // The engine may store an error's text, where no later masking would reach it.
        if let Input::Replied(_, Err(error)) = &mut input {
            error.message = redactor.redact(&error.message).into_owned();
        }
        self.engine.handle(input);
    }

    fn carry_out(&mut self, effect: Effect) -> Option<Summary> {
        Finder(&mut self.audience.redactor).effect(&effect);
        match effect {
            Effect::StartProgram(pass, kind) => self.programs.start(pass, kind),
            Effect::Answer(pass, request, answer) => {
                answer.iter().for_each(|answer| self.taint.told(answer));
                self.programs.answer(pass, request, answer);
            }
            Effect::StopPass(pass, plan) => self.programs.stop(pass, plan.as_deref()),
            Effect::Confirm => self.programs.ask(),
            Effect::Call(id, pass, call) => self.call(id, pass, call),
            Effect::Commit(changes) => self.commit(changes),
            Effect::Sleep(timer, duration) => {
                self.tasks.spawn(tokio::time::sleep(duration).map(move |()| Input::Woke(timer)));
            }
            Effect::Event(pass, event) => {
                if let Event::Step(step) = &event
                    && let Some(adapter) = pass.and_then(|pass| self.programs.adapter_of(pass))
                {
                    adapter.observe(step);
                }
                self.audience.publish(pass, &event);
            }
            Effect::Finished(summary) => return Some(summary),
        }
        None
    }

    fn call(&mut self, id: CallId, pass: PassId, call: Call) {
        let (gateway, run) = (self.gateway.clone(), self.audience.run.clone());
        let adapter = self.programs.adapter_for_hooks(pass);
        let mutates = call.request.operation().is_some();
        let reply = async move {
            // A slow client holds back planning, but never an operation whose intent is on record.
            if !mutates {
                run.wait_for(&run.opener).await;
            }
            if call.hooks.is_empty() {
                return gateway.call(call.provider, call.request).await;
            }
            let perform = || gateway.call(call.provider.clone(), call.request.clone());
            resmon_pulumi_monitor::with_hooks(adapter.as_ref(), &call, perform).await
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

    fn commit(&mut self, changes: Vec<Change>) {
        let (lease, daemon) = (self.lease.clone(), self.gateway.daemon.clone());
        let trace = self.gateway.trace.commit();
        self.tasks.spawn(async move {
            crash::point("before-commit");
            let began = Instant::now();
            let result = lease.commit(changes).await;
            daemon.metrics.commit_ended(began.elapsed());
            trace.end(result.is_ok());
            crash::point("after-commit");
            Input::Committed(result.map_err(|error| error.to_string()))
        });
    }
}
