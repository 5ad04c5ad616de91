//! `--detect-renames`: a new resource and a dropped one that show no difference are a move.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use resmon_model::{Entry, EntryId, Kind, Properties, Status, Urn, Value};

use super::Pass;
use super::evaluate::Ahead;
use super::node::NodeId;
use super::report::Owner;
use super::steps::Subject;
use crate::Diagnostic;
use crate::text::list;

impl Pass {
    /// At the end of a survey, asks the providers about each pair that might be one resource.
    pub(super) fn look_for_renames(&mut self) {
        let (true, Some(census), Some(stored)) =
            (self.setup.options.scope.detect_renames, &self.knowledge.census, &self.untouched)
        else {
            return;
        };
        let awaited = self.awaited_deletes();
        let mut dropped: HashMap<&str, Vec<Arc<Entry>>> = HashMap::new();
        for entry in stored.entries().filter(|it| {
            (it.kind, it.status) == (Kind::Managed, Status::Live) && !census.declares(it)
        }) {
            if !self.is_marked(entry)
                && !awaited.contains(&entry.id)
                && self.selection.covers(entry)
            {
                dropped.entry(entry.urn.type_token()).or_default().push(entry.clone());
            }
        }
        let is_new =
            |entry: Option<EntryId>| entry.is_some_and(|entry| stored.entry(entry).is_none());
        let new = self.nodes.iter().filter(|(_, node)| {
            node.is(Kind::Managed) && is_new(node.entry) && stored.current(node.urn()).is_none()
        });
        let mut pairs = Vec::new();
        for (id, node) in new {
            for old in dropped.get(node.urn().type_token()).into_iter().flatten() {
                pairs.extend(
                    self.inputs_as_successor(id, old).map(|inputs| (id, old.clone(), inputs)),
                );
            }
        }
        for (id, old, inputs) in pairs {
            let (urn, Ok(provider)) = (self.nodes[id].urn().clone(), self.provider_of(id)) else {
                continue;
            };
            let subject = Subject::new(&urn, provider, old.object.clone(), &old.options);
            self.assess(Owner::Pass(urn.clone()), subject, inputs, move |pass, assessment| {
                pass.lookalikes.extend(
                    assessment.is_ok_and(|it| !it.verdict.differs).then_some((urn, old.id)),
                );
                Ok(())
            });
        }
    }

    /// The inputs that the node would have if it were `old`, unless they plainly rule that out.
    fn inputs_as_successor(&self, id: NodeId, old: &Entry) -> Option<Properties> {
        let node = &self.nodes[id];
        let provider = self.provider_entry(id);
        let renamed = (!old.names.is_empty())
            .then(|| self.evaluator(id, Ahead::Initial, &old.names).inputs().ok())
            .flatten();
        let mut inputs = Cow::Borrowed(renamed.as_ref().or(node.given.as_ref())?);
        // A new resource's links are initial or unknown, where the old one's have settled.
        for link in old.links.iter().filter(|_| node.member.is_some()) {
            if link
                .path
                .get(&inputs)
                .is_some_and(|given| given.has_unknown() || given.same_as(&link.initial))
            {
                link.path.set(inputs.to_mut(), Some(link.value.clone()));
            }
        }
        let differs = |(key, new): (&String, &Value)| match (
            new.revealed(),
            old.object.inputs.get(key).map(Value::revealed),
        ) {
            (Value::String(new), Some(Value::String(old))) => new != old,
            (new, _) => new.has_unknown(),
        };
        (self.same_reach(provider, old.edges.provider) && !inputs.iter().any(differs))
            .then(|| inputs.into_owned())
    }

    /// Takes the pairs that match nothing else, or else that have kept their name. Their stored
    /// outputs may reveal more, so the survey repeats.
    pub(super) fn accept_renames(&mut self) {
        let keeps_name = |(urn, entry): &&(Urn, EntryId)| {
            self.journal.entry(*entry).is_some_and(|old| old.urn.name() == urn.name())
        };
        let mut accepted = unique(self.lookalikes.iter().collect());
        accepted.extend(unique(self.lookalikes.iter().filter(keeps_name).collect()));
        let before = self.knowledge.renames.len();
        self.knowledge.renames.extend(accepted);
        self.repeat = self.knowledge.renames.len() > before;
        if !self.repeat && !self.lookalikes.is_empty() {
            let new: BTreeSet<&str> =
                self.lookalikes.iter().map(|(urn, _)| urn.address()).collect();
            let old = self.journal.urns(self.lookalikes.iter().map(|(_, entry)| entry));
            let message = format!(
                "no rename is detected for {}: they look like {}, and which is which cannot be told",
                list(new),
                list(old.map(Urn::address).collect::<BTreeSet<_>>())
            );
            let hint = "to keep their objects, give each an alias";
            self.diagnose(Diagnostic::warning(message).hint(hint));
        }
    }
}

fn unique(pairs: Vec<&(Urn, EntryId)>) -> Vec<(Urn, EntryId)> {
    let (mut by_urn, mut by_entry) =
        (HashMap::<&Urn, usize>::new(), HashMap::<EntryId, usize>::new());
    for (urn, entry) in &pairs {
        *by_urn.entry(urn).or_default() += 1;
        *by_entry.entry(*entry).or_default() += 1;
    }
    let is_unique = |(urn, entry): &&(Urn, EntryId)| by_urn[urn] == 1 && by_entry[entry] == 1;
    pairs.iter().copied().filter(is_unique).cloned().collect()
}
