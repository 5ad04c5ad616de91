//! One execution of the program.
//!
//! The program and its callbacks share one thread, and a [`Stack`] cannot leave it. So whenever
//! that thread waits for an answer, nothing else can be about to declare, and it is truly idle.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::rc::Rc;
use std::sync::mpsc::Receiver;

use resmon_proto::v1::client_message::Kind;
use resmon_proto::v1::{self as proto, Answer, Expression, SourcePosition, StartPass, Value};

use crate::stream::Requests;
use crate::{Program, Stack};

pub(crate) type Caller = &'static Location<'static>;
/// Takes the awaited value, or nothing if a resource that it reads has failed.
type Continuation = Box<dyn FnOnce(Option<Value>)>;

pub(crate) struct Execution {
    pub start: StartPass,
    pub depends_on_pass: Cell<bool>,
    requests: Requests,
    last_id: Cell<u64>,
    awaiting: RefCell<HashMap<u64, Continuation>>,
    skipped_callbacks: RefCell<Vec<SourcePosition>>,
    ended: Cell<bool>,
}

impl Execution {
    /// Runs the program and its callbacks, until they finish or `answers` is closed.
    pub fn execute(
        program: &dyn Program,
        start: StartPass,
        requests: Requests,
        answers: &Receiver<Answer>,
    ) {
        let pass = Rc::new(Self {
            start,
            requests,
            depends_on_pass: Cell::default(),
            last_id: Cell::default(),
            awaiting: RefCell::default(),
            skipped_callbacks: RefCell::default(),
            ended: Cell::default(),
        });
        let body = || match program(&Stack::root(pass.clone())) {
            Ok(()) => pass.run_callbacks(answers),
            Err(error) => pass.fail(describe(&*error)),
        };
        if let Err(panic) = catch_unwind(AssertUnwindSafe(body)) {
            pass.fail(format!("the program panicked: {}", panic_message(&*panic)));
        }
        // Callbacks that never ran hold the pass, which holds them.
        drop(pass.awaiting.take());
    }

    fn run_callbacks(&self, answers: &Receiver<Answer>) {
        let mut received = 0;
        while !self.ended.get() && !self.awaiting.borrow().is_empty() {
            let answer = answers.try_recv().or_else(|_| {
                self.send(Kind::Idle(proto::Idle { answers: received }));
                answers.recv()
            });
            let Ok(answer) = answer else { return self.ended.set(true) };
            received += 1;
            let continuation = self.awaiting.borrow_mut().remove(&answer.id);
            if let Some(continuation) = continuation {
                continuation(answer.value);
            }
        }
        self.end(proto::End {
            succeeded: true,
            skipped_callbacks: self.skipped_callbacks.take(),
            depends_on_pass: self.depends_on_pass.get(),
            ..Default::default()
        });
    }

    pub fn send(&self, message: Kind) {
        if !self.ended.get() {
            self.requests.send(self.start.pass, message);
        }
    }

    pub fn next_id(&self) -> u64 {
        self.last_id.update(|id| id + 1);
        self.last_id.get()
    }

    pub fn await_value(&self, value: Expression, caller: Caller, continuation: Continuation) {
        let id = self.next_id();
        self.awaiting.borrow_mut().insert(id, continuation);
        self.send(Kind::AwaitValue(proto::Await {
            id,
            value: Some(value),
            source: source(caller),
        }));
    }

    pub fn skip_callback(&self, caller: Caller) {
        self.skipped_callbacks.borrow_mut().extend(source(caller));
    }

    /// Ends the pass as failed, with a cause that points at the user's line.
    pub fn fail_at(&self, caller: Caller, problem: &str) {
        self.fail(format!("{}:{}: {problem}", caller.file(), caller.line()));
    }

    fn fail(&self, error: String) {
        self.end(proto::End { succeeded: false, error, ..Default::default() });
    }

    fn end(&self, end: proto::End) {
        self.send(Kind::End(end));
        self.ended.set(true);
    }
}

pub(crate) fn source(caller: Caller) -> Option<SourcePosition> {
    Some(SourcePosition {
        file: caller.file().into(),
        line: caller.line(),
        column: caller.column(),
    })
}

/// An error with its causes, on one line.
pub(crate) fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let owned = || panic.downcast_ref::<String>().map(String::as_str);
    panic.downcast_ref::<&str>().copied().or_else(owned).unwrap_or("no message")
}
