//! One execution of a program: what its requests share, and their conversation with the engine.

use std::collections::HashMap;
use std::future::pending;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use resmon_engine::{
    Answer, Diagnostic, End, PassKind, Problem, ProgramMessage, RequestId, Unanswered,
};
use resmon_model::{Properties, Urn, UrnPatterns};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tonic::{Response, Status};

use crate::callbacks::Callbacks;
use crate::hooks::HookBook;
use crate::packages::Package;
use crate::traffic::{Finding, TICK, Traffic};
use crate::transforms::Transforms;
use crate::{Run, Settings, options};

pub struct Execution {
    pub settings: Settings,
    pub address: String,
    /// The resources that `resmon:deleteBeforeCreate` names.
    pub deleted_first: UrnPatterns,
    pub callbacks: Callbacks,
    pub stopped: CancellationToken,
    pub exited: CancellationToken,
    state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    pub traffic: Traffic,
    pub root: Option<Urn>,
    /// What each component gave, which the engine may not have taken in yet when it is looked up.
    pub component_outputs: HashMap<Urn, Properties>,
    /// A package's reference is its index.
    pub packages: Vec<Package>,
    pub transforms: Transforms,
    pub hooks: HookBook,
    /// The last error that the program logged.
    pub last_error: String,
    /// `None` once the pass is stopped.
    run: Option<Arc<dyn Run>>,
    ended: bool,
    requests: u64,
    answers: u64,
    waiting: HashMap<RequestId, oneshot::Sender<std::result::Result<Answer, Unanswered>>>,
}

/// Why a request gets no ordinary reply.
#[derive(Debug)]
pub enum Refusal {
    /// The program is told, and may catch it.
    Thrown(String),
    /// The run fails with this. The program is not told, since it would only repeat it.
    Fatal(Box<Diagnostic>),
    /// The cause has been reported.
    Unanswered,
}

pub type Result<T> = std::result::Result<T, Refusal>;

impl Refusal {
    pub fn fatal(cause: impl ToString) -> Self {
        Self::Fatal(Box::new(Problem::MessageRefused(cause.to_string()).error()))
    }

    /// Makes this a failure of the run, and says where in the program it arose.
    pub fn about(self, urn: &Urn, source: Option<resmon_engine::Source>) -> Self {
        match self {
            Self::Thrown(cause) => Self::fatal(cause).about(urn, source),
            Self::Fatal(diagnostic) => Self::Fatal(Box::new(diagnostic.about(urn).at(source))),
            Self::Unanswered => self,
        }
    }
}

impl<E: std::error::Error> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self::Thrown(error.to_string())
    }
}

impl State {
    pub fn send(&self, message: ProgramMessage) {
        if let Some(run) = &self.run
            && !self.ended
        {
            run.send(message);
        }
    }

    pub fn report(&self, diagnostic: Diagnostic) {
        if let Some(run) = &self.run {
            run.report(diagnostic);
        }
    }

    pub fn has_ended(&self) -> bool {
        self.ended || self.run.is_none()
    }

    fn end(&mut self, end: End) {
        self.send(ProgramMessage::End(end));
        self.ended = true;
    }

    fn fail(&mut self, diagnostic: Diagnostic) {
        let cause = diagnostic.message.clone();
        self.report(diagnostic);
        self.end(End::Failed(cause));
    }
}

impl Execution {
    pub fn new(settings: Settings, address: String, run: Arc<dyn Run>) -> Self {
        let mut state = State { run: Some(run), ..State::default() };
        let deleted_first = options::deleted_first(&settings.config).unwrap_or_else(|problem| {
            state.fail(Problem::MessageRefused(problem).error());
            UrnPatterns::default()
        });
        Self {
            settings,
            address,
            deleted_first,
            callbacks: Callbacks::default(),
            stopped: CancellationToken::new(),
            exited: CancellationToken::new(),
            state: Mutex::new(state),
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_dry(&self) -> bool {
        self.settings.kind != PassKind::Apply
    }

    pub fn run(&self) -> Result<Arc<dyn Run>> {
        self.state().run.clone().ok_or(Refusal::Unanswered)
    }

    /// Replies to a request with the result of `work`, or else leaves it open until the program
    /// is killed. SDKs bury any status under stack traces, and take some for a clean shutdown.
    pub async fn serve<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> std::result::Result<Response<T>, Status> {
        self.state().traffic.note();
        let outcome = self.stopped.run_until_cancelled(work).await;
        self.state().traffic.note();
        if self.stopped.is_cancelled() {
            return self.leave_open().await;
        }
        match outcome {
            Some(Ok(reply)) => return Ok(Response::new(reply)),
            Some(Err(Refusal::Thrown(cause))) => return Err(Status::unknown(cause)),
            Some(Err(Refusal::Fatal(diagnostic))) => self.state().fail(*diagnostic),
            Some(Err(Refusal::Unanswered)) => self.state().traffic.abandoned += 1,
            None => {}
        }
        self.leave_open().await
    }

    /// An inline program outlives its pass, and has to be let go. SDKs take this code quietly.
    async fn leave_open<T>(&self) -> std::result::Result<T, Status> {
        if !self.settings.is_hosted {
            return pending().await;
        }
        self.stopped.cancelled().await;
        Err(Status::unavailable("the resource monitor has shut down"))
    }

    /// Sends the engine a request, and waits for its answer.
    pub async fn ask(&self, message: impl FnOnce(RequestId) -> ProgramMessage) -> Result<Answer> {
        let (sender, answer) = oneshot::channel();
        {
            let mut state = self.state();
            if state.ended && state.traffic.signalled {
                let cause = "the program has ended, so it can use no resource or function";
                return Err(Refusal::Thrown(cause.into()));
            }
            state.requests += 1;
            let request = RequestId(state.requests);
            state.waiting.insert(request, sender);
            state.send(message(request));
        }
        answer.await.ok().and_then(|answer| answer.ok()).ok_or(Refusal::Unanswered)
    }

    pub fn answer(&self, request: RequestId, answer: std::result::Result<Answer, Unanswered>) {
        let mut state = self.state();
        state.answers += 1;
        state.traffic.note();
        if let Some(sender) = state.waiting.remove(&request) {
            // The program may have hung up.
            let _ = sender.send(answer);
        }
    }

    /// Waits for a provider. Meanwhile the program's silence does not mean that it is idle.
    pub async fn outside<T>(&self, call: impl Future<Output = T>) -> T {
        struct Counted<'a>(&'a Execution);
        impl Drop for Counted<'_> {
            fn drop(&mut self) {
                self.0.state().traffic.calls_outside -= 1;
            }
        }
        self.state().traffic.calls_outside += 1;
        let _counted = Counted(self);
        call.await
    }

    /// Watches the program's traffic until the pass ends.
    pub async fn watch(&self) {
        loop {
            tokio::time::sleep(TICK).await;
            let mut state = self.state();
            if state.has_ended() {
                return;
            }
            let waiting = !state.waiting.is_empty();
            match state.traffic.tick(waiting) {
                Some(Finding::Idle) => state.send(ProgramMessage::Idle { answers: state.answers }),
                Some(Finding::Stranded) => {
                    state.end(End::Failed("the program waits for something that failed".into()));
                }
                Some(Finding::Silent) => state.report(Problem::ProgramSilent.warning()),
                None => {}
            }
        }
    }

    /// Node's inline host claims the end once no request is open, though a callback may be waiting
    /// for something else. While its claim is unanswered, the callback can still declare or fail.
    pub async fn await_stragglers(&self) {
        if self.state().traffic.open_registrations > 0 {
            return;
        }
        self.state().traffic.note();
        let is_over = |state: MutexGuard<State>| state.ended || state.traffic.has_died_down();
        while !is_over(self.state()) && !self.stopped.is_cancelled() {
            tokio::time::sleep(TICK).await;
        }
    }

    /// The program says that it has declared everything. One with hooks must stay to serve them
    /// during the deletes, so its word has to stand in for its exit.
    pub async fn await_shutdown(&self) {
        {
            let mut state = self.state();
            if state.traffic.open_registrations > 0 {
                // A plugin has finished a component, or the program has left work undone.
                return;
            }
            state.traffic.signalled = true;
            if state.hooks.is_empty() {
                return;
            }
            let end = state.traffic.conclude();
            state.end(end);
        }
        self.stopped.cancelled().await;
    }

    pub fn program_exited(&self, exit: std::result::Result<(), String>) {
        self.exited.cancel();
        let mut state = self.state();
        match exit {
            Err(cause) if state.ended && state.traffic.signalled => {
                state.report(Problem::ProgramFailed(crate::log::plain(&cause)).error());
            }
            Err(cause) => state.end(End::Failed(crate::log::plain(&cause))),
            Ok(()) => {
                let end = state.traffic.conclude();
                state.end(end);
            }
        }
    }

    pub fn stop(&self) {
        self.stopped.cancel();
        let mut state = self.state();
        state.run = None;
        state.waiting.clear();
    }
}
