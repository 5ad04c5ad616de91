//! Which entries may stand for the same object as one that is leaving, and whether two do.

use std::sync::Arc;

use resmon_model::conventions::{has_no_duplicates, lacks_inputs};
use resmon_model::{Entry, EntryId, Kind, Object, Status, Value, changed_paths};

use crate::base::cx::Cx;
use crate::declared::declarations::Declarations;
use crate::delete::approve::{DeleteStatus, Facts};
use crate::reading::places::Places;
use crate::scope::ProviderChange;

#[derive(Debug, PartialEq)]
pub enum Likeness {
    Same,
    Different,
    /// A provider repeats settings that it cannot read back. So these are one object as well, if
    /// it could turn one into the other in place.
    SameId,
}

/// Judges two entries by fresh readings of their objects.
pub fn likeness(leaving: &Entry, ours: &Object, other: &Entry, theirs: &Object) -> Likeness {
    let equal = |one, other| changed_paths(one, other).is_empty();
    let same_id = leaving.object.id == other.object.id;
    let lacks_inputs = lacks_inputs(leaving);
    let telling = same_id && if lacks_inputs { other } else { leaving }.object.has_telling_id();
    let identical = equal(&ours.outputs, &theirs.outputs)
        && (lacks_inputs || equal(&ours.inputs, &theirs.inputs));
    if ours.contradicts(theirs) {
        Likeness::Different
    } else if identical && same_id
        || telling && (was_found(other) || equal(&ours.outputs, &theirs.outputs))
        || was_found(other) && ours.reads_like(theirs)
    {
        Likeness::Same
    } else if telling {
        Likeness::SameId
    } else {
        Likeness::Different
    }
}

/// The entries that stay and have its id, or a like object that was found or is protected.
pub fn possible_duplicates(
    cx: &mut Cx,
    declared: &Declarations,
    deletes: &dyn DeleteStatus,
    places: &Places,
    leaving: &Entry,
) -> Vec<Arc<Entry>> {
    let mut ids = similar(cx, deletes, leaving);
    ids.extend(cx.index.sharing_id(&cx.journal, leaving));
    ids.sort_unstable();
    ids.dedup();
    let facts = Facts::new(cx, declared, deletes);
    let may_be_one = |other: &&Arc<Entry>| {
        (other.object.id == leaving.object.id || was_found(other) || facts.is_protected(other))
            && stays_beside(facts, places, other, leaving)
    };
    ids.iter().filter_map(|id| cx.journal.entry(*id)).filter(may_be_one).cloned().collect()
}

/// In a preview, the resource whose create is going to give the leaving entry's id, if it succeeds.
pub fn coming_duplicate(
    cx: &mut Cx,
    declared: &Declarations,
    deletes: &dyn DeleteStatus,
    places: &Places,
    leaving: &Entry,
) -> Option<Arc<Entry>> {
    // A conflict would have it deleted, and the preview has to show the most.
    if !cx.rules.is_dry() || cx.rules.scope().delete_before_create.is_some() {
        return None;
    }
    let (old, ids) = (&leaving.object, similar(cx, deletes, leaving));
    let predicts_id = |new: &Object| {
        let is_the_id = |(name, output): (&String, &Value)| {
            !new.inputs.contains_key(name) && output.as_str() == old.id.as_deref()
        };
        old.has_id_from_inputs(leaving.urn.type_token()) || new.outputs.iter().any(is_the_id)
    };
    let facts = Facts::new(cx, declared, deletes);
    let will_be_one = |other: &&Arc<Entry>| {
        other.object.id.is_none()
            && stays_beside(facts, places, other, leaving)
            && changed_paths(&old.inputs, &other.object.inputs).is_empty()
            && old.has_telling_id()
            && predicts_id(&other.object)
    };
    ids.iter().filter_map(|id| cx.journal.entry(*id)).find(will_be_one).cloned()
}

/// Another entry for the same object, which is about to be deleted too.
pub fn leaving_duplicate<'a>(
    cx: &'a Cx,
    deletes: &dyn DeleteStatus,
    leaving: &Entry,
) -> Option<&'a Arc<Entry>> {
    let sharing = cx.index.with_id(leaving.object.id.as_ref()?);
    if sharing.len() < 2 || !leaving.object.has_telling_id() {
        return None;
    }
    sharing.iter().filter_map(|id| cx.journal.entry(*id)).find(|other| {
        other.owns_object()
            && deletes.is_scheduled(other.id)
            && has_same_id_and_place(cx, other, leaving)
    })
}

pub fn has_same_id_and_place(cx: &Cx, one: &Entry, other: &Entry) -> bool {
    one.id != other.id
        && (&one.object.id, one.urn.type_token()) == (&other.object.id, other.urn.type_token())
        && cx.same_place(one.edges.provider, other.edges.provider)
        && !one.object.contradicts(&other.object)
}

fn similar(cx: &mut Cx, deletes: &dyn DeleteStatus, entry: &Entry) -> Vec<EntryId> {
    let index =
        cx.index.of_type(&cx.journal, entry.urn.type_token(), |id| deletes.is_scheduled(id));
    index.similar_to(entry)
}

fn stays_beside(facts: Facts, places: &Places, other: &Entry, leaving: &Entry) -> bool {
    !has_no_duplicates(&leaving.urn)
        && matches!(other.kind, Kind::Managed | Kind::External)
        && other.status == Status::Live
        && !facts.deletes.is_scheduled(other.id)
        && !is_surely_deleted(facts, other)
        && other.urn.type_token() == leaving.urn.type_token()
        && may_share_place(facts, places, other, leaving)
}

/// Such an entry is no reason to keep an object, even if its own turn comes later.
fn is_surely_deleted(facts: Facts, entry: &Entry) -> bool {
    let declared = facts.declared;
    declared.certainty().is_known()
        && !declared.is_unconfirmed(entry)
        && !declared.is_declared(entry)
        && declared.selection.covers(entry)
        && facts.deletes_object(entry)
        && !facts.is_protected(entry)
}

/// Other settings may be another name for one server. What was only found through them may then be
/// the very object, unless the user says that it is a move.
fn may_share_place(facts: Facts, places: &Places, other: &Entry, leaving: &Entry) -> bool {
    facts.rules.same_place(facts.journal, other.edges.provider, leaving.edges.provider)
        || match facts.rules.scope().provider_change {
            Some(ProviderChange::SamePlace) => was_found(other) || !places.same_place_is_used(),
            Some(ProviderChange::Move) => false,
            None => was_found(other),
        }
}

/// Whether its object was imported or read, and so may have come with a new id.
fn was_found(entry: &Entry) -> bool {
    entry.kind == Kind::External || entry.options.import_id.is_some()
}
