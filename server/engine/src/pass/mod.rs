//! A pass: one execution of the program against one state.
//!
//! Each registration is a [`node::Node`] and each delete a removal. Either goes as far as it can, then
//! waits for a [`Signal`] or a provider's reply. Waking goes through one queue of [`Task`]s, so the
//! work for an event is in proportion to its edges and no chain, however long, deepens the stack.
//! A dry pass runs the same code on a copy of the state, and its calls change nothing.

mod binding;
mod calls;
mod cycles;
mod deletes;
mod drift;
mod evaluate;
mod forecast;
mod intake;
mod knowledge;
mod needs;
mod node;
mod outputs;
mod place;
mod places;
mod providers;
mod reading;
mod recovery;
mod refresh;
mod renames;
mod replies;
mod report;
mod stages;
mod steps;
mod targets;

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;

pub(crate) use forecast::Forecast;
pub(crate) use knowledge::{Knowledge, Setup};
use node::{NodeId, Nodes};
use resmon_model::{EntryId, Properties, State, Urn};
pub(crate) use stages::Beside;

use crate::journal::Journal;
use crate::outbox::Outbox;
use crate::{Effect, PassId, PassKind, Plan, Scope};

/// Keeps one huge stack from starving the other runs of a daemon: a few milliseconds of work.
const TASKS_PER_POLL: usize = 1024;

pub(crate) struct Pass {
    id: PassId,
    kind: PassKind,
    setup: Arc<Setup>,
    knowledge: Knowledge,
    journal: Journal,
    /// In a dry pass, the real state.
    untouched: Option<State>,
    stage: stages::Stage,
    program: intake::Program,

    nodes: Nodes,
    cycles: cycles::Cycles,
    deletes: deletes::Deletes,
    providers: providers::Providers,
    places: places::Places,
    /// How objects were found to differ from their entries, until their steps are decided.
    drift: HashMap<EntryId, drift::Drift>,
    selection: targets::Selection,
    /// The creates that earlier runs left in doubt.
    doubts: HashMap<Urn, EntryId>,
    /// In a survey, the new resources and dropped entries that show no difference.
    lookalikes: Vec<(Urn, EntryId)>,

    tasks: VecDeque<Task>,
    /// The last call to `work` found nothing more to do.
    exhausted: bool,
    waiting: HashMap<Signal, Vec<Task>>,
    calls: calls::Calls,
    /// Entries that a step, an unlink or a delete is working on.
    busy: HashSet<EntryId>,
    effects: Vec<Effect>,
    /// Counts the ids given to calls, timers and steps.
    serial: u64,

    /// What a preview has shown.
    plan: Option<Plan>,
    /// Set in a preview that is run only to make this.
    forecast: Option<Forecast>,
    /// The resources and stack outputs that the pass has changed.
    changed: BTreeSet<String>,
    touched_state: bool,
    repeat: bool,
    failed: bool,
    halt: Option<Halt>,
}

/// Why nothing new starts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Halt {
    /// A replacement whose old half is already gone may still be created.
    Failed,
    Cancelled,
}

enum Task {
    Node(NodeId),
    Relink(NodeId),
    Removal(EntryId),
    Resume(Box<dyn FnOnce(&mut Pass) + Send + Sync>),
}

/// Something to wait for. A task that is woken looks again, and may wait again.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Signal {
    /// The resource has been registered, or has got further.
    Node(Urn),
    /// The entry is no longer busy, or its removal has got further.
    Entry(EntryId),
    /// The cycle has settled or failed.
    Cycle(usize),
    /// More is known of where this provider's settings lead.
    Place(EntryId),
    /// All that the coming deletes put at risk has been read.
    Watched,
    /// The deletes that go before any create are done.
    Gate,
    /// The program is idle or has ended, or a survey has told what it declares.
    Program,
    /// The program is idle or has ended, and nothing else can move.
    Quiet,
}

/// What a pass leaves to its run.
pub(crate) struct Ended {
    /// The real state, also after a dry pass.
    pub state: State,
    pub outputs: Properties,
    pub knowledge: Knowledge,
    pub plan: Option<Plan>,
    pub forecast: Option<Forecast>,
    pub changed: BTreeSet<String>,
    pub touched_state: bool,
    /// It did more than note how objects stand, or has something to show.
    pub needs_consent: bool,
    /// Another pass of the same kind is called for.
    pub repeat: bool,
    pub failed: bool,
}

impl Pass {
    pub fn new(
        id: PassId,
        kind: PassKind,
        setup: Arc<Setup>,
        state: State,
        knowledge: Knowledge,
    ) -> Self {
        let journal = Journal::new(state);
        let mut selection = targets::Selection::new(&setup.options.scope, &journal);
        knowledge.census.iter().for_each(|census| selection.heed(census));
        Self {
            id,
            kind,
            untouched: (kind != PassKind::Apply).then(|| State::clone(&journal)),
            stage: stages::Stage::New,
            program: intake::Program::default(),
            nodes: Nodes::default(),
            cycles: cycles::Cycles::default(),
            deletes: deletes::Deletes::default(),
            providers: providers::Providers::default(),
            places: places::Places::default(),
            drift: HashMap::new(),
            selection,
            doubts: journal.drafts().map(|draft| (draft.urn.clone(), draft.id)).collect(),
            lookalikes: Vec::new(),
            tasks: VecDeque::new(),
            exhausted: false,
            waiting: HashMap::new(),
            calls: calls::Calls::new(&setup.options),
            busy: HashSet::new(),
            effects: Vec::new(),
            serial: u64::from(id.0) << 32,
            plan: (kind == PassKind::Preview).then(|| Plan::new(&journal, &setup.options.scope)),
            forecast: None,
            changed: BTreeSet::new(),
            touched_state: false,
            repeat: false,
            failed: false,
            halt: None,
            setup,
            knowledge,
            journal,
        }
    }

    /// Makes a new preview one that is bound by nothing, leaves nothing out and shows nothing.
    pub fn into_forecast(mut self) -> Self {
        let replaces = self.setup.options.scope.replaces.clone();
        let scope = Scope { replaces, ..Scope::default() };
        self.selection = targets::Selection::new(&scope, &self.journal);
        (self.plan, self.knowledge.saved, self.knowledge.shown) = (None, None, None);
        Self { forecast: Some(Forecast::default()), ..self }
    }

    pub fn id(&self) -> PassId {
        self.id
    }

    pub fn kind(&self) -> PassKind {
        self.kind
    }

    /// Does a bounded amount of work, and puts what comes of it into the outbox.
    pub fn work(&mut self, outbox: &mut Outbox) {
        self.exhausted = false;
        for _ in 0..TASKS_PER_POLL {
            match self.tasks.pop_front() {
                Some(Task::Node(id)) => self.advance_node(id),
                Some(Task::Relink(id)) => self.advance_relink(id),
                Some(Task::Removal(id)) => self.advance_removal(id),
                Some(Task::Resume(resume)) => resume(self),
                None if self.advance_stage() => {}
                None => {
                    self.exhausted = true;
                    break;
                }
            }
        }
        self.dispatch_calls();
        let changes = self.journal.take_changes();
        self.touched_state |= !changes.is_empty();
        if !self.is_dry() {
            outbox.record(changes);
        }
        self.effects.drain(..).for_each(|effect| outbox.push(effect));
    }

    pub fn has_work(&self) -> bool {
        !self.exhausted || !self.tasks.is_empty()
    }

    pub fn end(mut self) -> Ended {
        // What an apply made in a callback was hidden from the survey, but is not dropped.
        if let Some(census) =
            self.knowledge.census.as_mut().filter(|_| self.repeat && self.kind == PassKind::Apply)
        {
            Arc::make_mut(census)
                .urns
                .extend(self.nodes.iter().map(|(_, node)| node.urn().clone()));
        }
        if let Some(forecast) = &mut self.forecast {
            forecast.objects = std::mem::take(&mut self.nodes.objects);
        }
        let outputs = self.journal.outputs().clone();
        let needs_consent = self.journal.decided || !self.changed.is_empty();
        let Self { knowledge, plan, forecast, changed, touched_state, repeat, .. } = self;
        let state = self.untouched.unwrap_or_else(|| self.journal.into_state());
        Ended {
            state,
            outputs,
            knowledge,
            plan,
            forecast,
            changed,
            touched_state,
            needs_consent,
            repeat,
            failed: self.failed || self.halt.is_some(),
        }
    }

    pub fn halt(&mut self, halt: Halt) {
        if self.halt < Some(halt) {
            self.halt = Some(halt);
            self.withdraw_queued_calls();
            self.exhausted = false;
        }
    }

    fn is_dry(&self) -> bool {
        self.kind != PassKind::Apply
    }

    /// Whether it only finds something out for another pass. It reports no step, and deletes nothing.
    fn is_silent(&self) -> bool {
        self.kind == PassKind::Survey || self.is_forecast()
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn wait(&mut self, signal: Signal, task: Task) {
        self.waiting.entry(signal).or_default().push(task);
    }

    /// Returns whether anything was waiting.
    fn wake(&mut self, signal: &Signal) -> bool {
        self.waiting.remove(signal).map(|tasks| self.tasks.extend(tasks)).is_some()
    }

    fn later(&mut self, resume: impl FnOnce(&mut Self) + Send + Sync + 'static) {
        self.tasks.push_back(Task::Resume(Box::new(resume)));
    }

    fn release(&mut self, entry: EntryId) {
        self.busy.remove(&entry);
        self.wake(&Signal::Entry(entry));
    }
}
