//! The creates that earlier runs left in doubt. Each may have made its object.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use resmon_model::call::{Import, Request};
use resmon_model::conventions::given_name;
use resmon_model::{Entry, EntryId, Intent, Object, Properties, PropertyPath, Urn, changed_paths};
use resmon_problem::{Diagnostic, Problem};

use crate::base::cx::Cx;
use crate::journal::Journal;
use crate::secrets::{storable, with_marks_of};

pub struct Doubts {
    /// The ids of their intents.
    by_urn: HashMap<Urn, EntryId>,
    /// Those that this pass creates otherwise, so that its success settles nothing.
    created_otherwise: HashSet<Urn>,
    /// Those whose create has failed again, with an error that told of the doubt.
    explained: HashSet<Urn>,
}

impl Doubts {
    pub fn new(journal: &Journal) -> Self {
        Self {
            by_urn: journal.drafts().map(|draft| (draft.urn.clone(), draft.id)).collect(),
            created_otherwise: HashSet::new(),
            explained: HashSet::new(),
        }
    }

    pub fn has(&self, urn: &Urn) -> bool {
        self.by_urn.contains_key(urn)
    }

    pub fn forget(&mut self, urn: &Urn) {
        self.by_urn.remove(urn);
    }

    /// The entry that the create in doubt would have made.
    pub fn draft<'a>(&self, journal: &'a Journal, urn: &Urn) -> Option<&'a Arc<Entry>> {
        journal.intents().get(self.by_urn.get(urn)?)?.draft.as_ref()
    }

    /// The id that a retry of the create in doubt takes again.
    pub fn id_to_reuse(&self, journal: &Journal, urn: &Urn) -> Option<EntryId> {
        let id = *self.by_urn.get(urn)?;
        if journal.entry(id).is_some() || self.created_otherwise.contains(urn) {
            return None;
        }
        Some(id)
    }

    /// A create with other inputs, or in another place, may make another object: any input can be
    /// the one that names it. So the first stays in doubt beside it.
    pub fn note_create(
        &mut self,
        cx: &mut Cx,
        urn: &Urn,
        provider: Option<EntryId>,
        inputs: &Properties,
    ) {
        let Some(draft) = self.draft(&cx.journal, urn).cloned() else { return };
        let first = &draft.object.inputs;
        let differs = |path: &PropertyPath| !path.get(inputs).is_some_and(|it| it.has_unknown());
        let elsewhere = !cx.same_place(draft.edges.provider, provider);
        if !elsewhere && !changed_paths(first, inputs).iter().any(differs) {
            self.created_otherwise.remove(urn);
            return;
        }
        self.created_otherwise.insert(urn.clone());
        // Its id may be that of a vacant entry, which this create is about to fill.
        if cx.journal.entry(draft.id).is_some() {
            let own_id = cx.journal.allocate();
            cx.journal.set_intent(draft.id, None);
            cx.journal.set_intent(
                own_id,
                Some(intent_to_create(Entry { id: own_id, ..Entry::clone(&draft) })),
            );
            self.by_urn.insert(urn.clone(), own_id);
        }
        // Unless it is plainly another object, the first may still be what is in its way.
        let names = given_name(first).zip(given_name(inputs));
        if elsewhere || names.is_some_and(|(first, second)| !first.same_as(second)) {
            self.by_urn.remove(urn);
        }
    }

    /// A create in doubt goes along with its resource's alias.
    pub fn rename(&mut self, journal: &mut Journal, old: &Urn, new: &Urn) {
        let Some(id) = self.by_urn.remove(old) else { return };
        let Some(mut intent) = journal.intents().get(&id).cloned() else { return };
        if let Some(draft) = &mut intent.draft {
            Arc::make_mut(draft).urn = new.clone();
        }
        journal.set_intent(id, Some(intent));
        self.by_urn.insert(new.clone(), id);
    }

    pub fn created(&mut self, cx: &mut Cx, entry: &Entry) {
        let Some(id) = self.by_urn.remove(&entry.urn) else { return };
        if self.created_otherwise.contains(&entry.urn) {
            return;
        }
        cx.journal.set_intent(id, None);
        if entry.names.is_empty() && !cx.rules.is_dry() {
            cx.warn(&entry.urn, Problem::MayHaveLeftObject);
        }
    }

    /// The error for a create in doubt that has failed again.
    pub fn failed_again(&mut self, draft: &Entry, cause: String) -> Diagnostic {
        self.explained.insert(draft.urn.clone());
        let (urn, name) = (draft.urn.clone(), object_name(draft));
        Problem::RetryFailedInDoubt { urn, name, cause }.error().about(&draft.urn)
    }

    /// The object of the create in doubt has been found.
    pub fn settle(&mut self, journal: &mut Journal, urn: &Urn) {
        if let Some(id) = self.by_urn.remove(urn) {
            journal.set_intent(id, None);
        }
    }

    /// Tells of those that are left, unless an error has.
    pub fn warn(&self, cx: &mut Cx) {
        for draft in cx.journal.drafts() {
            if !self.has(&draft.urn) || !self.explained.contains(&draft.urn) {
                let problem =
                    Problem::CreateInDoubt { urn: draft.urn.clone(), name: object_name(draft) };
                cx.report.diagnose(problem.warning().about(&draft.urn));
            }
        }
    }
}

/// For a run that is to stop at any doubt.
pub fn check_none(journal: &Journal) -> Result<(), Diagnostic> {
    let Some(draft) = journal.drafts().next() else { return Ok(()) };
    let problem = Problem::StoppedInDoubt { urn: draft.urn.clone(), name: object_name(draft) };
    Err(problem.error().about(&draft.urn))
}

pub fn intent_to_create(draft: impl Into<Arc<Entry>>) -> Intent {
    Intent { operation: resmon_model::Operation::Create, draft: Some(draft.into()) }
}

/// Looks up the object that a create in doubt may have made.
pub fn import_request(draft: &Entry, id: String) -> Request {
    let (urn, hints) = (draft.urn.clone(), draft.object.inputs.clone());
    Request::Import(Import { urn, id, hints, takeover: true, timeout: draft.options.timeouts.read })
}

/// Clears a draft's intent, and returns the entry for the object that it turns out to have made.
pub fn adopt(journal: &mut Journal, draft: &Entry, found: Object) -> Entry {
    journal.set_intent(draft.id, None);
    let inputs = if found.inputs.is_empty() {
        draft.object.inputs.clone()
    } else {
        with_marks_of(found.inputs, &draft.object.inputs)
    };
    let object = Arc::new(storable(Object { inputs, ..found }, &draft.options, false));
    let mut entry = Entry { object, ..draft.clone() };
    // The graph may have turned round since the draft was made.
    let above = journal.with_dependents([draft.id], |_| true);
    let is_below = |target: &EntryId| !journal.behind(target).iter().any(|it| above.contains(it));
    entry.edges.retarget(|_, target| Some(target).filter(is_below));
    entry
}

fn object_name(draft: &Entry) -> Option<String> {
    let given = given_name(&draft.object.inputs).filter(|name| !name.has_secret());
    let generated = draft.names.values().next().map(String::as_str);
    generated.or(given.and_then(|name| name.as_str())).map(String::from)
}
