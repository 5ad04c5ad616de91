//! Deferred links: the value that each starts from, and the step that gives it the real one.

use std::sync::Arc;

use resmon_model::call::{Create, Made, ProviderSpec, Request};
use resmon_model::{
    Entry, EntryId, Link, Object, Options, Properties, PropertyPath, Status, Urn, Value,
};

use crate::expr::EvalError;
use crate::pass::Pass;
use crate::pass::evaluate::{Ahead, Names};
use crate::pass::node::NodeId;
use crate::pass::report::{Fallible, Owner, Trouble};
use crate::pass::steps::{Subject, Verdict, Work, describe, loosely_overlap};
use crate::text::code_list;
use crate::{Action, Diagnostic, Expr, PassKind, Step, StepStatus};

const MOST_RELINKS: u32 = 5;

impl Pass {
    /// The node's links. `inputs` has the initial value of each whose sources have not had their
    /// step, and gets the value to start from instead.
    pub(in crate::pass) fn links_of(
        &self,
        id: NodeId,
        inputs: &mut Properties,
        kept: &Names,
    ) -> Result<Vec<Link>, EvalError> {
        let node = &self.nodes[id];
        let mut sites = Vec::new();
        for (key, expr) in node.registration.inputs.iter().filter(|_| node.member.is_some()) {
            expr.for_each_leaf(&mut PropertyPath::key(key), &mut |path, leaf| {
                let cut = leaf
                    .references()
                    .into_iter()
                    .filter(|(it, deferred)| *deferred && self.is_cut(node, &it.urn));
                let reads: Vec<Urn> = cut.map(|(reference, _)| reference.urn.clone()).collect();
                sites.extend((!reads.is_empty()).then(|| (path.clone(), leaf, reads)));
            });
        }
        let mut links = Vec::with_capacity(sites.len());
        for (path, leaf, reads) in sites {
            let value = path.get(inputs).unwrap_or_default();
            let secret = matches!(value, Value::Secret(_));
            let initial = self
                .evaluator(id, Ahead::Unlinked, kept)
                .input(&path.to_string(), leaf)?
                .secret_if(secret);
            let mut link =
                Link { path, value, initial, sources: self.entries_behind(&reads), reads };
            if !link.reads.iter().all(|urn| self.has_outputs(urn)) {
                let (value, sources) = self
                    .starting_point(id, &link, leaf, inputs, kept)
                    .unwrap_or((link.initial.clone(), Vec::new()));
                (link.value, link.sources) = (value.secret_if(secret), sources);
                link.path.set(inputs, Some(link.value.clone()));
            }
            links.push(link);
        }
        Ok(links)
    }

    fn entries_behind(&self, urns: &[Urn]) -> Vec<EntryId> {
        let mut entries: Vec<EntryId> = urns
            .iter()
            .filter_map(|urn| self.source(urn))
            .flat_map(|node| node.entries())
            .copied()
            .collect();
        entries.sort_unstable();
        entries.dedup();
        entries
    }

    /// A value for a link whose sources have objects already, so that it need not go back to initial.
    fn starting_point(
        &self,
        id: NodeId,
        link: &Link,
        leaf: &Expr,
        inputs: &Properties,
        kept: &Names,
    ) -> Option<(Value, Vec<EntryId>)> {
        let stands = |sources: &[EntryId]| {
            sources
                .iter()
                .all(|source| self.standing(*source).is_some_and(|it| !self.is_left_behind(id, it)))
        };
        let stored = self.nodes[id]
            .entry
            .and_then(|entry| self.journal.entry(entry))
            .into_iter()
            .flat_map(|entry| &entry.links);
        let usable: Vec<&Link> = stored
            .filter(|old| !old.reads.is_empty() && old.value != old.initial && stands(&old.sources))
            .collect();
        let reuse = |fits: &dyn Fn(&Link) -> bool| {
            usable.iter().find(|old| fits(old)).map(|old| (old.value.clone(), old.sources.clone()))
        };
        let from_state = || {
            let value = self.evaluator(id, Ahead::Stored, kept).input("", leaf).ok();
            value.filter(|_| stands(&link.sources)).map(|value| (value, link.sources.clone()))
        };
        reuse(&|old| old.path == link.path && old.reads == link.reads)
            .or_else(from_state)
            .or_else(|| reuse(&|old| old.reads == link.reads && old.initial == link.initial))
            .or_else(|| reuse(&|old| old.path == link.path))
            .or_else(|| {
                self.unlinked_input(id, &link.path, inputs).filter(|(_, feeds)| stands(feeds))
            })
    }

    /// Whether a link's starting point has been doomed since the step began, which must then begin
    /// again.
    pub(in crate::pass) fn starts_from_leaver(&self, work: &Work) -> bool {
        let is_early = |link: &&Link| !link.reads.iter().all(|urn| self.has_outputs(urn));
        let mut sources = work.links.iter().filter(is_early).flat_map(|link| &link.sources);
        sources.any(|source| self.standing(*source).is_none())
    }

    fn standing(&self, id: EntryId) -> Option<&Arc<Entry>> {
        self.journal.entry(id).filter(|it| it.status != Status::Vacant && !self.deletes.dooms(id))
    }

    /// Whether the holder moves to a new place, from which the source cannot be seen.
    fn is_left_behind(&self, holder: NodeId, source: &Entry) -> bool {
        let (place, here) = (self.provider_entry(holder), source.edges.provider);
        // A refused update leaves the source on a link that still has its initial value.
        let holds = |link: &Link| link.value != link.initial && link.sources.contains(&source.id);
        let is_linked = self.live_entry(holder).is_some_and(|it| {
            self.same_place(it.edges.provider, place) && it.links.iter().any(holds)
        });
        let source_moves = match self.nodes.claims.get(&source.id) {
            Some(node) => !self.same_place(here, self.provider_entry(*node)),
            None => true,
        };
        source.urn.package() == self.nodes[holder].urn().package()
            && !is_linked
            && source_moves
            && !self.same_place(here, place)
    }

    /// What a live object has where the program now puts a link, and what fed that.
    fn unlinked_input(
        &self,
        id: NodeId,
        path: &PropertyPath,
        inputs: &Properties,
    ) -> Option<(Value, Vec<EntryId>)> {
        let live =
            self.live_entry(id).filter(|live| live.links.iter().all(|link| link.path != *path))?;
        // In a list that has grown or shrunk, the same index may be another item.
        let length =
            |end: usize, inputs| match PropertyPath(path.0[..end].to_vec()).get(inputs)?.revealed()
            {
                Value::List(items) => Some(items.len()),
                _ => None,
            };
        let aligned =
            (1..path.0.len()).all(|end| length(end, inputs) == length(end, &live.object.inputs));
        let feeds = live.edges.properties.get(path.first_key()?).cloned().unwrap_or_default();
        // With no feed to vouch for it, the value may name something in the place that is left.
        let travels =
            !feeds.is_empty() || self.same_place(live.edges.provider, self.provider_entry(id));
        Some((path.get(&live.object.inputs).filter(|_| aligned && travels)?, feeds))
    }

    /// Takes the node's step again if its inputs are no longer those of the last.
    pub(in crate::pass) fn advance_relink(&mut self, id: NodeId) {
        if self.nodes[id].outputs().is_some() && self.halt.is_none() {
            let result = self.relink_if_changed(id);
            self.settle(&Owner::Node(id), result);
        }
    }

    fn relink_if_changed(&mut self, id: NodeId) -> Fallible {
        if self.nodes[id].progress.left_alone
            || self.kind == PassKind::Survey && self.nodes[id].is_stored()
        {
            self.end_turn(id, false);
            return Ok(());
        }
        if self.wait_for_entry(id) {
            return Ok(());
        }
        let live = self.live_entry(id);
        let work = self.work_for(
            id,
            Ahead::Initial,
            &live.as_ref().map(|live| live.names.clone()).unwrap_or_default(),
        );
        let Some(work) = self.or_wait(id, work)? else { return Ok(()) };
        // In a preview, a neighbour's link makes its other outputs unknown. That is not a change here.
        let blurred = self.is_dry()
            && work.links.is_empty()
            && live.is_some()
            && work.inputs.values().any(Value::has_unknown);
        if blurred || self.nodes[id].given.as_ref() == Some(&work.inputs) {
            live.into_iter().for_each(|live| {
                self.journal.edit(live.id, |entry| entry.links = work.links.clone())
            });
            self.end_turn(id, false);
            return Ok(());
        }
        self.member(id).relinks += 1;
        if self.member(id).relinks > MOST_RELINKS && self.cycle_of(id).is_some() {
            let before = self.nodes[id].given.clone().unwrap_or_default();
            let changing = code_list(Verdict::between(&before, &work.inputs).changed);
            let error = Diagnostic::error(format!(
                "its cycle does not settle: {changing} still changes after {MOST_RELINKS} updates"
            ));
            return Err(error
                .hint("a link reads an output that every update changes; read one that stays")
                .into());
        }
        self.start(id)
    }

    /// The second step of a holder that the preview has only just imagined, so no provider can diff.
    pub(in crate::pass) fn preview_link(&mut self, work: Box<Work>, old: &Entry) -> Fallible {
        let id = work.node;
        self.permit_step(id, Action::Link, &work.inputs)?;
        let (mut object, mut verdict) = (Object::clone(&old.object), Verdict::default());
        for link in work.links.iter().filter(|link| {
            !old.links.iter().any(|old| (&old.path, &old.value) == (&link.path, &link.value))
        }) {
            // The provider may have found the input sensitive.
            let value = link
                .value
                .clone()
                .secret_if(link.path.get(&object.inputs).is_some_and(|it| it.has_secret()));
            link.path.set(&mut object.inputs, Some(value.clone()));
            link.path.set(&mut object.outputs, Some(value));
            verdict.changed.push(link.path.clone());
        }
        if !verdict.changed.is_empty() {
            object.outputs.share_with(&object.inputs);
            let changes = describe(&old.object, &object.inputs, &verdict);
            let step = self.step_with(id, &work.edges, Action::Link, String::new());
            self.close_step(Step { changes, ..step }, StepStatus::Done);
        }
        self.journal
            .edit(old.id, |entry| (entry.object, entry.links) = (Arc::new(object), work.links));
        self.finish_stored(id, self.nodes[id].outputs().is_some_and(|outputs| outputs.partial));
        Ok(())
    }

    /// Before a holder is created, refuses links that its provider could not then update.
    pub(in crate::pass) fn vet_links(
        &mut self,
        id: NodeId,
        links: Vec<PropertyPath>,
        names: &Names,
        initial: Properties,
        then: impl FnOnce(&mut Self) -> Fallible + Send + Sync + 'static,
    ) -> Fallible {
        let blind = (!links.is_empty())
            .then(|| self.evaluator(id, Ahead::Unknown, names).inputs().ok())
            .flatten();
        let Some(blind) = blind else { return then(self) };
        let provider = self.provider_of(id)?;
        self.try_link(id, provider, initial, blind, move |pass, verdict| {
            let mut replace = verdict.map(|verdict| verdict.replace).unwrap_or_default();
            replace.retain(|path| links.iter().any(|link| loosely_overlap(link, path)));
            if replace.is_empty() {
                then(pass)
            } else {
                Err(pass.link_would_replace(id, &replace).into())
            }
        });
        Ok(())
    }

    /// Asks what it would take to give `after` to an object that was created with `before`. Not
    /// every provider can say.
    pub(super) fn try_link(
        &mut self,
        id: NodeId,
        provider: Arc<ProviderSpec>,
        before: Properties,
        after: Properties,
        then: impl FnOnce(&mut Self, Option<Verdict>) -> Fallible + Send + Sync + 'static,
    ) {
        let urn = self.nodes[id].urn().clone();
        let imagine = Request::Create(Create {
            urn: urn.clone(),
            inputs: before.clone(),
            preview: true,
            timeout: None,
        });
        self.try_ask(
            Owner::Node(id),
            &provider.clone(),
            imagine,
            move |pass, made: Fallible<Made>| {
                let inputs = before;
                let made =
                    made.unwrap_or_else(|_| Made { outputs: inputs.clone(), ..Made::default() });
                let prior = Arc::new(Object {
                    id: None,
                    inputs,
                    outputs: made.outputs,
                    private: made.private,
                });
                let replace_on_changes =
                    pass.nodes[id].registration.options.replace_on_changes.clone();
                let subject = Subject::new(
                    &urn,
                    provider,
                    prior,
                    &Options { replace_on_changes, ..Options::default() },
                );
                pass.assess(Owner::Node(id), subject, after, |pass, assessment| match assessment {
                    Err(Trouble::Withdrawn) => Err(Trouble::Withdrawn),
                    assessment => then(pass, assessment.ok().map(|assessment| assessment.verdict)),
                });
                Ok(())
            },
        );
    }

    pub(in crate::pass) fn link_would_replace(
        &self,
        id: NodeId,
        paths: &[PropertyPath],
    ) -> Diagnostic {
        let message = format!(
            "giving {} its real value would replace {}, so the cycle cannot settle",
            code_list(paths),
            self.nodes[id].label()
        );
        Diagnostic::error(message)
            .hint("defer another link of the cycle: one that its provider can update in place")
    }
}
