//! Changes to a state that need no provider: the `state` commands.

use std::collections::BTreeSet;
use std::sync::Arc;

use resmon_model::{
    Change, Entry, EntryId, Kind, Pending, State, Status, Urn, UrnPattern, nearest,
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
    Unprotect { all: bool },
    Rename { name: String },
    Taint { undo: bool },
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
            EditProblem::Ambiguous(..) | EditProblem::NoSuchResource { .. } => {
                Self::NotFound(problem.to_string())
            }
            _ => Self::Unsafe(problem.to_string()),
        }
    }
}

/// `resource` is a URN, an address, or a name that only one resource has.
pub fn apply(state: State, resource: &str, edit: &Edit) -> Result<Edited, Refusal> {
    let mut journal = Journal::new(state);
    let journal = &mut journal;
    let urns = match edit {
        Edit::Unprotect { all: true } => unprotect(journal, |_| true),
        Edit::Unprotect { all: false } => {
            let urn = find(journal, resource)?;
            unprotect(journal, |entry| entry.urn == urn)
        }
        Edit::PendDelete { with_dependents } => {
            pend_delete(journal, &find(journal, resource)?, *with_dependents)?
        }
        Edit::Unpend { with_dependents } => {
            unpend(journal, &find(journal, resource)?, *with_dependents)?
        }
        Edit::Forget { with_dependents, force } => {
            forget(journal, &find(journal, resource)?, *with_dependents, *force)?
        }
        Edit::ForgetReplaced { force } => {
            forget_replaced(journal, &find(journal, resource)?, *force)?
        }
        Edit::Rename { name } => rename(journal, &find(journal, resource)?, name)?,
        Edit::Taint { undo } => taint(journal, &find(journal, resource)?, !undo)?,
    };
    Ok(Edited { changes: journal.take_changes(), urns })
}

fn find(journal: &Journal, resource: &str) -> Result<Urn, EditProblem> {
    let entries = || journal.entries().filter(|entry| !entry.is_join());
    let known = || entries().chain(journal.drafts()).map(|entry| &entry.urn);
    let pattern = UrnPattern::new(resource);
    if let Some(urn) = known().find(|urn| pattern.spells_out(urn)) {
        return Ok(urn.clone());
    }
    let found: BTreeSet<&Urn> = known().filter(|urn| pattern.matches(urn)).collect();
    match found.first() {
        Some(&urn) if found.len() == 1 => Ok(urn.clone()),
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

fn entries_of(journal: &Journal, urn: &Urn) -> Vec<EntryId> {
    journal.entries().filter(|entry| entry.urn == *urn).map(|entry| entry.id).collect()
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
    urn: &Urn,
    with_dependents: bool,
) -> Result<Vec<Urn>, EditProblem> {
    // What still uses an old half of the resource counts among its dependents.
    let roots = match journal.current(urn) {
        Some(live) if !with_dependents => vec![live.id],
        _ => entries_of(journal, urn),
    };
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
    urn: &Urn,
    with_dependents: bool,
) -> Result<Vec<Urn>, EditProblem> {
    let marked = |id: &EntryId| journal.is_marked(*id);
    let mut kept = entries_of(journal, urn);
    if !kept.iter().any(marked) {
        return Err(EditProblem::NoMarker(urn.clone()));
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
    urn: &Urn,
    with_dependents: bool,
    force: bool,
) -> Result<Vec<Urn>, EditProblem> {
    let doubted: Vec<EntryId> =
        journal.drafts().filter(|draft| draft.urn == *urn).map(|draft| draft.id).collect();
    if !doubted.is_empty() {
        // The doubt goes first and alone, so that dismissing it cannot cost the live entry.
        doubted.into_iter().for_each(|id| journal.set_intent(id, None));
        return Ok(vec![urn.clone()]);
    }
    let all = affected(journal, urn, &entries_of(journal, urn), with_dependents, force)?;
    let urns = journal.urns(&all).cloned().collect();
    all.into_iter().rev().for_each(|id| journal.remove(id));
    Ok(urns)
}

/// For objects that can no longer be reached, as on a server that is gone for good.
fn forget_replaced(journal: &mut Journal, urn: &Urn, force: bool) -> Result<Vec<Urn>, EditProblem> {
    let is_old = |entry: &&Arc<Entry>| entry.urn == *urn && entry.status == Status::Replaced;
    let old: Vec<EntryId> = journal.entries().filter(is_old).map(|entry| entry.id).collect();
    if old.is_empty() {
        return Err(EditProblem::NoOldHalf(urn.clone()));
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

fn unprotect(journal: &mut Journal, chosen: impl Fn(&Entry) -> bool) -> Vec<Urn> {
    let ids: Vec<EntryId> =
        journal.entries().filter(|it| it.options.protect && chosen(it)).map(|it| it.id).collect();
    ids.iter().for_each(|id| journal.edit(*id, |entry| entry.options.protect = false));
    journal.urns(&ids).cloned().collect()
}

fn rename(journal: &mut Journal, urn: &Urn, name: &str) -> Result<Vec<Urn>, EditProblem> {
    let stem = urn.as_str().strip_suffix(urn.name()).unwrap_or_default();
    let renamed = Urn::parse(&format!("{stem}{name}")).map_err(|_| EditProblem::EmptyName)?;
    if journal.drafts().any(|draft| draft.urn == *urn || draft.urn == renamed) {
        return Err(EditProblem::NameInDoubt);
    }
    if !entries_of(journal, &renamed).is_empty() {
        return Err(EditProblem::NameTaken(renamed));
    }
    entries_of(journal, urn)
        .into_iter()
        .for_each(|id| journal.edit(id, |entry| entry.urn = renamed.clone()));
    Ok(vec![renamed])
}

fn taint(journal: &mut Journal, urn: &Urn, tainted: bool) -> Result<Vec<Urn>, EditProblem> {
    let live = journal
        .current(urn)
        .filter(|entry| entry.kind == Kind::Managed && entry.status == Status::Live);
    let id = live.ok_or_else(|| EditProblem::NoObject(urn.clone()))?.id;
    journal.edit(id, |entry| entry.tainted = tainted);
    Ok(vec![urn.clone()])
}
