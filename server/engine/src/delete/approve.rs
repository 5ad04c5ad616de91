//! The one judge of whether an object may be deleted or replaced. It only reads.
//!
//! An [`Approved`] is made nowhere else, and nothing is scheduled, replaced or deleted without one.

use std::marker::PhantomData;
use std::sync::Arc;

use resmon_model::{Entry, EntryId, Kind, Object, Status, Urn};
use resmon_problem::{Diagnostic, Problem};

use crate::base::cx::Cx;
use crate::base::plan_guard::{Bound, PlanGuard};
use crate::base::rules::Rules;
use crate::declared::declarations::{Certainty, Declarations};
use crate::findings::Veto;
use crate::ids::NodeId;
use crate::journal::Journal;
use crate::options::Goal;

/// All that a judgement rests on.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub rules: &'a Rules,
    pub journal: &'a Journal,
    pub plan: &'a PlanGuard,
    pub declared: &'a Declarations,
    pub deletes: &'a dyn DeleteStatus,
}

/// How the deletes that have been approved so far stand.
pub trait DeleteStatus {
    /// Whether the entry's removal is waiting or under way.
    fn is_scheduled(&self, entry: EntryId) -> bool;
    fn has_failed(&self, entry: EntryId) -> bool;
}

/// Why an entry is to be removed.
#[derive(Clone, Copy)]
pub enum Ground {
    /// It is leaving, and the last pass has ended well.
    Last,
    /// It is leaving, and is to go ahead of creates.
    Early,
    Marked,
    /// The program waits for it to be gone.
    Awaited,
    /// It may be what this node's create has run into.
    Conflict(NodeId),
    /// It has to go before this node's create. It is leaving, or else it is `remade` afterwards.
    MakesRoom {
        node: NodeId,
        remade: bool,
    },
}

/// Why an entry is to become an old half.
#[derive(Clone, Copy)]
pub enum Replacement {
    /// This node, whose entry it is, cannot be updated in place.
    Of(NodeId),
    /// Its node imports another object.
    ByImport,
}

/// What a removal has found, which may stop it.
#[derive(Clone, Copy)]
pub enum Finding<'a> {
    /// This, under the entry's id.
    Object(&'a Object),
    /// An entry that stays reads as the same object. The user may have said whether it is in the
    /// same place.
    Duplicate { other: &'a Entry, user_has_said: bool },
    /// One reads alike, but has another id.
    Lookalike(&'a Entry),
}

/// A removal is about to call the provider.
#[derive(Clone, Copy)]
pub struct Call<'a>(pub &'a Approved);

/// Something to be judged, and what its approval allows.
pub trait Request: Copy {
    type Allows;

    fn judge(self, facts: Facts, entry: &Entry) -> Result<(), Objection>;
}

#[derive(Debug)]
pub struct ToRemove;
pub struct ToReplace;
pub struct ToCall;

#[derive(Clone, Debug, PartialEq)]
pub enum Objection {
    // Protection and retention.
    Protected,
    /// An import protects, so that a program which does not match yet cannot replace the object.
    ProtectedImport,
    /// A command has protected it, or moved it here.
    ProtectedByEdit,
    /// The run's own options protect it.
    Prevented,
    Retained,
    Vetoed(Veto),
    /// It may be the object of this protected entry, and a repair could not bring back what it held.
    MayBeProtected(Urn),

    // Targets.
    LeftOut,
    HolderLeftOut(Urn),

    // The preview.
    NotShown(Bound),
    ShownAsForgotten,

    // The place.
    OtherPlace,
    Namesake,
    /// Its object reads as that of this entry, whose place may or may not be another.
    PlaceUnsettled(Urn),

    // Certainty that it is not wanted.
    Declared,
    Uncertain,
    /// A part of the program that the preview could not run may declare it.
    Undecided,
    /// Its component has registered none of its old children.
    Unconfirmed,
    MayBeImported,
    MayBeImportedByName,
    /// An old half stays while it may be the only one that works.
    SuccessorFailed,
    /// A create in doubt can be settled only through its provider.
    NeededForDoubt,
    /// It could not be made again, since its step is over.
    StepIsOver,

    DeleteFailed,
}

#[must_use]
#[derive(Debug)]
pub struct Approved<Allows = ToRemove> {
    entry: Arc<Entry>,
    deletes_object: bool,
    allows: PhantomData<Allows>,
}

impl<Allows> Approved<Allows> {
    /// As it was when it was approved.
    pub fn entry(&self) -> &Arc<Entry> {
        &self.entry
    }

    /// Otherwise the entry is only forgotten.
    pub fn deletes_object(&self) -> bool {
        self.deletes_object
    }
}

pub fn approve<R: Request>(
    facts: Facts,
    entry: &Arc<Entry>,
    request: R,
) -> Result<Approved<R::Allows>, Objection> {
    check(facts, entry, request)?;
    match facts.plan.omits_destroy(facts.rules, entry) {
        Some(plan) => Err(Objection::NotShown(plan)),
        None => Ok(Approved {
            entry: entry.clone(),
            deletes_object: facts.deletes_object(entry),
            allows: PhantomData,
        }),
    }
}

/// All of [`approve`] but the preview, for choosing what to ask for. What a preview did not show
/// is not passed over: it stops the run.
pub fn check(facts: Facts, entry: &Entry, request: impl Request) -> Result<(), Objection> {
    request.judge(facts, entry)
}

impl Request for Ground {
    type Allows = ToRemove;

    fn judge(self, facts: Facts, entry: &Entry) -> Result<(), Objection> {
        // The journal removes a join when nothing has an edge to it.
        object_if(entry.is_join(), Objection::Declared)?;
        match self {
            Self::Last => last(facts, entry),
            Self::Early => early(facts, entry),
            Self::Marked => marked(facts, entry),
            Self::Awaited => awaited(facts, entry),
            Self::Conflict(node) => conflict(facts, entry, node),
            Self::MakesRoom { node, remade } => makes_room(facts, entry, node, remade),
        }
    }
}

impl Request for Replacement {
    type Allows = ToReplace;

    fn judge(self, facts: Facts, entry: &Entry) -> Result<(), Objection> {
        match self {
            Self::Of(node) => replaced(facts, entry, node),
            Self::ByImport => unprotected(facts, entry),
        }
    }
}

impl Request for Finding<'_> {
    type Allows = ();

    fn judge(self, facts: Facts, entry: &Entry) -> Result<(), Objection> {
        let Facts { rules, journal, .. } = facts;
        match self {
            Self::Object(found) => object_if(found.contradicts(&entry.object), Objection::Namesake),
            Self::Duplicate { other, user_has_said } => {
                let is_settled = user_has_said
                    || rules.same_place(journal, other.edges.provider, entry.edges.provider);
                object_if(!is_settled, Objection::PlaceUnsettled(other.urn.clone()))
            }
            Self::Lookalike(other) => {
                object_if(facts.is_protected(other), Objection::MayBeProtected(other.urn.clone()))
            }
        }
    }
}

impl Request for Call<'_> {
    type Allows = ToCall;

    fn judge(self, facts: Facts, entry: &Entry) -> Result<(), Objection> {
        unprotected(facts, entry)?;
        object_if(!self.0.deletes_object() || !facts.deletes_object(entry), Objection::Retained)?;
        object_if(facts.plan.only_forgets(entry), Objection::ShownAsForgotten)
    }
}

fn last(facts: Facts, entry: &Entry) -> Result<(), Objection> {
    let Facts { rules, journal, declared, .. } = facts;
    targeted(facts, entry)?;
    object_if(facts.deletes.has_failed(entry.id), Objection::DeleteFailed)?;
    if entry.kind == Kind::Provider && entry.edges.dependencies.is_empty() {
        let is_needed = journal.drafts().any(|draft| draft.edges.provider == Some(entry.id));
        object_if(is_needed, Objection::NeededForDoubt)?;
    }
    if entry.status == Status::Replaced {
        successor_is_sound(facts, entry)?;
    } else if rules.is_dry() {
        object_if(declared.is_undecided(entry), Objection::Undecided)?;
        // A preview shows the most that the apply may do, so it need not be sure.
        object_if(declared.is_declared(entry), Objection::Declared)?;
        object_if(declared.selection_hides_callbacks(), Objection::Uncertain)?;
    } else {
        // A survey may have seen more declared than the apply has.
        object_if(declared.graph.is_claimed(entry.id), Objection::Declared)?;
        object_if(declared.certainty() != Certainty::Complete, Objection::Uncertain)?;
    }
    if entry.status == Status::Vacant || entry.kind == Kind::External {
        return Ok(());
    }
    unprotected(facts, entry)
}

fn early(facts: Facts, entry: &Entry) -> Result<(), Objection> {
    let Facts { journal, declared, .. } = facts;
    object_if(declared.is_declared(entry), Objection::Declared)?;
    unprotected(facts, entry)?;
    targeted(facts, entry)?;
    object_if(declared.may_import(entry), Objection::MayBeImported)?;
    object_if(declared.may_import_by_name(journal, entry), Objection::MayBeImportedByName)?;
    if entry.status == Status::Replaced {
        successor_is_sound(facts, entry)?;
    } else {
        object_if(declared.is_unconfirmed(entry), Objection::Unconfirmed)?;
        object_if(!declared.certainty().is_known(), Objection::Uncertain)?;
    }
    object_if(facts.deletes.has_failed(entry.id), Objection::DeleteFailed)
}

fn marked(facts: Facts, entry: &Entry) -> Result<(), Objection> {
    let Facts { journal, declared, .. } = facts;
    object_if(!journal.is_marked(entry.id), Objection::Uncertain)?;
    targeted(facts, entry)?;
    object_if(declared.imports_elsewhere(journal, entry), Objection::MayBeImported)?;
    unprotected(facts, entry)?;
    let is_imported =
        entry.owns_object() && declared.veto_of(journal, entry) == Some(Veto::Imported);
    object_if(is_imported, Objection::Vetoed(Veto::Imported))
}

fn awaited(facts: Facts, entry: &Entry) -> Result<(), Objection> {
    let Facts { journal, declared, .. } = facts;
    object_if(declared.is_declared(entry), Objection::Declared)?;
    object_if(entry.owns_object() && !facts.deletes_object(entry), Objection::Retained)?;
    object_if(declared.imports_elsewhere(journal, entry), Objection::MayBeImported)?;
    let is_certain = journal.is_marked(entry.id) || declared.certainty().is_known();
    object_if(!is_certain, Objection::Uncertain)?;
    unprotected(facts, entry)?;
    targeted(facts, entry)
}

fn conflict(facts: Facts, entry: &Entry, node: NodeId) -> Result<(), Objection> {
    let Facts { rules, journal, declared, .. } = facts;
    let graph = &declared.graph;
    if graph[node].entry != Some(entry.id) {
        object_if(declared.is_declared(entry), Objection::Declared)?;
        unprotected(facts, entry)?;
        object_if(!facts.deletes_object(entry), Objection::Retained)?;
        return early(facts, entry);
    }
    unprotected(facts, entry)?;
    object_if(!facts.deletes_object(entry), Objection::Retained)?;
    let creates_first = graph[node].registration.options.delete_before_replace == Some(false);
    object_if(creates_first, Objection::Vetoed(Veto::CreatesFirst))?;
    let is_here = rules.same_place(journal, entry.edges.provider, graph.provider_entry(node));
    object_if(!is_here, Objection::OtherPlace)
}

fn makes_room(facts: Facts, entry: &Entry, node: NodeId, remade: bool) -> Result<(), Objection> {
    let Facts { journal, declared, deletes, .. } = facts;
    let is_own = declared.graph[node].entry == Some(entry.id);
    let is_scheduled = deletes.is_scheduled(entry.id);
    if !is_own
        && !is_scheduled
        && facts.deletes_object(entry)
        && let Some(veto) = declared.veto_of(journal, entry)
    {
        return Err(Objection::Vetoed(veto));
    }
    object_if(deletes.has_failed(entry.id), Objection::DeleteFailed)?;
    unprotected(facts, entry)?;
    if !is_own {
        targeted(facts, entry)?;
        let is_over = declared.graph.claimant(entry.id).is_some_and(|it| it.result.is_some());
        object_if(is_over, Objection::StepIsOver)?;
    }
    let mut holders = journal.holders(entry.id).filter_map(|id| journal.entry(id));
    if let Some(holder) = holders.find(|it| it.id != entry.id && !declared.selection.covers(it)) {
        return Err(Objection::HolderLeftOut(holder.urn.clone()));
    }
    if remade || is_scheduled { Ok(()) } else { early(facts, entry) }
}

fn replaced(facts: Facts, entry: &Entry, node: NodeId) -> Result<(), Objection> {
    let node = &facts.declared.graph[node];
    let given = &node.registration.options;
    object_if(facts.is_prevented(entry), Objection::Prevented)?;
    // Unlike a delete, a replacement may come with the change that turns protection off.
    if node.options.as_ref().is_some_and(|options| options.protect) {
        unprotected(facts, entry)?;
    }
    let is_protected_import = entry.options.protect && entry.options.import_id.is_some();
    object_if(is_protected_import && given.protect.is_none(), Objection::ProtectedImport)?;
    let stays = entry.options.protect && entry.options.protect_stays && given.protect.is_none();
    object_if(stays || facts.is_newcomer(entry), Objection::ProtectedByEdit)?;
    object_if(given.import_id.is_some(), Objection::Vetoed(Veto::Imported))
}

fn unprotected(facts: Facts, entry: &Entry) -> Result<(), Objection> {
    object_if(entry.options.protect || facts.is_newcomer(entry), Objection::Protected)?;
    object_if(facts.is_prevented(entry), Objection::Prevented)
}

fn targeted(facts: Facts, entry: &Entry) -> Result<(), Objection> {
    object_if(!facts.declared.selection.covers(entry), Objection::LeftOut)
}

fn successor_is_sound(facts: Facts, old: &Entry) -> Result<(), Objection> {
    let has_failed = facts.declared.graph.find(&old.urn).is_some_and(|node| node.has_failed());
    object_if(has_failed, Objection::SuccessorFailed)
}

fn object_if(condition: bool, objection: Objection) -> Result<(), Objection> {
    if condition { Err(objection) } else { Ok(()) }
}

impl<'a> Facts<'a> {
    pub fn new(cx: &'a Cx, declared: &'a Declarations, deletes: &'a dyn DeleteStatus) -> Self {
        Self { rules: &cx.rules, journal: &cx.journal, plan: &cx.plan, declared, deletes }
    }

    /// Whether the entry's removal would delete an object, and not only forget one.
    pub fn deletes_object(self, entry: &Entry) -> bool {
        entry.owns_object() && !entry.options.retain_on_delete && !self.is_to_be_forgotten(entry)
    }

    pub fn is_to_be_forgotten(self, entry: &Entry) -> bool {
        self.declared.name_matching(&self.rules.setup.forgets, entry).is_some()
    }

    pub fn is_protected(self, entry: &Entry) -> bool {
        entry.options.protect || self.is_prevented(entry) || self.is_newcomer(entry)
    }

    /// A program that is older than a move must not undo it. A destroy or a marker is meant.
    fn is_newcomer(self, entry: &Entry) -> bool {
        entry.options.newcomer
            && *self.rules.goal() != Goal::Destroy
            && !self.journal.is_marked(entry.id)
    }

    /// An old half is not: its replacement was allowed when it was made.
    fn is_prevented(self, entry: &Entry) -> bool {
        (entry.kind, entry.status) == (Kind::Managed, Status::Live)
            && self.declared.name_matching(&self.rules.setup.protects, entry).is_some()
    }

    pub fn may_go_early(self, entry: &Entry) -> bool {
        check(self, entry, Ground::Early).is_ok()
    }
}

impl Objection {
    /// For where the asker has nothing more particular to say.
    pub fn error(self, entry: &Entry) -> Diagnostic {
        let (urn, old_half) = (entry.urn.clone(), entry.status == Status::Replaced);
        let problem = match self {
            Self::Protected if !entry.options.protect => Problem::MovedButNotDeclared(urn),
            Self::Protected => Problem::Protected(urn),
            Self::Prevented => Problem::DeletePrevented(vec![urn]),
            Self::NotShown(plan) => Problem::NotPreviewed { urn, saved: plan == Bound::Saved },
            Self::ShownAsForgotten => Problem::PreviewedAsForgotten,
            Self::Namesake => Problem::Namesake { urn, old_half },
            Self::PlaceUnsettled(other) => Problem::DuplicateElsewhere(other),
            Self::MayBeProtected(other) => Problem::DuplicateProtected { urn, old_half, other },
            _ => Problem::DeleteNotApproved,
        };
        problem.error().about(&entry.urn)
    }
}

#[cfg(test)]
mod tests;
