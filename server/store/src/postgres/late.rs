//! Results that arrive after their daemon has lost its lease.
//!
//! They cannot be replayed as changes, since later holders have moved on and used the same entry
//! ids for other things. But each belongs to an intent that was committed in time. A created object
//! completes its intent if that is still in doubt. Whatever does not fit the state is named in a
//! warning, and never deleted.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use resmon_model::{Change, Entry, EntryId, Header, Intent, Operation, StackName, State, Status};

use crate::format::v1::read_struct;
use crate::format::{Stored, stored};

/// The operations that a holder has on record, and so may have started.
#[derive(Default)]
pub struct OpenIntents {
    operations: HashMap<EntryId, Operation>,
    next_entry: u64,
}

pub struct LateResults {
    /// Ids from here up were never committed, and may mean something else by now.
    next_entry: u64,
    results: Vec<LateResult>,
    /// The entries that became the old half of a replacement.
    replaced: Vec<EntryId>,
}
read_struct!(LateResults { next_entry, results, replaced });

struct LateResult {
    id: EntryId,
    operation: Operation,
    /// The entry as the operation left it.
    entry: Option<Arc<Entry>>,
}
read_struct!(LateResult { id, operation, entry });

impl Stored for LateResults {
    type Message = stored::LateResults;

    fn to_message(&self) -> stored::LateResults {
        let Self { next_entry, results, replaced } = self;
        let (results, replaced) = (results.to_message(), replaced.to_message());
        stored::LateResults { next_entry: *next_entry, results, replaced }
    }

    fn from_message(late: stored::LateResults) -> Option<Self> {
        Some(Self {
            next_entry: late.next_entry,
            results: Stored::from_message(late.results)?,
            replaced: Stored::from_message(late.replaced)?,
        })
    }
}

impl Stored for LateResult {
    type Message = stored::LateResult;

    fn to_message(&self) -> stored::LateResult {
        let Self { id, operation, entry } = self;
        let (operation, entry) = (operation.to_message(), entry.to_message());
        stored::LateResult { id: id.to_message(), operation, entry }
    }

    fn from_message(result: stored::LateResult) -> Option<Self> {
        Some(Self {
            id: Stored::from_message(result.id)?,
            operation: Stored::from_message(result.operation)?,
            entry: Stored::from_message(result.entry)?,
        })
    }
}

impl OpenIntents {
    pub fn of(state: &State) -> Self {
        let operations = state.intents().iter().map(|(id, intent)| (*id, intent.operation));
        Self { operations: operations.collect(), next_entry: state.header().next_entry }
    }

    /// Takes note of a commit that succeeded.
    pub fn follow(&mut self, changes: &[Change]) {
        for change in changes {
            match change {
                Change::Header(header) => self.next_entry = header.next_entry,
                Change::Intent(id, Some(intent)) => {
                    _ = self.operations.insert(*id, intent.operation)
                }
                Change::Intent(id, None) => _ = self.operations.remove(id),
                _ => {}
            }
        }
    }

    /// What a commit that failed had to say of operations that ran.
    pub fn results_in(&self, changes: &[Change]) -> LateResults {
        let mut entries = BTreeMap::new();
        for change in changes {
            if let Change::Entry(id, entry) = change {
                entries.insert(*id, entry.as_ref());
            }
        }
        let closed = changes.iter().filter_map(|change| match change {
            Change::Intent(id, None) => Some((*id, *self.operations.get(id)?)),
            _ => None,
        });
        let result =
            |(id, operation)| Some(LateResult { id, operation, entry: entries.get(&id)?.cloned() });
        let results = BTreeMap::from_iter(closed).into_iter().filter_map(result).collect();
        let replaced = entries.values().flatten().filter(|entry| entry.status == Status::Replaced);
        LateResults {
            next_entry: self.next_entry,
            results,
            replaced: replaced.map(|it| it.id).collect(),
        }
    }

    pub fn close(&mut self, late: &LateResults) {
        late.results.iter().for_each(|result| _ = self.operations.remove(&result.id));
    }
}

impl LateResults {
    pub fn is_empty(&self) -> bool {
        self.results.is_empty()
    }

    /// The last resort, should the database never hear of them.
    pub fn log(&self, stack: &StackName) {
        for LateResult { operation, entry, .. } in &self.results {
            if let Some(entry) = entry {
                let (urn, id) = (entry.urn.as_str(), entry.object.id.as_deref());
                tracing::warn!(%stack, ?operation, urn, id, "a result could not be committed");
            }
        }
    }

    /// Applies what fits to `state`. Returns that as one commit, with what to tell the user.
    pub fn take_into(&self, state: &mut State) -> (Vec<Change>, Vec<String>) {
        let (mut changes, mut notes) = (Vec::new(), Vec::new());
        for result in &self.results {
            match (result.operation, &result.entry) {
                (Operation::Create, Some(made)) if made.owns_object() && !knows(state, made) => {
                    let completion = self.completion(state, made);
                    notes.push(if completion.is_some() { recorded(made) } else { stray(made) });
                    changes.extend(
                        completion.into_iter().flatten().inspect(|it| state.apply(it.clone())),
                    );
                }
                (Operation::Create, _) => {}
                _ => notes.extend(drift(state, result)),
            }
        }
        if !changes.is_empty() {
            let header = Header { version: state.header().version + 1, ..state.header().clone() };
            state.apply(Change::Header(header.clone()));
            changes.push(Change::Header(header));
        }
        (changes, notes)
    }

    /// The changes that settle the create of `made`, if it is in doubt and they leave a valid state.
    fn completion(&self, state: &State, made: &Entry) -> Option<Vec<Change>> {
        let awaits = |(id, intent): &(&EntryId, &Intent)| {
            let subject = intent.draft.as_ref().or(state.entry(**id));
            intent.operation == Operation::Create && subject.is_some_and(|it| it.urn == made.urn)
        };
        let intent = *state.intents().iter().find(awaits)?.0;
        let mut changes = vec![Change::Intent(intent, None)];
        let mut entry = Entry { id: intent, status: Status::Live, ..made.clone() };
        match state.current(&made.urn) {
            None => {}
            Some(vacant) if vacant.status == Status::Vacant => entry.id = vacant.id,
            Some(old) if self.replaced.contains(&old.id) && old.object.id != made.object.id => {
                let old = Entry { status: Status::Replaced, ..Entry::clone(old) };
                changes.push(Change::Entry(old.id, Some(Arc::new(old))));
            }
            Some(_) => return None,
        }
        if state.entry(entry.id).is_some_and(|there| there.status != Status::Vacant) {
            return None;
        }
        let stands = |id: &EntryId| id.0 < self.next_entry && state.entry(*id).is_some();
        entry.edges.retarget(|_, target| Some(target).filter(stands));
        entry.links.iter_mut().for_each(|link| link.sources.retain(stands));
        changes.push(Change::Entry(entry.id, Some(Arc::new(entry))));
        changes.push(Change::Generation(
            made.urn.clone(),
            state.generation(&made.urn).saturating_add(1),
        ));

        let mut trial = state.clone();
        changes.iter().for_each(|change| trial.apply(change.clone()));
        trial.violations().is_empty().then_some(changes)
    }
}

/// Whether the state has this very object, as after a retry that found it, or an adoption.
fn knows(state: &State, made: &Entry) -> bool {
    state.entries().any(|entry| {
        entry.object.id == made.object.id
            && entry.owns_object()
            && entry.urn.type_token() == made.urn.type_token()
            && (entry.urn == made.urn || entry.edges.provider == made.edges.provider)
    })
}

fn late_create(made: &Entry) -> String {
    let id = made.object.id.as_deref().unwrap_or_default();
    format!(
        "{} was created, with id {id:?}, by a daemon that had lost its lease",
        made.urn.address()
    )
}

fn recorded(made: &Entry) -> String {
    late_create(made) + ". It is in the state now, and no longer in doubt"
}

fn stray(made: &Entry) -> String {
    late_create(made)
        + ". The stack has gone on without that object, so it is not in the state: import it, \
           or delete it yourself"
}

/// An update or delete that is still in doubt needs no word: the run will read the object.
fn drift(state: &State, result: &LateResult) -> Option<String> {
    let entry = state.entry(result.id).filter(|entry| entry.owns_object())?;
    let (verb, differs) = match (result.operation, &result.entry) {
        (Operation::Update, Some(late)) => ("updated", late.object != entry.object),
        (_, late) => ("deleted", late.as_ref().is_none_or(|late| !late.owns_object())),
    };
    (differs && !state.intents().contains_key(&result.id)).then(|| {
        format!(
            "{} was {verb} by a daemon that had lost its lease, so the state may be out of date: \
             run `resmon refresh`",
            entry.urn.address()
        )
    })
}
