//! What the program declares, going by this pass and by the dry passes before or beside it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use resmon_model::call::ProviderSpec;
use resmon_model::{Edges, Entry, EntryId, Kind, Properties, State, Status, Urn, UrnPatterns};
use resmon_problem::{Reason, Source};

use crate::base::cx::Cx;
use crate::base::failure::Fallible;
use crate::base::rules::{Purpose, Rules};
use crate::base::scheduler::Signal;
use crate::declared::data_reads::DataReads;
use crate::declared::graph::Graph;
use crate::declared::node::{Impact, Node};
use crate::declared::program_status::{LeftOut, ProgramStatus};
use crate::declared::selection::Selection;
use crate::event::{Action, Step};
use crate::findings::{Expected, Findings, Forecast, Imports, Survey, Veto};
use crate::ids::NodeId;
use crate::journal::Journal;
use crate::options::Goal;
use crate::scope::{ProviderChange, Scope};

pub struct Declarations {
    rules: Rules,
    pub graph: Graph,
    pub program: ProgramStatus,
    pub selection: Selection,
    /// The objects that this pass imports or reads.
    pub imports: Imports,
    pub data_reads: DataReads,
    /// Who has taken each old URN by alias.
    pub(super) aliased: HashMap<Urn, NodeId>,
    pub renames: HashMap<Urn, EntryId>,
    survey: Option<Arc<Survey>>,
    pub forecast: Option<Arc<Forecast>>,
    /// Entries that look dropped to a survey, but are not trusted to be before the program has ended.
    unconfirmed: HashSet<EntryId>,
    pub side_pass: SidePass,
    /// In a forecast, what it has found so far.
    pub expected: HashMap<EntryId, Expected>,
}

/// How well it is known what the program has dropped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Certainty<'a> {
    /// This pass has seen the whole program.
    Complete,
    /// A survey has.
    Surveyed,
    /// A survey could not run these callbacks.
    Hidden(&'a [Source]),
    Unknown,
}

impl Certainty<'_> {
    pub fn is_known(self) -> bool {
        matches!(self, Self::Complete | Self::Surveyed)
    }
}

/// A survey or a forecast that runs beside this pass, because a step cannot go on without it.
#[derive(Clone, Copy, PartialEq)]
pub enum SidePass {
    None,
    Wanted(Purpose),
    Running,
}

impl Declarations {
    pub fn new(rules: Rules, journal: &Journal, findings: &Findings) -> Self {
        let mut selection;
        if rules.purpose == Purpose::Forecast {
            let scope = Scope { replaces: rules.scope().replaces.clone(), ..Scope::default() };
            selection = Selection::new(&scope, journal);
        } else {
            selection = Selection::new(rules.scope(), journal);
            if let Some(survey) = &findings.survey {
                selection.exclude(&survey.excluded);
            }
        }
        Self {
            graph: Graph::new(rules.setup.stack.clone()),
            program: ProgramStatus::default(),
            selection,
            imports: Imports::default(),
            data_reads: DataReads::new(&rules, findings),
            aliased: HashMap::new(),
            renames: findings.renames.clone(),
            survey: findings.survey.clone(),
            forecast: findings.forecast.clone(),
            unconfirmed: HashSet::new(),
            side_pass: SidePass::None,
            expected: HashMap::new(),
            rules,
        }
    }

    pub fn survey(&self) -> Option<&Arc<Survey>> {
        self.survey.as_ref()
    }

    /// Such a survey costs as much as a preview, so a preview puts it off until it meets a delete. An
    /// apply starts none: with work half done, what is still wanted could look dropped.
    pub fn lacks_planned_survey(&self) -> bool {
        self.rules.plans_surveys()
            && self.rules.purpose == Purpose::Preview
            && self.survey.is_none()
    }

    pub fn take_survey(&mut self) -> Option<Arc<Survey>> {
        self.survey.take()
    }

    pub fn set_survey(&mut self, survey: Arc<Survey>) {
        self.selection.exclude(&survey.excluded);
        self.survey = Some(survey);
    }

    /// Returns the signal that a side pass has ended. It may be another, which was asked for first.
    #[must_use]
    pub fn request_side_pass(&mut self, purpose: Purpose) -> Signal {
        if self.side_pass == SidePass::None {
            self.side_pass = SidePass::Wanted(purpose);
        }
        Signal::Program
    }

    pub fn has_no_side_pass(&self) -> bool {
        self.side_pass == SidePass::None
    }

    pub fn certainty(&self) -> Certainty<'_> {
        let program = &self.program;
        let is_complete = program.has_succeeded()
            && program.analysed
            && program.skipped_callbacks.is_empty()
            && program.undecided.is_empty()
            && !(program.has_failed_nodes && program.has_asked())
            && !self.selection_hides_callbacks();
        if is_complete {
            return Certainty::Complete;
        }
        match &self.survey {
            Some(survey) if survey.skipped_callbacks.is_empty() && !survey.has_undecided => {
                Certainty::Surveyed
            }
            Some(survey) => Certainty::Hidden(&survey.skipped_callbacks),
            None => Certainty::Unknown,
        }
    }

    /// What is left out and has no object answers with unknowns, so callbacks on it never run.
    /// Whoever gives targets has named what is to go, unless such a callback has run before.
    pub fn selection_hides_callbacks(&self) -> bool {
        self.program.has_asked()
            && match self.program.left_out {
                LeftOut::None => false,
                LeftOut::New => !self.selection.has_targets(),
                LeftOut::Vacant => true,
            }
    }

    pub fn is_declared(&self, entry: &Entry) -> bool {
        let is_surveyed = || self.survey.as_ref().is_some_and(|survey| survey.declares(entry));
        self.graph.is_claimed(entry.id) || *self.rules.goal() == Goal::Up && is_surveyed()
    }

    /// The entry's name that one of `patterns` matches. An alias may be about to give it another.
    pub fn name_matching<'a>(
        &'a self,
        patterns: &UrnPatterns,
        entry: &'a Entry,
    ) -> Option<&'a Urn> {
        if patterns.is_empty() {
            return None;
        }
        let claimed = self.graph.claimant(entry.id).map(Node::urn);
        let expected = || Some(&self.expected_of(entry.id)?.urn);
        let surveyed = || self.survey.as_ref()?.entries.get(&entry.id)?.urn.as_ref();
        let declared = claimed.or_else(expected).or_else(surveyed);
        declared.into_iter().chain([&entry.urn]).find(|urn| patterns.matches(urn))
    }

    /// Whether the program has ended without saying what becomes of the entry's object.
    pub fn is_undecided(&self, entry: &Entry) -> bool {
        (entry.kind, entry.status) == (Kind::Managed, Status::Live)
            && !self.graph.is_claimed(entry.id)
            && self.name_matching(&self.program.undecided, entry).is_some()
    }

    pub fn is_unconfirmed(&self, entry: &Entry) -> bool {
        self.unconfirmed.contains(&entry.id)
    }

    /// A component that registers none of its stored children may well declare them in a callback
    /// that the survey never reached.
    pub fn distrust_empty_components(&mut self, journal: &Journal) {
        let is_declared = |id| journal.entry(id).is_some_and(|entry| self.is_declared(entry));
        let empty = journal.entries().filter(|it| {
            it.kind == Kind::Component
                && !it.urn.is_root()
                && self.is_declared(it)
                && !journal.children(it.id).any(is_declared)
        });
        self.unconfirmed = journal.with_descendants(empty.map(|it| it.id)).into_iter().collect();
    }

    fn all_imports(&self) -> impl Iterator<Item = &Imports> {
        let surveyed = self.survey.iter().map(|survey| &survey.imports);
        let expected = self.forecast.iter().map(|forecast| &forecast.imports);
        surveyed.chain(expected).chain([&self.imports])
    }

    /// Whether the program asks for the entry's id, or has found an object like its own.
    pub fn may_import(&self, entry: &Entry) -> bool {
        self.all_imports().any(|imports| imports.may_include(entry))
    }

    /// Whether the program has looked up, in the entry's place, a name that the entry has.
    pub fn may_import_by_name(&self, state: &State, entry: &Entry) -> bool {
        let mut namers = self.all_imports().flat_map(|imports| imports.namers(entry));
        entry.status == Status::Live
            && namers.any(|provider| self.reaches(state, provider, entry) == Some(true))
    }

    /// Whether the program imports or reads a dropped entry's object under another name. Such an
    /// entry never goes early: it keeps its edges until the import is on record.
    pub fn imports_elsewhere(&self, state: &State, entry: &Entry) -> bool {
        let moves = self.rules.scope().provider_change == Some(ProviderChange::Move);
        let mut finders = self.all_imports().flat_map(|imports| imports.finders(entry));
        !self.is_declared(entry)
            && finders.any(|it| self.reaches(state, it, entry).is_some_and(|same| same || !moves))
    }

    /// Whether `provider` leads to the entry's place. `None` if the entry has no provider.
    fn reaches(&self, state: &State, provider: &ProviderSpec, entry: &Entry) -> Option<bool> {
        let own = state.entry(entry.edges.provider?)?;
        let settings = self.rules.settings_of(entry.urn.package());
        Some(settings.place_changes(&own.object.inputs, &provider.settings).is_empty())
    }

    /// Why the program does not let the entry be deleted first, as far as that is known.
    pub fn veto_of(&self, state: &State, entry: &Entry) -> Option<Veto> {
        if let Some(node) = self.graph.claimant(entry.id) {
            return Veto::of(&node.registration);
        }
        let expected = self.expected_of(entry.id);
        if expected.is_none() && self.imports_elsewhere(state, entry) {
            return Some(Veto::ImportedElsewhere);
        }
        let surveyed = || self.survey.as_ref()?.entries.get(&entry.id)?.veto;
        expected.and_then(|it| it.veto).or_else(surveyed)
    }

    /// What the forecast says of an entry.
    pub fn expected_of(&self, entry: EntryId) -> Option<&Expected> {
        self.forecast.as_ref()?.expected.get(&entry)
    }

    /// In a forecast, notes what a node is to be given.
    pub fn expect(&mut self, id: NodeId, entry: EntryId, inputs: &Properties, in_place: bool) {
        if self.rules.steps_as() == Purpose::Forecast {
            let node = &self.graph[id];
            let needs = node.needs.iter().map(|need| need.urn.clone()).collect();
            let veto = Veto::of(&node.registration);
            self.expected.insert(
                entry,
                Expected {
                    urn: node.urn().clone(),
                    inputs: inputs.clone(),
                    needs,
                    veto,
                    in_place,
                    deleted_first: None,
                },
            );
        }
    }

    /// A resource that the entry uses, and that this apply has changed in place. That can make
    /// the entry's object read as gone.
    pub fn changed_dependency(&self, state: &State, entry: &Entry) -> Option<&Urn> {
        if self.rules.is_dry() {
            return None;
        }
        let used = entry.edges.dependencies.iter().flat_map(|id| state.behind(id));
        let mut used = used.filter_map(|id| self.graph.claimant(*id));
        Some(used.find(|node| node.impact == Impact::Changed && node.is(Kind::Managed))?.urn())
    }

    /// Whether a dry pass has given a provider settings that only the apply makes valid, such as
    /// the name of a role that is yet to be created.
    pub fn is_ahead_of_apply(&self, provider: Option<EntryId>) -> bool {
        let Some(id) = provider.and_then(|entry| self.graph.claimant_id(entry)) else {
            return false;
        };
        self.rules.is_dry() && self.graph.needed(id).any(|(_, it)| it.impact != Impact::Same)
    }

    /// The provider of a node whose needs are met.
    pub fn provider_of(&self, cx: &mut Cx, id: NodeId) -> Fallible<Arc<ProviderSpec>> {
        cx.provider(self.graph.provider_entry(id))
    }

    /// A step for a node, as it is declared.
    pub fn step_for(&self, cx: &mut Cx, id: NodeId, action: Action, reason: Reason) -> Step {
        let edges = match action {
            Action::Same => Edges::default(),
            _ => self.graph.edges_of(&cx.journal, id),
        };
        self.step_with(cx, id, &edges, action, reason)
    }

    /// The same, for a node whose edges are at hand.
    pub fn step_with(
        &self,
        cx: &mut Cx,
        id: NodeId,
        edges: &Edges,
        action: Action,
        reason: Reason,
    ) -> Step {
        let node = &self.graph[id];
        Step {
            dependencies: cx.reported_dependencies(edges),
            source: node.registration.source.clone(),
            parent: node.registration.parent.clone(),
            structural: node.is_structural(),
            objects: (cx.rules.reports_objects() && node.is(Kind::Managed)).then(|| {
                let entry = self.graph.entry(&cx.journal, id).map(|it| &**it);
                let mut objects = cx.reported_objects(entry, self.graph.provider_entry(id));
                objects.is_protected = node.options.as_ref().is_some_and(|it| it.protect);
                objects
            }),
            ..cx.report.new_step(node.urn().clone(), action, reason)
        }
    }
}
