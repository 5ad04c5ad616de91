//! Results that arrive after their daemon has lost its lease.
//!
//! They cannot be replayed as changes, since later runs have moved on and used the same entry ids
//! for other things. But each belongs to an intent that was committed in time. A created object
//! completes its intent if that is still in doubt. Whatever does not fit the state is named in a
//! warning, and never deleted.

use resmon_model::{Entry, EntryId, LateResult, LateResults, Merged, Operation, State, Status};
use resmon_problem::LateNotice;

use crate::journal::Journal;

/// Applies what fits. Merging the same results again changes nothing, which a store relies on
/// after a crash.
pub fn merge(state: State, late: &LateResults) -> Merged {
    let mut journal = Journal::new(state);
    let mut warnings = Vec::new();
    for result in &late.results {
        let notice = match (result.operation, &result.entry) {
            (Operation::Create, Some(made)) => merge_create(&mut journal, made, late),
            (Operation::Create, None) => None,
            (Operation::Update | Operation::Delete, _) => drift(&journal, result),
        };
        warnings.extend(notice.map(|notice| notice.to_string()));
    }
    let changes = journal.take_changes();
    Merged { state: journal.into_state(), changes, warnings }
}

fn merge_create(journal: &mut Journal, made: &Entry, late: &LateResults) -> Option<LateNotice> {
    if !made.owns_object() || has_object(journal, made) {
        return None;
    }
    let (urn, id) = (made.urn.clone(), made.object.id.clone().unwrap_or_default());
    if let Some(completion) = Completion::of(journal, made, late)
        && completion.leaves_valid(journal)
    {
        completion.record(journal);
        return Some(LateNotice::Recorded { urn, id });
    }
    Some(LateNotice::NotRecorded { urn, id })
}

/// Whether the state has this very object, as after a retry that found it, or an adoption.
fn has_object(state: &State, made: &Entry) -> bool {
    state.entries().any(|entry| {
        entry.object.id == made.object.id
            && entry.owns_object()
            && entry.urn.type_token() == made.urn.type_token()
            && (entry.urn == made.urn || entry.edges.provider == made.edges.provider)
    })
}

/// A create in doubt, and the entry that settles it.
struct Completion {
    intent: EntryId,
    entry: Entry,
}

impl Completion {
    /// `None` unless the create of `made` is in doubt, and no other object has taken its URN.
    fn of(state: &State, made: &Entry, late: &LateResults) -> Option<Self> {
        let (&intent, _) = state.intents().iter().find(|(id, intent)| {
            let wanted = intent.draft.as_ref().or(state.entry(**id));
            intent.operation == Operation::Create && wanted.is_some_and(|it| it.urn == made.urn)
        })?;
        let mut entry = Entry { id: intent, status: Status::Live, ..made.clone() };
        if let Some(old) = state.current(&made.urn) {
            if old.status == Status::Vacant {
                entry.id = old.id;
            } else if !late.replaced.contains(&old.id) || old.object.id == made.object.id {
                return None;
            }
        }
        if state.entry(entry.id).is_some_and(|there| there.status != Status::Vacant) {
            return None;
        }
        let still_there = |id: &EntryId| id.0 < late.next_entry && state.entry(*id).is_some();
        entry.edges.retarget(|_, target| still_there(&target).then_some(target));
        for link in &mut entry.links {
            link.sources.retain(still_there);
        }
        Some(Self { intent, entry })
    }

    fn leaves_valid(&self, state: &State) -> bool {
        let mut trial = Journal::new(state.clone());
        self.record(&mut trial);
        trial.violations().is_empty()
    }

    fn record(&self, journal: &mut Journal) {
        journal.set_intent(self.intent, None);
        // A vacant entry can be in doubt itself, about some other object.
        let other = journal.intents().get(&self.entry.id).cloned();
        journal.put_new(self.entry.clone());
        journal.set_intent(self.entry.id, other);
    }
}

/// An update or delete that is still in doubt needs no word: the run will read the object.
fn drift(state: &State, result: &LateResult) -> Option<LateNotice> {
    let entry = state.entry(result.id)?;
    if !entry.owns_object() || state.intents().contains_key(&result.id) {
        return None;
    }
    let urn = entry.urn.clone();
    if let (Operation::Update, Some(late)) = (result.operation, &result.entry) {
        return (late.object != entry.object).then_some(LateNotice::Updated(urn));
    }
    let is_gone = result.entry.as_ref().is_none_or(|late| !late.owns_object());
    is_gone.then_some(LateNotice::Deleted(urn))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use resmon_model::Operation::{Create, Delete, Update};
    use resmon_model::{Change, Header, Intent, Kind, Object, Urn};

    use super::*;

    const RECORDED: &str = "It is in the state now";
    const NOT_RECORDED: &str = "it is not in the state";

    fn thing(id: u64, name: &str, object: &str) -> Entry {
        let urn = Urn::new("dev", "shop", None, "cloud:index:Thing", name).unwrap();
        let object = Object { id: Some(object.into()), ..Object::default() };
        let mut entry = Entry::new(EntryId(id), urn, Kind::Managed, object);
        entry.edges.provider = Some(EntryId(0));
        entry
    }

    fn vacant(entry: Entry) -> Entry {
        Entry { status: Status::Vacant, ..entry }
    }

    fn put(entry: Entry) -> Change {
        Change::Entry(entry.id, Some(Arc::new(entry)))
    }

    fn in_doubt(id: u64, operation: Operation, draft: Option<Entry>) -> Change {
        Change::Intent(EntryId(id), Some(Intent { operation, draft: draft.map(Arc::new) }))
    }

    fn creating(id: u64, name: &str) -> Change {
        in_doubt(id, Create, Some(thing(id, name, "")))
    }

    /// A provider (0) and `base` (1), and then `changes`.
    fn state(changes: Vec<Change>) -> State {
        let mut provider = Entry { kind: Kind::Provider, ..thing(0, "provider", "p") };
        provider.edges.provider = None;
        let header = Change::Header(Header { next_entry: 9, ..Header::default() });
        let mut state = State::default();
        for change in [vec![header, put(provider), put(thing(1, "base", "old"))], changes].concat()
        {
            state.apply(change);
        }
        state
    }

    /// From a daemon that had committed the ids below 4.
    fn late(id: u64, operation: Operation, entry: Option<Entry>) -> LateResults {
        let result = LateResult { id: EntryId(id), operation, entry: entry.map(Arc::new) };
        LateResults { next_entry: 4, results: vec![result], replaced: Vec::new() }
    }

    fn created(entry: Entry) -> LateResults {
        late(entry.id.0, Create, Some(entry))
    }

    /// Merges, and checks what holds of every merge.
    fn checked(before: &State, late: &LateResults) -> Merged {
        let merged = merge(before.clone(), late);
        assert_eq!(merged.state.violations(), []);
        let mut replayed = before.clone();
        for change in &merged.changes {
            replayed.apply(change.clone());
        }
        assert_eq!(replayed, merged.state);
        assert_eq!(merge(replayed, late).changes, []);
        merged
    }

    fn assert_warns(case: &str, merged: &Merged, expected: Option<&str>) {
        match (&merged.warnings[..], expected) {
            ([], None) => {}
            ([warning], Some(part)) => assert!(warning.contains(part), "{case}: {warning}"),
            (warnings, _) => panic!("{case}: {warnings:?}"),
        }
    }

    #[test]
    fn a_create_in_doubt_is_completed() {
        let new = || created(thing(2, "base", "new"));
        let emptied = || put(vacant(thing(1, "base", "old")));
        let cases = [
            (
                "a first object",
                vec![creating(2, "web")],
                created(thing(2, "web", "new")),
                "#1 old Live, #2 new Live",
            ),
            (
                "in doubt under another id by now",
                vec![creating(5, "web")],
                created(thing(2, "web", "new")),
                "#1 old Live, #5 new Live",
            ),
            (
                "a replacement",
                vec![creating(2, "base")],
                LateResults { replaced: vec![EntryId(1)], ..new() },
                "#1 old Replaced, #2 new Live",
            ),
            ("the old object has gone", vec![creating(2, "base"), emptied()], new(), "#1 new Live"),
            (
                "in doubt on the vacant entry",
                vec![emptied(), in_doubt(1, Create, None)],
                created(thing(1, "base", "new")),
                "#1 new Live",
            ),
        ];
        for (case, changes, late, expected) in cases {
            let merged = checked(&state(changes), &late);
            let describe = |it: &Arc<Entry>| {
                format!("{} {} {:?}", it.id, it.object.id.as_deref().unwrap(), it.status)
            };
            let entries: Vec<_> = merged.state.entries().skip(1).map(describe).collect();
            assert_eq!(entries.join(", "), expected, "{case}");
            assert!(merged.state.intents().is_empty(), "{case}");
            let urn = &late.results[0].entry.as_ref().unwrap().urn;
            assert_eq!(merged.state.generation(urn), 1, "{case}");
            assert_warns(case, &merged, Some(RECORDED));
        }
    }

    #[test]
    fn any_other_create_changes_nothing() {
        let gone = |id| Change::Entry(EntryId(id), None);
        let cases = [
            ("a retry found it", vec![put(thing(2, "web", "new"))], None),
            ("it was adopted under another name", vec![put(thing(5, "site", "new"))], None),
            ("a retry made another", vec![put(thing(2, "web", "retry"))], Some(NOT_RECORDED)),
            ("the doubt was dropped", vec![], Some(NOT_RECORDED)),
            (
                "an object that it did not replace has its URN",
                vec![creating(2, "web"), put(thing(5, "web", "other"))],
                Some(NOT_RECORDED),
            ),
            (
                "its provider has gone",
                vec![creating(2, "web"), gone(1), gone(0)],
                Some(NOT_RECORDED),
            ),
        ];
        for (case, changes, warning) in cases {
            let merged = checked(&state(changes), &created(thing(2, "web", "new")));
            assert_eq!(merged.changes, [], "{case}");
            assert_warns(case, &merged, warning);
        }
    }

    #[test]
    fn an_update_or_delete_is_only_reported_and_only_if_the_state_disagrees() {
        let base = |object| Some(thing(1, "base", object));
        let cases = [
            ("updated", vec![], Update, base("new"), Some("was updated")),
            ("updated to what is recorded", vec![], Update, base("old"), None),
            ("update in doubt", vec![in_doubt(1, Update, None)], Update, base("new"), None),
            ("deleted", vec![], Delete, None, Some("was deleted")),
            ("left vacant", vec![], Delete, base("old").map(vacant), Some("was deleted")),
            ("not deleted after all", vec![], Delete, base("old"), None),
            ("delete in doubt", vec![in_doubt(1, Delete, None)], Delete, None, None),
            ("known to be gone", vec![Change::Entry(EntryId(1), None)], Delete, None, None),
        ];
        for (case, changes, operation, entry, warning) in cases {
            let merged = checked(&state(changes), &late(1, operation, entry));
            assert_eq!(merged.changes, [], "{case}");
            assert_warns(case, &merged, warning);
        }
    }

    #[test]
    fn edges_to_what_has_gone_or_was_never_committed_are_dropped() {
        let mut web = thing(2, "web", "new");
        web.edges.dependencies = [1, 3, 4].map(EntryId).into();
        let before = state(vec![creating(2, "web"), put(thing(4, "newer", "other"))]);
        let merged = checked(&before, &created(web));
        assert_eq!(merged.state.entry(EntryId(2)).unwrap().edges.dependencies, [EntryId(1)]);
    }

    #[test]
    fn filling_a_vacant_entry_tells_its_followers_and_settles_no_other_doubt() {
        let mut follower = thing(1, "base", "old");
        follower.edges.replace_with = vec![EntryId(3)];
        let web = put(vacant(thing(3, "web", "")));
        let before = state(vec![put(follower), web, creating(2, "web"), creating(3, "web")]);
        let after = checked(&before, &created(thing(2, "web", "new"))).state;
        assert_eq!(after.entry(EntryId(1)).unwrap().renewed_leaders, [EntryId(3)]);
        assert_eq!(Vec::from_iter(after.intents().keys()), [&EntryId(3)]);
    }

    #[test]
    fn several_results_make_one_commit() {
        let mut late = created(thing(2, "web", "i-web"));
        late.results.extend(created(thing(3, "db", "i-db")).results);
        let after = checked(&state(vec![creating(2, "web"), creating(3, "db")]), &late).state;
        assert_eq!((after.entries().len(), after.header().version), (4, 1));
    }
}
