//! Changes to a state that need no provider: the `state` commands.

use std::collections::BTreeSet;
use std::sync::Arc;

use resmon_model::{
    Change, Entry, EntryId, Kind, LooseAddresses, Options, Pending, State, Status, Urn, UrnPattern,
    nearest,
};
use resmon_problem::EditProblem;

use crate::journal::Journal;

/// Each is described with its call in `resmon/v1/stacks.proto`.
#[derive(Clone, Debug)]
pub enum Edit {
    PendDelete { with_dependents: bool },
    Unpend { with_dependents: bool },
    Forget { with_dependents: bool, force: bool },
    ForgetReplaced { force: bool },
    Protect { all: bool },
    Unprotect { all: bool },
    Rename { name: String },
    Taint { undo: bool },
}

impl Edit {
    /// The command, as it is typed.
    pub fn operation(&self) -> &'static str {
        match self {
            Self::PendDelete { .. } => "state pend-delete",
            Self::Unpend { .. } => "state unpend",
            Self::Forget { .. } | Self::ForgetReplaced { .. } => "state delete",
            Self::Protect { .. } => "state protect",
            Self::Unprotect { .. } => "state unprotect",
            Self::Rename { .. } => "state rename",
            Self::Taint { undo: false } => "state taint",
            Self::Taint { undo: true } => "state untaint",
        }
    }
}

#[derive(Debug)]
pub struct Edited {
    /// One commit.
    pub changes: Vec<Change>,
    pub urns: Vec<Urn>,
}

/// The text names the cause and the way out.
#[derive(Debug, PartialEq)]
pub enum Refusal {
    NotFound(String),
    Unsafe(String),
}

impl From<EditProblem> for Refusal {
    fn from(problem: EditProblem) -> Self {
        match problem {
            EditProblem::Ambiguous(..)
            | EditProblem::Loose(_)
            | EditProblem::NoSuchResource { .. } => Self::NotFound(problem.to_string()),
            _ => Self::Unsafe(problem.to_string()),
        }
    }
}

/// What a command names: one resource, or all those in a Terraform address.
struct Named {
    first: Urn,
    all: BTreeSet<Urn>,
}

/// `resource` is a URN, an address, a name that only one resource has, or a Terraform address.
pub fn apply(state: State, resource: &str, edit: &Edit) -> Result<Edited, Refusal> {
    let mut journal = Journal::new(state);
    let journal = &mut journal;
    let urns = match edit {
        Edit::Protect { all: true } => protect(journal, true, |entry| {
            entry.kind == Kind::Managed && entry.status == Status::Live
        }),
        Edit::Protect { all: false } => {
            let named = find(journal, resource)?;
            // As in a program, where children take their parent's protection.
            let family = BTreeSet::from_iter(journal.with_descendants(entries_of(journal, &named)));
            protect(journal, true, |entry| {
                family.contains(&entry.id) && entry.status != Status::Replaced
            })
        }
        Edit::Unprotect { all: true } => protect(journal, false, |_| true),
        Edit::Unprotect { all: false } => {
            let named = find(journal, resource)?;
            // No program would ever lift what a command has given to its children.
            let family = BTreeSet::from_iter(journal.with_descendants(entries_of(journal, &named)));
            protect(journal, false, |entry| {
                let is_by_command = entry.options.protect_stays || entry.options.newcomer;
                named.all.contains(&entry.urn) || is_by_command && family.contains(&entry.id)
            })
        }
        Edit::PendDelete { with_dependents } => {
            pend_delete(journal, &find_exactly(journal, resource)?, *with_dependents)?
        }
        Edit::Unpend { with_dependents } => {
            unpend(journal, &find(journal, resource)?, *with_dependents)?
        }
        Edit::Forget { with_dependents, force } => {
            forget(journal, &find_exactly(journal, resource)?, *with_dependents, *force)?
        }
        Edit::ForgetReplaced { force } => {
            forget_replaced(journal, &find_exactly(journal, resource)?, *force)?
        }
        Edit::Rename { name } => match find(journal, resource)? {
            named if named.all.len() == 1 => rename(journal, &named, name)?,
            named => {
                return Err(
                    EditProblem::Ambiguous(resource.into(), Vec::from_iter(named.all)).into()
                );
            }
        },
        Edit::Taint { undo: true } => taint(journal, &find(journal, resource)?, false)?,
        Edit::Taint { undo: false } => taint(journal, &find_exactly(journal, resource)?, true)?,
    };
    Ok(Edited { changes: journal.take_changes(), urns })
}

/// For showing them: `resource` is as in [`apply`].
pub fn resources_meant(state: &State, resource: &str) -> Result<BTreeSet<Urn>, Refusal> {
    Ok(find(state, resource)?.all)
}

pub(crate) fn resources_named(state: &State, resource: &str) -> Result<BTreeSet<Urn>, Refusal> {
    Ok(find_exactly(state, resource)?.all)
}

fn find(state: &State, resource: &str) -> Result<Named, EditProblem> {
    let entries = || state.entries().filter(|entry| !entry.is_join());
    let known = || entries().chain(state.drafts()).map(|entry| &entry.urn);
    let pattern = UrnPattern::new(resource);
    if let Some(urn) = known().find(|urn| pattern.spells_out(urn)) {
        return Ok(Named { first: urn.clone(), all: [urn.clone()].into() });
    }
    let found: BTreeSet<&Urn> = known().filter(|urn| pattern.matches(urn)).collect();
    match found.first() {
        Some(&first) if found.len() == 1 || found.iter().all(|urn| pattern.contains(urn)) => {
            Ok(Named { first: first.clone(), all: found.into_iter().cloned().collect() })
        }
        Some(_) => {
            Err(EditProblem::Ambiguous(resource.into(), found.into_iter().cloned().collect()))
        }
        None => {
            let name = resource.rsplit("::").next().unwrap_or(resource);
            let near = nearest(name, known().map(Urn::name))
                .and_then(|name| known().find(|urn| urn.name() == name));
            Err(EditProblem::NoSuchResource { name: resource.into(), nearest: near.cloned() })
        }
    }
}

/// For an edit that costs an object, or the record of one.
fn find_exactly(state: &State, resource: &str) -> Result<Named, EditProblem> {
    let (named, loose) = (find(state, resource)?, LooseAddresses::among(&[resource.into()]));
    named.all.iter().try_for_each(|urn| loose.check(urn))?;
    Ok(named)
}

fn entries_of(journal: &Journal, named: &Named) -> Vec<EntryId> {
    journal.entries().filter(|entry| named.all.contains(&entry.urn)).map(|entry| entry.id).collect()
}

/// `roots` and their dependents, unless those were not asked for or one of them all is protected.
fn affected(
    journal: &Journal,
    urn: &Urn,
    roots: &[EntryId],
    with_dependents: bool,
    force: bool,
) -> Result<Vec<EntryId>, EditProblem> {
    let all = journal.with_dependents(roots.iter().copied(), |_| true);
    if !force {
        refuse_protected(journal, &all)?;
    }
    if all.len() > roots.len() && !with_dependents {
        let dependents = journal.urns(&all[roots.len()..]).cloned().collect();
        return Err(EditProblem::HasDependents(urn.clone(), dependents));
    }
    Ok(all)
}

fn refuse_protected(journal: &Journal, ids: &[EntryId]) -> Result<(), EditProblem> {
    let is_protected = |id: &&EntryId| journal.entry(**id).is_some_and(|it| it.options.protect);
    let all: Vec<Urn> = journal.urns(ids.iter().filter(is_protected)).cloned().collect();
    let Some(first) = all.first().cloned() else { return Ok(()) };
    Err(EditProblem::Protected { first, all })
}

fn pend_delete(
    journal: &mut Journal,
    named: &Named,
    with_dependents: bool,
) -> Result<Vec<Urn>, EditProblem> {
    // What still uses an old half of the resource counts among its dependents.
    let is_root = |entry: &&Arc<Entry>| {
        named.all.contains(&entry.urn)
            && (with_dependents
                || journal.current(&entry.urn).is_none_or(|live| live.id == entry.id))
    };
    let roots: Vec<EntryId> = journal.entries().filter(is_root).map(|entry| entry.id).collect();
    let urn = &named.first;
    if roots.is_empty() {
        return Err(EditProblem::InDoubt(urn.clone()));
    }
    let marked = |id: &EntryId| journal.is_marked(*id);
    let dependents_marked =
        journal.with_dependents(roots.iter().copied(), |_| true)[roots.len()..].iter().all(marked);
    let all = affected(journal, urn, &roots, with_dependents || dependents_marked, false)?;
    let retained = all.iter().filter(|id| {
        journal.entry(**id).is_some_and(|it| it.owns_object() && it.options.retain_on_delete)
    });
    if let Some(retained) = journal.urns(retained).next() {
        return Err(EditProblem::Retained(retained.clone()));
    }
    all.iter().for_each(|id| journal.set_pending(*id, Some(Pending::Marked)));
    Ok(journal.urns(&all).cloned().collect())
}

fn unpend(
    journal: &mut Journal,
    named: &Named,
    with_dependents: bool,
) -> Result<Vec<Urn>, EditProblem> {
    let marked = |id: &EntryId| journal.is_marked(*id);
    let mut kept = entries_of(journal, named);
    if !kept.iter().any(marked) {
        return Err(EditProblem::NoMarker(named.first.clone()));
    }
    if with_dependents {
        kept = journal.with_dependents(kept, |_| true);
    }
    let unmarked: Vec<EntryId> =
        journal.with_dependencies(kept).into_iter().filter(marked).collect();
    unmarked.iter().for_each(|id| journal.set_pending(*id, None));
    Ok(journal.urns(&unmarked).cloned().collect())
}

fn forget(
    journal: &mut Journal,
    named: &Named,
    with_dependents: bool,
    force: bool,
) -> Result<Vec<Urn>, EditProblem> {
    let drafts = journal.drafts().filter(|draft| named.all.contains(&draft.urn));
    let (doubted, urns): (Vec<EntryId>, BTreeSet<Urn>) =
        drafts.map(|draft| (draft.id, draft.urn.clone())).unzip();
    if !doubted.is_empty() {
        // The doubt goes first and alone, so that dismissing it cannot cost the live entry.
        doubted.into_iter().for_each(|id| journal.set_intent(id, None));
        return Ok(urns.into_iter().collect());
    }
    let all = affected(journal, &named.first, &entries_of(journal, named), with_dependents, force)?;
    let urns = journal.urns(&all).cloned().collect();
    all.into_iter().rev().for_each(|id| journal.remove(id));
    Ok(urns)
}

/// For objects that can no longer be reached, as on a server that is gone for good.
fn forget_replaced(
    journal: &mut Journal,
    named: &Named,
    force: bool,
) -> Result<Vec<Urn>, EditProblem> {
    let is_old =
        |entry: &&Arc<Entry>| named.all.contains(&entry.urn) && entry.status == Status::Replaced;
    let old: Vec<EntryId> = journal.entries().filter(is_old).map(|entry| entry.id).collect();
    if old.is_empty() {
        return Err(EditProblem::NoOldHalf(named.first.clone()));
    }
    let reached =
        journal.entries().filter(|it| it.edges.provider.is_some_and(|id| old.contains(&id)));
    let all: Vec<EntryId> = reached.map(|entry| entry.id).chain(old.iter().copied()).collect();
    if !force {
        refuse_protected(journal, &all)?;
    }
    let urns = journal.urns(&all).cloned().collect();
    all.into_iter().for_each(|id| journal.remove(id));
    Ok(urns)
}

fn protect(journal: &mut Journal, on: bool, chosen: impl Fn(&Entry) -> bool) -> Vec<Urn> {
    let set = |options: &Options| Options {
        protect: on,
        protect_stays: on,
        newcomer: on && options.newcomer,
        ..options.clone()
    };
    let is_changed = |entry: &&Arc<Entry>| chosen(entry) && *entry.options != set(&entry.options);
    let ids = Vec::from_iter(journal.entries().filter(is_changed).map(|entry| entry.id));
    ids.iter().for_each(|id| journal.edit(*id, |entry| entry.options = set(&entry.options).into()));
    journal.urns(&ids).cloned().collect()
}

fn rename(journal: &mut Journal, named: &Named, name: &str) -> Result<Vec<Urn>, EditProblem> {
    let urn = &named.first;
    let stem = urn.as_str().strip_suffix(urn.name()).unwrap_or_default();
    let renamed = Urn::parse(&format!("{stem}{name}")).map_err(|_| EditProblem::EmptyName)?;
    if journal.drafts().any(|draft| draft.urn == *urn || draft.urn == renamed) {
        return Err(EditProblem::NameInDoubt);
    }
    if journal.entries().any(|entry| entry.urn == renamed) {
        return Err(EditProblem::NameTaken(renamed));
    }
    entries_of(journal, named)
        .into_iter()
        .for_each(|id| journal.edit(id, |entry| entry.urn = renamed.clone()));
    Ok(vec![renamed])
}

fn taint(journal: &mut Journal, named: &Named, tainted: bool) -> Result<Vec<Urn>, EditProblem> {
    let current = named.all.iter().filter_map(|urn| journal.current(urn));
    let live = current.filter(|entry| entry.kind == Kind::Managed && entry.status == Status::Live);
    let ids: Vec<EntryId> = live.map(|entry| entry.id).collect();
    if ids.is_empty() {
        return Err(EditProblem::NoObject(named.first.clone()));
    }
    ids.iter().for_each(|id| journal.edit(*id, |entry| entry.tainted = tainted));
    Ok(journal.urns(&ids).cloned().collect())
}
