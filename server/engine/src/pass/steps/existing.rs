//! A resource that exists: same, update or replace.

use std::sync::Arc;

use resmon_model::call::ProviderSpec;
use resmon_model::{Echoes, Entry, EntryId, Kind, Object, PropertyPath, Status, Value};

use super::create::{Creation, provider_outputs};
use super::{Assessment, Subject, Verdict, Work, describe, sealed};
use crate::pass::Pass;
use crate::pass::evaluate::Names;
use crate::pass::needs::Via;
use crate::pass::node::{Fate, NodeId};
use crate::pass::places::{Reach, moved_with};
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
        let has_new_provider =
            old.edges.provider != work.edges.provider && old.kind == Kind::Managed;
        if !has_new_provider || self.nodes[id].progress.placed {
            return self.look_then_assess(work, old, provider);
        }
        if self.goes_with_provider(&work, &old) {
            if self.same_place(old.edges.provider, work.edges.provider) {
                return self.look_then_assess(work, old, provider);
            }
            return self.replace(work, old, Creation::because(moved_with(&provider.urn)));
        }
        self.reach_of_new_provider(id, old.clone(), provider, move |pass, reach| {
            let changed = match reach {
                Reach::Waiting => return Ok(()),
                Reach::Moved(reason) => return pass.replace(work, old, Creation::because(reason)),
                Reach::Unchanged => Vec::new(),
                Reach::SamePlace(changed) => {
                    // The old settings may no longer work, should it have to be deleted.
                    pass.journal.edit(old.id, |entry| entry.edges.provider = work.edges.provider);
                    changed
                }
            };
            let progress = &mut pass.nodes[id].progress;
            (progress.placed, progress.new_settings) = (true, changed);
            pass.restart(id);
            Ok(())
        })
    }

    /// Whether this pass has replaced the very provider that the resource had and keeps.
    fn goes_with_provider(&self, work: &Work, old: &Entry) -> bool {
        let urn = |id: Option<EntryId>| Some(&self.journal.entry(id?)?.urn);
        old.edges.provider.is_some_and(|former| self.places.replaced.contains(&former))
            && urn(old.edges.provider) == urn(work.edges.provider)
    }

    fn look_then_assess(
        &mut self,
        work: Box<Work>,
        old: Arc<Entry>,
        provider: Arc<ProviderSpec>,
    ) -> Fallible {
        let id = work.node;
        let forced = self
            .forced_replacement(&work, &old)
            .filter(|_| !self.is_relinking(id) && !self.nodes[id].progress.adopted);
        // A link may call for an update later, when it is too late to begin the step again.
        let may_change = forced.is_some() || !work.links.is_empty() && !self.is_relinking(id);
        if self.is_read_anyway(&old) || may_change && self.is_unseen(&old) {
            self.read_before_step(id, &provider, old);
        } else {
            self.assess_existing(work, old, provider, forced);
        }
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
            old.edges.deleted_with.into_iter().chain(old.edges.replace_with.clone()).any(old_half)
        };
        let leader = self.needed(work.node).find(|(via, node)| match via {
            Via::Provider => self.goes_with_provider(work, old),
            Via::DeletedWith | Via::ReplaceWith => {
                node.fate == Fate::Replaced
                    || superseded(node.urn().clone())
                    || node.entry.is_some_and(|leader| old.renewed_leaders.contains(&leader))
            }
            _ => false,
        });
        let (before, after) = (&old.options.replacement_trigger, &work.options.replacement_trigger);
        let is_old = old.born <= self.knowledge.first_version;
        let unfinished = PropertyPath::key("#initerror");
        Some(match leader {
            Some((Via::Provider, provider)) => moved_with(provider.urn()),
            Some((_, leader)) => format!("it goes with {}, which is replaced", leader.label()),
            None if old.tainted => "it is tainted".into(),
            None if self.knowledge.applies == 0 && is_old && self.selection.replaces(old) => {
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
        let acts = verdict.differs || !verdict.replace.is_empty() || !old.init_errors.is_empty();
        if acts && self.is_unseen(&old) && !self.is_relinking(id) {
            self.read_before_step(id, &provider, old);
            return Ok(());
        }
        self.report_drift(&old, &verdict);
        let changes = describe(&old.object, &stored, &verdict);
        let in_place = forced.is_none() && verdict.replace.is_empty();
        self.note_planned(id, old.id, &stored, in_place);
        let unprotects = old.options.protect && !work.options.protect;
        if !in_place {
            if self.is_relinking(id) {
                return Err(self.link_would_replace(id, &verdict.replace).into());
            }
            let reason = forced.unwrap_or_else(|| self.why_not_in_place(id, &verdict));
            return self.replace(work, old, Creation { reason, changes, order: verdict.order });
        }
        if old.kind == Kind::Provider {
            match self.reach_of_new_settings(&work, &old, &stored)? {
                Reach::Unchanged => {}
                Reach::SamePlace(changed) => self.nodes[id].progress.new_settings = changed,
                Reach::Waiting => return Ok(()),
                Reach::Moved(reason) => {
                    self.note_planned(id, old.id, &stored, false);
                    return self.replace(
                        work,
                        old,
                        Creation { changes, ..Creation::because(reason) },
                    );
                }
            }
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
        let mut outputs = if old.kind == Kind::Provider {
            provider_outputs(&stored)
        } else {
            old.object.outputs.clone()
        };
        // An input that has only become secret reaches no plugin, which would mark its copies.
        if old.urn.is_of_pulumi_plugin() && stored != old.object.inputs {
            Echoes::of([&stored]).mark(&mut outputs);
        }
        let object = Object {
            id: old.object.id.clone(),
            inputs: stored,
            outputs,
            private: old.object.private.clone(),
        };
        self.journal.put(self.revised(&work, &old, sealed(object, &work.options, self.is_dry())));
        let new_settings = std::mem::take(&mut self.nodes[id].progress.new_settings);
        if new_settings.is_empty() {
            self.report_done(id, action, String::new(), |step| step.changes = changes);
        } else {
            // No object changes, but where later runs look does: that counts.
            let reason = format!("another {} reaches the same place", code_list(new_settings));
            self.report_done(id, Action::Update, reason, |step| {
                (step.changes, step.structural) = (changes, false);
            });
        }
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

    /// An import protects so that a program which does not match yet cannot replace the object.
    fn is_protected_import(&self, id: NodeId, old: &Entry) -> bool {
        let silent = self.nodes[id].registration.options.protect.is_none();
        old.options.protect && old.options.import_id.is_some() && silent
    }

    /// Whether `replace` would refuse, so that nothing else should be replaced for its sake.
    pub(in crate::pass) fn may_not_be_replaced(&self, work: &Work, old: &Entry) -> bool {
        old.options.protect && work.options.protect
            || self.is_protected_import(work.node, old)
            || work.options.import_id.is_some()
    }

    fn replace(&mut self, work: Box<Work>, old: Arc<Entry>, creation: Creation) -> Fallible {
        let id = work.node;
        let refusal = |message: &str| Diagnostic::error(format!("{message}: {}", creation.reason));
        if old.options.protect && work.options.protect {
            return Err(refusal("it is protected, but would be replaced")
                .hint("undo the change, or turn `protect` off")
                .into());
        }
        if self.is_protected_import(id, &old) {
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
            if !self.is_dry() || !self.is_undecided(&work) {
                return Err(refusal.into());
            }
            // The apply finds out, and refuses then.
            self.diagnose(Diagnostic { severity: crate::Severity::Warning, ..refusal });
            self.permit_step(id, Action::Update, &work.inputs)?;
            self.finish_stored(id, false);
            return Ok(());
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
