//! Creates that an earlier run left in doubt, and taking existing objects into the state.

use std::sync::Arc;

use resmon_model::call::{Import, ProviderError, Request};
use resmon_model::{
    Entry, Intent, Object, Properties, PropertyPath, Status, Urn, UrnPattern, changed_paths,
};

use super::Pass;
use super::node::{NodeId, Role};
use super::report::{Fallible, Owner};
use super::steps::{Work, sealed, with_marks_of};
use crate::text::{code_list, state_command};
use crate::{
    Action, Diagnostic, ImportGoal, Inputs, Registration, RegistrationKind, ResourceOptions,
    Severity, Step, StepStatus,
};

impl Pass {
    pub(super) fn check_doubts(&self) -> Result<(), Diagnostic> {
        match self.journal.drafts().next().filter(|_| self.setup.options.stop_in_doubt) {
            Some(draft) => Err(doubt(
                Severity::Error,
                draft,
                "an earlier create was cut short, and may have made its object",
            )),
            None => Ok(()),
        }
    }

    pub(super) fn warn_of_doubts(&mut self) {
        let last =
            !self.is_silent() && (self.failed || !self.repeat) && !self.setup.options.stop_in_doubt;
        for draft in self.journal.drafts().filter(|_| last).cloned().collect::<Vec<_>>() {
            let explained = self.doubts.contains_key(&draft.urn)
                && self.nodes.find(&draft.urn).is_some_and(|it| it.progress.retried);
            if !explained {
                self.diagnose(doubt(
                    Severity::Warning,
                    &draft,
                    "its create is in doubt, and may have made its object",
                ));
            }
        }
    }

    /// A create with other inputs, or in another place, may make another object: any input can be
    /// the one that names it. So its success settles nothing about the first.
    pub(super) fn keep_other_doubt(&mut self, work: &Work, inputs: &Properties) {
        let (id, urn) = (work.node, self.nodes[work.node].urn().clone());
        let intent = self.doubts.get(&urn).and_then(|doubted| self.journal.intents().get(doubted));
        let Some((intent, draft)) = intent.and_then(|it| Some((it.clone(), it.draft.clone()?)))
        else {
            return;
        };
        let first = &draft.object.inputs;
        let differs = |path: &PropertyPath| !path.get(inputs).is_some_and(|it| it.has_unknown());
        let elsewhere = !self.same_place(draft.edges.provider, work.edges.provider);
        let is_retry = !elsewhere && !changed_paths(first, inputs).iter().any(differs);
        self.nodes[id].progress.differs_from_doubt = !is_retry;
        if is_retry {
            return;
        }
        // Its id may be that of a vacant entry, which this create is about to fill.
        if self.journal.entry(draft.id).is_some() {
            let own_id = self.journal.allocate();
            self.journal.set_intent(draft.id, None);
            let moved = Some(Arc::new(Entry { id: own_id, ..Entry::clone(&draft) }));
            self.journal.set_intent(own_id, Some(Intent { draft: moved, ..intent }));
            self.doubts.insert(urn.clone(), own_id);
        }
        // Unless it is plainly another object, the first may still be what is in its way.
        let names = first.get("name").zip(inputs.get("name"));
        if elsewhere || names.is_some_and(|(first, second)| !first.same_as(second)) {
            self.doubts.remove(&urn);
        }
    }

    /// A create in doubt goes along with its resource's alias.
    pub(super) fn rename_doubt(&mut self, old: &Urn, new: &Urn) {
        let Some(doubted) = self.doubts.remove(old) else { return };
        let Some(mut intent) = self.journal.intents().get(&doubted).cloned() else { return };
        if let Some(draft) = &mut intent.draft {
            Arc::make_mut(draft).urn = new.clone();
        }
        self.journal.set_intent(doubted, Some(intent));
        self.doubts.insert(new.clone(), doubted);
    }

    pub(super) fn retry_succeeded(&mut self, id: NodeId, entry: &Entry) {
        let doubted = self.doubts.remove(&entry.urn);
        let Some(doubted) = doubted.filter(|_| !self.nodes[id].progress.differs_from_doubt) else {
            return;
        };
        self.journal.set_intent(doubted, None);
        if entry.names.is_empty() && !self.is_dry() {
            let message = "an earlier create was cut short, and this one succeeded: if nothing makes its name unique, \
                           the first may have left an object behind";
            self.diagnose(Diagnostic::warning(message).about(&entry.urn));
        }
    }

    /// The first attempt may be what is in the way, so this is never a reason to delete.
    pub(super) fn retry_failed(
        &mut self,
        id: NodeId,
        draft: &Arc<Entry>,
        step: Step,
        error: ProviderError,
    ) -> Fallible {
        self.nodes[id].progress.retried = true;
        let refusal = doubt(
            Severity::Error,
            draft,
            &format!("{error}\nAn earlier create was cut short, and may have made its object"),
        );
        // No one else can have chosen a generated name, so an object that has it is ours.
        let name = draft
            .names
            .values()
            .next()
            .filter(|_| draft.names.len() == 1 && self.is_conflict(&draft.urn, &error));
        let Some(name) = name.cloned() else {
            self.close_step(step, StepStatus::Failed);
            return Err(refusal.into());
        };
        // The object has the inputs of the create that made it, and uses what those name.
        let first = self.doubts.get(&draft.urn).and_then(|it| self.journal.intents().get(it));
        let Entry { object, mut edges, links, .. } =
            Entry::clone(first.and_then(|it| it.draft.as_ref()).unwrap_or(draft));
        (edges.provider, edges.parent) = (draft.edges.provider, draft.edges.parent);
        let draft = Entry { object, edges, links, ..Entry::clone(draft) };
        let provider = self.provider_of(id)?;
        let import = takeover(&draft, name);
        self.try_ask(
            Owner::Node(id),
            &provider,
            import,
            move |pass, found: Fallible<Option<Object>>| {
                let Ok(Some(found @ Object { id: Some(_), .. })) = found else {
                    pass.close_step(step, StepStatus::Failed);
                    return Err(refusal.into());
                };
                pass.doubts
                    .get(&draft.urn)
                    .copied()
                    .into_iter()
                    .for_each(|doubted| pass.journal.set_intent(doubted, None));
                let entry = pass.adopted(&draft, found);
                pass.knowledge.seen.insert(entry.id);
                pass.knowledge.adopted.insert(entry.id);
                pass.install(id, entry);
                pass.close_step(
                    Step { reason: "an earlier run had created it".into(), ..step },
                    StepStatus::Done,
                );
                pass.nodes[id].progress.reported = true;
                pass.nodes[id].progress.adopted = true;
                pass.restart(id);
                Ok(())
            },
        );
        Ok(())
    }

    /// The entry for the object that a create in doubt turns out to have made.
    fn adopted(&mut self, draft: &Entry, found: Object) -> Entry {
        self.doubts.remove(&draft.urn);
        self.journal.set_intent(draft.id, None);
        let inputs = if found.inputs.is_empty() {
            draft.object.inputs.clone()
        } else {
            with_marks_of(found.inputs, &[&draft.object.inputs])
        };
        let mut entry = Entry {
            object: Arc::new(sealed(Object { inputs, ..found }, &draft.options, false)),
            ..draft.clone()
        };
        // The graph may have turned round since the draft was made.
        let above = self.journal.with_dependents([draft.id], |_| true);
        entry.edges.retarget(|_, target| Some(target).filter(|target| !above.contains(target)));
        entry
    }

    /// `resmon state adopt`.
    pub(super) fn adopt(&mut self, resource: &UrnPattern, id: String) -> Result<(), Diagnostic> {
        let mut drafts: Vec<Arc<Entry>> =
            self.journal.drafts().filter(|draft| resource.matches(&draft.urn)).cloned().collect();
        drafts.dedup_by(|later, earlier| later.urn == earlier.urn);
        let [draft] = <[_; 1]>::try_from(drafts).map_err(|drafts| match drafts.is_empty() {
            true => Diagnostic::error(format!("no create of `{resource}` is in doubt"))
                .hint("`resmon state pending` lists those that are; `resmon import` takes in any other object"),
            false => Diagnostic::error(format!("`{resource}` could be any of {}", code_list(drafts.iter().map(|it| &it.urn)))),
        })?;
        self.check_unowned(&draft.urn, &id, draft.edges.provider)?;
        let lost = || {
            Diagnostic::error("its provider is no longer in the state")
                .hint("use `resmon import` instead")
                .about(&draft.urn)
        };
        let provider = self.spec(draft.edges.provider).map_err(|_| lost())?;
        let import = takeover(&draft, id.clone());
        self.ask(
            Owner::Pass(draft.urn.clone()),
            &provider,
            import,
            move |pass, found: Option<Object>| {
                let found = found.ok_or_else(|| {
                    Diagnostic::error(format!("its provider finds no object with id `{id}`"))
                })?;
                // An entry with no object would otherwise become an old half, and be deleted.
                let vacant =
                    pass.journal.current(&draft.urn).filter(|it| it.status == Status::Vacant);
                let vacant = vacant.filter(|it| !pass.journal.intents().contains_key(&it.id));
                let own_id = vacant.map_or(draft.id, |it| it.id);
                pass.journal.set_intent(draft.id, None);
                let draft = Entry { id: own_id, ..Entry::clone(&draft) };
                let entry = pass
                    .adopted(&draft, Object { id: found.id.clone().or(Some(id.clone())), ..found });
                let step = pass.step_on(&entry, Action::Import, format!("its id is {id}"));
                // If the program has had a newer object since, this one is only there to be deleted.
                if pass
                    .journal
                    .current(&entry.urn)
                    .is_some_and(|current| current.owns_object() && current.born > entry.born)
                {
                    pass.journal.put(Entry { status: Status::Replaced, ..entry });
                } else {
                    pass.journal.put_new(entry);
                }
                pass.close_step(step, StepStatus::Done);
                Ok(())
            },
        );
        Ok(())
    }

    fn check_unowned(
        &self,
        urn: &Urn,
        id: &str,
        provider: Option<resmon_model::EntryId>,
    ) -> Result<(), Diagnostic> {
        let owns = |entry: &&Arc<Entry>| {
            let same = entry.object.id.as_deref() == Some(id)
                && entry.urn.type_token() == urn.type_token();
            entry.owns_object()
                && same
                && (provider.is_none() || self.same_reach(provider, entry.edges.provider))
        };
        match self.journal.entries().find(owns) {
            Some(owner) => Err(Diagnostic::error(format!(
                "the object `{id}` already belongs to {}",
                owner.urn
            ))
            .about(urn)),
            None => Ok(()),
        }
    }

    /// `resmon import`: a program of one resource, whose parent and provider stay as they are stored.
    pub(super) fn register_import(&mut self, goal: ImportGoal) -> Result<(), Diagnostic> {
        if self.journal.current(&goal.urn).is_some_and(|entry| entry.owns_object()) {
            return Err(Diagnostic::error("it is already in the state")
                .about(&goal.urn)
                .hint("import it under another name"));
        }
        let is_default = |entry: &&Arc<Entry>| {
            entry.urn.is_default_provider() && entry.urn.package() == goal.urn.package()
        };
        let default = self
            .journal
            .entries()
            .filter(is_default)
            .filter(|entry| entry.status == Status::Live)
            .last();
        if let (Some(default), None) = (default, &goal.provider) {
            self.check_config_is_stored(default)?;
        }
        let provider = goal.provider.clone().or_else(|| default.map(|entry| entry.urn.clone()));
        self.check_unowned(
            &goal.urn,
            &goal.id,
            provider.as_ref().and_then(|urn| self.journal.current(urn)).map(|it| it.id),
        )?;
        for urn in goal.parent.iter().chain(&provider) {
            let stored = self
                .journal
                .current(urn)
                .ok_or_else(|| Diagnostic::error(format!("{urn} is not in the state")))?;
            let (entry, kind) = (stored.id, stored.kind);
            let registration =
                Registration::new(urn.clone(), RegistrationKind::Local, Inputs::new());
            let id = self.nodes.add(Arc::new(registration), Role::Stored(kind), None);
            self.nodes.claim(id, entry);
            self.nodes[id].progress.left_alone = true;
            self.finish_stored(id, false);
        }
        let options = ResourceOptions {
            providers: provider.into_iter().collect(),
            protect: Some(goal.protect),
            import_id: Some(goal.id),
            ..ResourceOptions::default()
        };
        let registration = Registration::new(goal.urn, RegistrationKind::Managed, Inputs::new());
        self.register(
            Arc::new(Registration { parent: goal.parent, options, ..registration }),
            None,
        );
        Ok(())
    }
}

fn takeover(draft: &Entry, id: String) -> Request {
    Request::Import(Import {
        urn: draft.urn.clone(),
        id,
        hints: draft.object.inputs.clone(),
        takeover: true,
    })
}

fn doubt(severity: Severity, draft: &Entry, what: &str) -> Diagnostic {
    let given = draft
        .object
        .inputs
        .get("name")
        .filter(|name| !name.has_secret())
        .and_then(|name| name.as_str());
    let name = draft
        .names
        .values()
        .next()
        .map(String::as_str)
        .or(given)
        .map(|name| format!(", named `{name}`"));
    Diagnostic::new(severity, format!("{what}{}", name.unwrap_or_default()))
        .about(&draft.urn)
        .hint(format!("if it exists, run {}", state_command("adopt", &draft.urn, "ID")))
        .hint(format!(
            "if it does not, {} dismisses the doubt",
            state_command("delete", &draft.urn, "")
        ))
}
