//! Taking existing objects into the state, with no program: an import, or the adoption of what a
//! create in doubt has made.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use resmon_model::{Entry, EntryId, Status, Urn, UrnPattern};
use resmon_problem::{Diagnostic, Problem, Reason};

use crate::base::cx::Cx;
use crate::base::failure::Fallible;
use crate::base::providers::configured_for;
use crate::base::question::Question;
use crate::base::response::{ReplyTo, Response};
use crate::declared::graph::Graph;
use crate::declared::node::{Node, Role};
use crate::doubts::{self, Doubts, import_request};
use crate::event::Action;
use crate::expr::Inputs;
use crate::ids::NodeId;
use crate::options::ImportGoal;
use crate::program::{Registration, RegistrationKind, ResourceOptions};

/// An import is a program of its resources alone. Returns those, and the nodes that this has added
/// for their parents and providers, which stay as they are stored.
pub fn declare_imports(
    cx: &Cx,
    graph: &mut Graph,
    goals: Vec<ImportGoal>,
) -> Result<(Vec<Registration>, Vec<NodeId>), Diagnostic> {
    let (mut registrations, mut stored) = (Vec::new(), Vec::new());
    let (mut declared, mut owners) = (HashSet::new(), HashMap::new());
    for goal in goals {
        let is_stored = cx.journal.current(&goal.urn).is_some_and(|it| it.status == Status::Live);
        let registration = match &goal.id {
            None if is_stored => continue,
            None => Registration::new(goal.urn, RegistrationKind::Component, Inputs::new()),
            Some(id) => {
                let object = (goal.urn.type_token().to_owned(), id.clone(), goal.provider.clone());
                if let Some(owner) = owners.insert(object, goal.urn.clone()) {
                    let problem = Problem::AlreadyOwned { id: id.clone(), owner };
                    return Err(problem.error().about(&goal.urn));
                }
                registration_of(cx, &goal, id)?
            }
        };
        let needed = goal.parent.iter().chain(&registration.options.providers);
        for urn in needed.filter(|urn| declared.insert((*urn).clone())) {
            stored.push(add_stored(cx, graph, urn)?);
        }
        declared.insert(registration.urn.clone());
        registrations.push(Registration { parent: goal.parent, ..registration });
    }
    Ok((registrations, stored))
}

fn registration_of(cx: &Cx, goal: &ImportGoal, id: &str) -> Result<Registration, Diagnostic> {
    let journal = &cx.journal;
    if journal.current(&goal.urn).is_some_and(|entry| entry.owns_object()) {
        return Err(Problem::AlreadyInState.error().about(&goal.urn));
    }
    let is_default = |it: &&Arc<Entry>| {
        it.status == Status::Live
            && it.urn.is_default_provider()
            && it.urn.package() == goal.urn.package()
            && goal.default_provider.as_ref().is_none_or(|chosen| chosen.name == it.urn.name())
    };
    let mut provider = goal.provider.clone();
    if provider.is_none()
        && let Some(default) = journal.entries().filter(is_default).last()
    {
        check_config_is_stored(cx, default)?;
        provider = Some(default.urn.clone());
    }
    let provider_entry = provider.as_ref().and_then(|urn| journal.current(urn)).map(|it| it.id);
    check_unowned(cx, &goal.urn, id, provider_entry)?;
    let options = ResourceOptions {
        providers: provider.into_iter().collect(),
        default_provider: goal.default_provider.clone(),
        protect: Some(goal.protect),
        import_id: Some(id.into()),
        ..ResourceOptions::default()
    };
    let registration =
        Registration::new(goal.urn.clone(), RegistrationKind::Managed, Inputs::new());
    Ok(Registration { options: options.into(), ..registration })
}

fn add_stored(cx: &Cx, graph: &mut Graph, urn: &Urn) -> Result<NodeId, Diagnostic> {
    let entry = cx.journal.current(urn).ok_or_else(|| Problem::NotInState(urn.clone()).error())?;
    let registration = Registration::new(urn.clone(), RegistrationKind::Local, Inputs::new());
    let id = graph.add(Node::new(Arc::new(registration), Role::Stored(entry.kind), None));
    graph.claim(id, entry.id);
    Ok(id)
}

/// An import has no step for its provider, so it must not look anywhere but where the config says.
fn check_config_is_stored(cx: &Cx, provider: &Entry) -> Result<(), Diagnostic> {
    let stored = &provider.object.inputs;
    let mut fresh = stored.clone();
    fresh.extend(configured_for(&cx.rules, provider));
    let moved = cx.rules.settings_of(provider.urn.package()).place_changes(stored, &fresh);
    if moved.is_empty() {
        return Ok(());
    }
    Err(Problem::SettingsNotStored(moved).error().about(&provider.urn))
}

fn check_unowned(
    cx: &Cx,
    urn: &Urn,
    id: &str,
    provider: Option<EntryId>,
) -> Result<(), Diagnostic> {
    let owns_it = |entry: &&Arc<Entry>| {
        entry.owns_object()
            && entry.object.id.as_deref() == Some(id)
            && entry.urn.type_token() == urn.type_token()
            && (provider.is_none()
                || cx.rules.same_provider(&cx.journal, provider, entry.edges.provider))
    };
    let Some(owner) = cx.journal.entries().find(owns_it) else { return Ok(()) };
    Err(Problem::AlreadyOwned { id: id.into(), owner: owner.urn.clone() }.error().about(urn))
}

/// A create in doubt whose object is being looked up.
pub struct PendingAdoption {
    draft: Arc<Entry>,
    id: String,
}

impl PendingAdoption {
    pub fn begin(cx: &mut Cx, resource: &UrnPattern, id: String) -> Result<Self, Diagnostic> {
        let mut drafts: Vec<_> =
            cx.journal.drafts().filter(|it| resource.matches(&it.urn)).collect();
        if drafts.iter().any(|draft| resource.spells_out(&draft.urn)) {
            drafts.retain(|draft| resource.spells_out(&draft.urn));
        }
        drafts.dedup_by(|later, earlier| later.urn == earlier.urn);
        let draft = match drafts[..] {
            [draft] => draft.clone(),
            [] => return Err(Problem::NothingToAdopt(resource.to_string()).error()),
            _ => {
                let urns = drafts.iter().map(|draft| draft.urn.clone()).collect();
                return Err(
                    Problem::AmbiguousAdoption { pattern: resource.to_string(), urns }.error()
                );
            }
        };
        check_unowned(cx, &draft.urn, &id, draft.edges.provider)?;
        cx.check_reach(&draft)?;
        let provider = cx.provider(draft.edges.provider);
        let provider =
            provider.map_err(|_| Problem::AdoptionWithoutProvider.error().about(&draft.urn))?;
        cx.ask(ReplyTo::Adoption, Question::plain(provider, import_request(&draft, id.clone())));
        Ok(Self { draft, id })
    }

    pub fn on_response(self, cx: &mut Cx, doubts: &mut Doubts, response: Response) {
        let result = self.record(cx, doubts, response);
        cx.fail_if(result, &self.draft.urn);
    }

    fn record(&self, cx: &mut Cx, doubts: &mut Doubts, response: Response) -> Fallible {
        let (Self { draft, id }, journal) = (self, &mut cx.journal);
        let Some(mut found) = response.found()? else {
            return Err(Problem::ObjectNotFound { id: id.clone(), by_import_option: false }.into());
        };
        found.id.get_or_insert_with(|| id.clone());
        // An entry with no object would otherwise become an old half, and be deleted.
        let own_id = match journal.current(&draft.urn) {
            Some(it) if it.status == Status::Vacant && !journal.intents().contains_key(&it.id) => {
                it.id
            }
            _ => draft.id,
        };
        journal.set_intent(draft.id, None);
        doubts.forget(&draft.urn);
        let entry = doubts::adopt(journal, &Entry { id: own_id, ..Entry::clone(draft) }, found);
        let step = cx.step_on(&entry, Action::Import, Reason::Imported(id.clone()));
        // If the program has had a newer object since, this one is only there to be deleted.
        if cx.journal.current(&entry.urn).is_some_and(|it| it.owns_object() && it.born > entry.born)
        {
            cx.journal.put(Entry { status: Status::Replaced, ..entry });
        } else {
            cx.journal.put_new(entry);
        }
        cx.report.done(step);
        Ok(())
    }
}
