//! What the program is asked to do: how many commands at once, and the results of its functions.

use std::collections::{BTreeMap, HashMap, VecDeque};

use resmon_model::Value;

use crate::base::halt::HaltState;
use crate::base::reporter::Reporter;
use crate::base::response::ReplyTo;
use crate::base::scheduler::{Scheduler, Signal};
use crate::expr::Computation;
use crate::ids::CallbackId;
use crate::io::Effect;
use crate::program::Callback;

/// The callbacks around creates and deletes.
pub struct Commands {
    parallel: usize,
    queued: VecDeque<(ReplyTo, Callback)>,
    running: BTreeMap<CallbackId, ReplyTo>,
}

impl Commands {
    pub fn new(parallel: usize) -> Self {
        Self { parallel, queued: VecDeque::new(), running: BTreeMap::new() }
    }

    /// `to` gets [`Response::called_back`](crate::base::response::Response::called_back).
    pub fn ask(&mut self, to: ReplyTo, callback: Callback) {
        self.queued.push_back((to, callback));
    }

    pub fn is_idle(&self) -> bool {
        self.queued.is_empty() && self.running.is_empty()
    }

    /// Sends as many as the limit allows. Returns the next that a halt has skipped, if any.
    pub fn dispatch(&mut self, halt: &HaltState, report: &mut Reporter) -> Option<ReplyTo> {
        if halt.is_cancelled() {
            let running = self.running.pop_first().map(|(_, to)| to);
            return running.or_else(|| Some(self.queued.pop_front()?.0));
        }
        while self.running.len() < self.parallel {
            let (to, callback) = self.queued.pop_front()?;
            // One after a create goes ahead all the same, or a sound object would be replaced.
            if halt.is_halted() && matches!(callback, Callback::BeforeDelete(..)) {
                return Some(to);
            }
            let id = CallbackId(report.next_id());
            self.running.insert(id, to);
            report.emit(Effect::Callback(id, report.pass, callback));
        }
        None
    }

    pub fn ended(&mut self, id: CallbackId) -> Option<ReplyTo> {
        self.running.remove(&id)
    }
}

/// The program's functions are pure, so it is asked for each result once.
#[derive(Default)]
pub struct Computations {
    known: HashMap<Digest, Vec<Known>>,
    /// With the place of each in its list.
    asked: HashMap<CallbackId, (Digest, usize)>,
}

/// The key, and each argument as JSON unless it holds an unknown.
type Digest = (u64, Vec<Option<String>>);

struct Known {
    arguments: Vec<Value>,
    id: CallbackId,
    result: Option<Result<Value, String>>,
}

impl Computations {
    pub fn result(&self, computation: &Computation) -> Option<&Result<Value, String>> {
        let mut alike = self.known.get(&digest(computation))?.iter();
        alike.find(|it| it.arguments == computation.arguments)?.result.as_ref()
    }

    /// For one with no result yet. Returns the signal that it has one.
    #[must_use]
    pub fn ask(&mut self, report: &mut Reporter, computation: Computation) -> Signal {
        let digest = digest(&computation);
        let alike = self.known.entry(digest.clone()).or_default();
        if let Some(asked) = alike.iter().find(|it| it.arguments == computation.arguments) {
            return Signal::Computed(asked.id);
        }
        let id = CallbackId(report.next_id());
        self.asked.insert(id, (digest, alike.len()));
        alike.push(Known { arguments: computation.arguments.clone(), id, result: None });
        report.emit(Effect::Callback(id, report.pass, Callback::Compute(computation)));
        Signal::Computed(id)
    }

    pub fn is_idle(&self) -> bool {
        self.asked.is_empty()
    }

    pub fn ended(
        &mut self,
        scheduler: &mut Scheduler,
        id: CallbackId,
        result: Result<Value, String>,
    ) {
        if let Some((digest, index)) = self.asked.remove(&id)
            && let Some(alike) = self.known.get_mut(&digest)
        {
            alike[index].result = Some(result);
            scheduler.wake(&Signal::Computed(id));
        }
    }
}

fn digest(Computation { key, arguments }: &Computation) -> Digest {
    (*key, arguments.iter().map(Value::to_json).collect())
}
