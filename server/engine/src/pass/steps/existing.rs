//! A resource that exists: same, update or replace.

use std::sync::Arc;

use resmon_model::call::ProviderSpec;
use resmon_model::{Entry, Kind, Object, PropertyPath, Status, Value};

use super::create::{Creation, provider_outputs};
use super::{Assessment, Subject, Verdict, Work, describe, sealed};
use crate::pass::Pass;
use crate::pass::evaluate::Names;
use crate::pass::needs::Via;
use crate::pass::node::{Fate, NodeId};
use crate::pass::report::{Fallible, Owner, Trouble};
use crate::text::{code_list, state_command};
use crate::{Action, Diagnostic, PassKind};

impl Pass {
    /// In a survey it answers from the state, even if its object is gone, so that callbacks on it
    /// run. If it is to be made again, its inputs had better be valid.
    pub(super) fn survey_existing(&mut self, work: Box<Work>, stored: &Entry) -> Fallible {
        let id = work.node;
        if stored.status == Status::Live && !self.is_marked(stored) {
            self.finish_stored(id, false);
            return Ok(());
        }
        let provider = self.provider_of(id)?;
        self.check(
            Owner::Node(id),
            stored.urn.clone(),
            &provider,
            None,
            work.inputs,
            move |pass, checked| checked.map(|_| pass.finish_stored(id, false)),
        );
        Ok(())
    }

    /// Whom to call about `work`: for a provider, itself with the settings that it is to have.
    pub(super) fn provider_for_work(&mut self, work: &Work) -> Fallible<Arc<ProviderSpec>> {
        let node = &self.nodes[work.node];
        match node.is(Kind::Provider) {
            true => Ok(Arc::new(ProviderSpec {
                urn: node.urn().clone(),
                id: None,
                settings: work.inputs.clone(),
            })),
            false => self.provider_of(work.node),
        }
    }

    pub(super) fn reconsider(&mut self, work: Box<Work>, old: Arc<Entry>) -> Fallible {
        let id = work.node;
        if self.is_relinking(id) && old.object.id.is_none() {
            return self.preview_link(work, &old);
        }
        let provider = self.provider_for_work(&work)?;
        let forced = self
            .forced_replacement(&work, &old)
            .filter(|_| !self.is_relinking(id) && !self.nodes[id].progress.adopted);
        let former = old.edges.provider.and_then(|former| self.journal.entry(former)).cloned();
        let moved = former.filter(|_| {
            forced.is_none() && !self.same_reach(old.edges.provider, work.edges.provider)
        });
        let Some(former) = moved else {
            self.assess_existing(work, old, provider, forced);
            return Ok(());
        };
        let subject = Subject::new(
            &provider.urn,
            provider.clone(),
            former.object.clone(),
            &Default::default(),
        );
        self.compare(Owner::Node(id), subject, provider.settings.clone(), move |pass, verdict| {
            let replace = verdict?.replace;
            let forced = (!replace.is_empty())
                .then(|| format!("its new provider has another {}", code_list(replace)));
            pass.assess_existing(work, old, provider, forced);
            Ok(())
        });
        Ok(())
    }

    /// Why the resource must be replaced whatever its inputs, if it must.
    pub(in crate::pass) fn forced_replacement(&self, work: &Work, old: &Entry) -> Option<String> {
        // An edge to an old half shows a replacement that an interrupted run did not follow through.
        let superseded = |urn| {
            let old_half = |id| {
                self.journal
                    .entry(id)
                    .is_some_and(|it| it.status == Status::Replaced && it.urn == urn)
            };
            old.edges
                .provider
                .into_iter()
                .chain(old.edges.deleted_with)
                .chain(old.edges.replace_with.clone())
                .any(old_half)
        };
        let leader = self.needed(work.node).find(|(via, node)| match via {
            Via::Provider => superseded(node.urn().clone()),
            Via::DeletedWith | Via::ReplaceWith => {
                node.fate == Fate::Replaced || superseded(node.urn().clone())
            }
            _ => false,
        });
        let (before, after) = (&old.options.replacement_trigger, &work.options.replacement_trigger);
        let unfinished = PropertyPath::key("#initerror");
        Some(match leader {
            Some((Via::Provider, provider)) => {
                format!("its provider {} is replaced", provider.label())
            }
            Some((_, leader)) => format!("it goes with {}, which is replaced", leader.label()),
            None if old.tainted => "it is tainted".into(),
            None if self.knowledge.applies == 0 && self.selection.replaces(old) => {
                "--replace names it".into()
            }
            None if !before.is_null() && !after.is_null() && !before.same_as(after) => {
                "its replacement trigger changed".into()
            }
            None if !old.init_errors.is_empty()
                && work.options.replace_on_changes.iter().any(|it| it.overlaps(&unfinished)) =>
            {
                "it was never finished".into()
            }
            None => self.nodes[work.node].progress.forced.clone()?,
        })
    }

    /// Even a forced replacement is diffed, or the provider's wish to delete first would go unheard.
    fn assess_existing(
        &mut self,
        work: Box<Work>,
        old: Arc<Entry>,
        provider: Arc<ProviderSpec>,
        forced: Option<String>,
    ) {
        let subject = Subject::new(&old.urn, provider.clone(), old.object.clone(), &work.options)
            .heeding(old.links.iter().filter(|link| link.value == link.initial));
        self.assess(
            Owner::Node(work.node),
            subject,
            work.inputs.clone(),
            move |pass, assessment| match (assessment, forced) {
                (Err(Trouble::Provider(_)), Some(reason)) => {
                    pass.replace(work, old, Creation::because(reason))
                }
                (Err(trouble), _) => Err(trouble),
                (Ok(assessment), forced) => pass.decide(work, old, provider, assessment, forced),
            },
        );
    }

    fn decide(
        &mut self,
        work: Box<Work>,
        old: Arc<Entry>,
        provider: Arc<ProviderSpec>,
        Assessment { inputs, verdict }: Assessment,
        forced: Option<String>,
    ) -> Fallible {
        let (id, stored) = (work.node, inputs.stored());
        let changes = describe(&old.object, &stored, &verdict);
        let unprotects = old.options.protect && !work.options.protect;
        if forced.is_some() || !verdict.replace.is_empty() {
            if self.is_relinking(id) {
                return Err(self.link_would_replace(id, &verdict.replace).into());
            }
            let reason = forced.unwrap_or_else(|| self.why_not_in_place(id, &verdict));
            return self.replace(work, old, Creation { reason, changes, order: verdict.order });
        }
        let action = match verdict.differs || !old.init_errors.is_empty() {
            false => Action::Same,
            true if self.is_relinking(id) => Action::Link,
            true => Action::Update,
        };
        self.permit_step(
            id,
            if self.is_relinking(id) { Action::Link } else { action },
            &work.inputs,
        )?;
        if unprotects && old.kind == Kind::Managed && self.kind != PassKind::Survey {
            self.inform(Some(&old.urn), "the program turns its protection off".into());
        }
        if action != Action::Same && old.kind == Kind::Managed {
            let reason = match provider.settings.values().any(Value::has_unknown) {
                _ if !verdict.differs => "it was never finished",
                true => "its provider's settings are not known yet, so this may be a replacement",
                false => "",
            };
            let step = self.step_with(id, &work.edges, action, reason.into());
            let step = crate::Step { changes, ..step };
            self.update_node(&work, old, &provider, inputs, step);
            return Ok(());
        }
        let outputs = if old.kind == Kind::Provider {
            self.note_new_settings(&old, &stored);
            provider_outputs(&stored)
        } else {
            old.object.outputs.clone()
        };
        let object = Object {
            id: old.object.id.clone(),
            inputs: stored,
            outputs,
            private: old.object.private.clone(),
        };
        self.journal.put(self.revised(&work, &old, sealed(object, &work.options, self.is_dry())));
        self.report_done(id, action, String::new(), |step| step.changes = changes);
        self.finish_stored(id, self.nodes[id].outputs().is_some_and(|outputs| outputs.partial));
        Ok(())
    }

    /// Names the properties, and the resources that they follow.
    fn why_not_in_place(&self, id: NodeId, verdict: &Verdict) -> String {
        let forces =
            |input: Option<&str>| verdict.replace.iter().any(|path| path.first_key() == input);
        let cause = self.needed(id).find(|(via, node)| {
            node.fate != Fate::Same
                && match via {
                    Via::Read { at, .. } => forces(at.first_key()),
                    Via::Feed(input) => forces(Some(input)),
                    _ => false,
                }
        });
        let cause = cause.and_then(|(_, node)| match node.fate {
            _ if !node.is_stored() => None,
            Fate::Replaced => Some(format!(", and follows {}, which is replaced", node.label())),
            _ => Some(format!(", and follows {}, which changes", node.label())),
        });
        format!(
            "{} cannot change in place{}",
            code_list(&verdict.replace),
            cause.unwrap_or_default()
        )
    }

    fn replace(&mut self, work: Box<Work>, old: Arc<Entry>, creation: Creation) -> Fallible {
        let id = work.node;
        let refusal = |message: &str| Diagnostic::error(format!("{message}: {}", creation.reason));
        if old.options.protect && work.options.protect {
            return Err(refusal("it is protected, but would be replaced")
                .hint("undo the change, or turn `protect` off")
                .into());
        }
        // An import protects so that a program which does not match yet cannot replace the object.
        let silent = self.nodes[id].registration.options.protect.is_none();
        if old.options.protect && old.options.import_id.is_some() && silent {
            let unprotect = state_command("unprotect", &old.urn, "");
            return Err(refusal("it was imported and is protected, but would be replaced")
                .hint("make the program match the object")
                .hint(format!("or, to let it be replaced, run {unprotect}"))
                .into());
        }
        if work.options.import_id.is_some() {
            let refusal = refusal("it is imported, but would be replaced").about(&old.urn);
            let refusal =
                refusal.hint("make the program match the object, or remove the import option");
            if !self.is_dry() {
                return Err(refusal.into());
            }
            self.diagnose(Diagnostic { severity: crate::Severity::Warning, ..refusal });
        }
        self.permit_destroy(&old)?;
        self.permit_creation(id, Action::Replace, &work.inputs)?;
        // The old half obeys the program's word on these, which it would otherwise never hear.
        self.journal.edit(old.id, |old| {
            old.options.protect = false;
            old.options.retain_on_delete |= work.options.retain_on_delete;
        });
        let renamed =
            if work.names.is_empty() { Some(work) } else { self.draw_up(id, &Names::new())? };
        renamed.map_or(Ok(()), |work| self.create(work, creation))
    }
}
