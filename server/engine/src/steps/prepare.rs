//! The start of a stored resource's step: its inputs, its name, and which way it goes from there.

use std::sync::Arc;

use resmon_model::call::{Request, Retype};
use resmon_model::{Entry, Kind, Object, Status};
use resmon_problem::{Problem, Reason};

use crate::base::question::Question;
use crate::doubts::Doubts;
use crate::event::Action;
use crate::secrets::storable_reading;
use crate::steps::attempt::Attempt;
use crate::steps::desired::Desired;
use crate::steps::state::{Asked, Flow, Next, Origin};

pub enum Course {
    Taken(Next),
    Component(Box<Desired>),
    Read(Box<Desired>),
    Import(Box<Desired>),
    Existing(Box<Desired>, Arc<Entry>),
    New(Box<Desired>),
}

pub fn prepare(attempt: &mut Attempt, doubts: &mut Doubts) -> Flow<Course> {
    let names = attempt.live_entry().map(|live| live.names.clone()).unwrap_or_default();
    let desired = attempt.desired(&names)?;
    if let Some(entry) = attempt.node().entry {
        attempt.lock(entry);
        attempt.declared.expect(attempt.id, entry, &desired.inputs, false);
    }
    if let Some(old) = attempt.live_entry()
        && old.kind == Kind::Managed
        && old.urn.type_token() != desired.urn.type_token()
        && !attempt.cx.rules.answers_from_state()
    {
        return retype(attempt, old).map(Course::Taken);
    }
    follow_alias(attempt, doubts);
    let live = attempt.live_entry();
    let import_id = &desired.options.import_id;
    let is_imported = |it: &Arc<Entry>| [&it.options.import_id, &it.object.id].contains(&import_id);
    let wants_import = import_id.is_some() && !live.as_ref().is_some_and(is_imported);
    // A run that failed may have left both the import and the dropped entry of the same object.
    // That entry's edges hold until the import's update is done, so it must not go early.
    if import_id.is_some()
        && !wants_import
        && let Some(live) = live.as_ref().filter(|it| it.object.has_telling_id())
        && let Some(id) = &live.object.id
    {
        attempt.declared.imports.add_id(live.urn.type_token(), id);
    }
    if attempt.cx.rules.answers_from_state()
        && desired.kind == Kind::Managed
        && let Some(stored) = attempt.entry().filter(|it| it.kind == Kind::Managed).cloned()
    {
        return answer_from_state(attempt, *desired, &stored).map(Course::Taken);
    }
    Ok(match (desired.kind, live) {
        (Kind::Component, _) => Course::Component(desired),
        (Kind::External, _) => Course::Read(desired),
        (Kind::Managed, _) if wants_import => Course::Import(desired),
        (_, Some(live)) => Course::Existing(desired, live),
        (_, None) => Course::New(desired),
    })
}

/// A survey answers from the state, even if the object is gone, so that callbacks on it run. If it
/// is to be made again, its inputs had better be valid.
fn answer_from_state(attempt: &mut Attempt, desired: Desired, stored: &Entry) -> Flow {
    if stored.status == Status::Live && !attempt.cx.journal.is_marked(stored.id) {
        return Ok(Next::FinishStored { partial: false });
    }
    let provider = attempt.provider()?;
    let question = Question::check(&attempt.cx.journal, provider, desired.urn, desired.inputs);
    attempt.ask(question, Asked::Validating)
}

/// Has the provider convert the record, for an alias from another type.
fn retype(attempt: &mut Attempt, old: Arc<Entry>) -> Flow {
    let retype =
        Retype { urn: attempt.urn().clone(), from: old.urn.clone(), prior: old.object.clone() };
    let question = Question::plain(attempt.provider()?, Request::Retype(retype));
    attempt.ask(question, Asked::Retyping(old))
}

pub fn on_retyped(
    attempt: &mut Attempt,
    doubts: &mut Doubts,
    old: &Entry,
    new: Option<Object>,
) -> Flow {
    attempt.cx.journal.observe(old.id, storable_reading(old, new.ok_or(Problem::RetypeFailed)?));
    follow_alias(attempt, doubts);
    Ok(Next::Restart)
}

/// The entry takes its new URN first, so that everything after is as for any other.
fn follow_alias(attempt: &mut Attempt, doubts: &mut Doubts) {
    let urn = attempt.urn().clone();
    let Some(old) = attempt.entry().filter(|old| old.urn != urn).cloned() else { return };
    let journal = &mut attempt.cx.journal;
    doubts.rename(journal, &old.urn, &urn);
    let mut renamed = vec![old.id];
    // Old halves go along, or a later order to forget the resource would miss them. Only the live
    // entry has been converted to another type.
    if old.urn.type_token() == urn.type_token() {
        renamed.extend(journal.old_halves(&old.urn));
    }
    renamed.into_iter().for_each(|id| journal.edit(id, |entry| entry.urn = urn.clone()));
    attempt.report(Action::Move, Reason::Renamed(old.urn.clone()), Vec::new());
    attempt.record.earlier.origin = attempt.record.earlier.origin.max(Origin::Renamed);
}
