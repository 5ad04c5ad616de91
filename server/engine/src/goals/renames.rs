//! Detecting renames: a new resource and a dropped one that show no difference are a move.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use resmon_model::{Entry, EntryId, Kind, Properties, State, Status, Urn, Value};
use resmon_problem::Problem;

use crate::base::cx::Cx;
use crate::base::question::{Prior, Question};
use crate::base::response::{ReplyTo, Response};
use crate::base::tickets::{Ticket, Tickets};
use crate::declared::declarations::Declarations;
use crate::delete::approve::{DeleteStatus, Facts};
use crate::delete::awaited;
use crate::evaluate::{Assume, View};
use crate::ids::NodeId;

/// A new resource, and a dropped entry.
type Pair = (Urn, EntryId);

#[derive(Default)]
pub struct Renames {
    asked: Tickets<Pair>,
    /// Those that show no difference.
    matches: Vec<Pair>,
}

impl Renames {
    /// At the end of a survey, asks the providers about each pair that might be one resource.
    pub fn begin(
        &mut self,
        cx: &mut Cx,
        declared: &Declarations,
        deletes: &dyn DeleteStatus,
        real: &State,
    ) {
        let graph = &declared.graph;
        let dropped = dropped_by_type(Facts::new(cx, declared, deletes), real);
        let mut pairs = Vec::new();
        for (id, node) in graph.iter().filter(|(_, node)| node.is(Kind::Managed)) {
            if node.entry.is_none_or(|it| real.entry(it).is_some())
                || real.current(node.urn()).is_some()
            {
                continue;
            }
            for old in dropped.get(node.urn().type_token()).into_iter().flatten() {
                if let Some(inputs) = inputs_as_successor(View::new(cx, graph, deletes), id, old) {
                    pairs.push((id, old, inputs));
                }
            }
        }
        for (id, old, inputs) in pairs {
            let Ok(provider) = declared.provider_of(cx, id) else { continue };
            let prior = Prior::new(graph[id].urn(), provider, old.object.clone(), &old.options);
            let to = ReplyTo::Rename(self.asked.put((graph[id].urn().clone(), old.id)));
            cx.ask(to, Question::assess(&cx.journal, prior, inputs));
        }
    }

    pub fn on_response(&mut self, ticket: Ticket, response: Response) {
        let pair = self.asked.take(ticket);
        if response.assessment().is_ok_and(|it| !it.verdict.differs) {
            self.matches.extend(pair);
        }
    }

    /// Takes the pairs that match nothing else, or else that have kept their name. Returns whether
    /// any is new: its stored outputs may reveal more, so the survey then has to repeat.
    pub fn accept(&self, cx: &mut Cx, renames: &mut HashMap<Urn, EntryId>) -> bool {
        let keeps_name = |(urn, entry): &&Pair| {
            cx.journal.entry(*entry).is_some_and(|old| old.urn.name() == urn.name())
        };
        let before = renames.len();
        renames.extend(unique(self.matches.iter().collect()));
        renames.extend(unique(self.matches.iter().filter(keeps_name).collect()));
        if renames.len() > before {
            return true;
        }
        if !self.matches.is_empty() {
            let new = addresses(self.matches.iter().map(|(urn, _)| urn));
            let old = addresses(cx.journal.urns(self.matches.iter().map(|(_, entry)| entry)));
            cx.report.diagnose(Problem::AmbiguousRename { new, old }.warning());
        }
        false
    }
}

fn dropped_by_type<'a>(facts: Facts, real: &'a State) -> HashMap<&'a str, Vec<&'a Arc<Entry>>> {
    let awaited = awaited::all_targets(facts);
    let mut dropped: HashMap<&str, Vec<_>> = HashMap::new();
    for entry in real.entries() {
        if (entry.kind, entry.status) == (Kind::Managed, Status::Live)
            && facts.declared.survey().is_some_and(|survey| !survey.declares(entry))
            && !facts.journal.is_marked(entry.id)
            && !awaited.contains(&entry.id)
            && facts.declared.selection.covers(entry)
        {
            dropped.entry(entry.urn.type_token()).or_default().push(entry);
        }
    }
    dropped
}

/// The inputs that the node would have if it were `old`, unless they plainly rule that out.
fn inputs_as_successor(view: View, id: NodeId, old: &Entry) -> Option<Properties> {
    let node = &view.graph[id];
    let with_old_names = if old.names.is_empty() {
        None
    } else {
        view.evaluator(id, Assume::Initial, &old.names).inputs().ok()
    };
    let mut inputs = Cow::Borrowed(with_old_names.as_ref().or(node.given.as_ref())?);
    // A new resource's links are initial or unknown, where the old one's have settled.
    if node.cut.is_some() {
        for link in &old.links {
            if link
                .path
                .get(&inputs)
                .is_some_and(|it| it.has_unknown() || it.same_as(&link.initial))
            {
                link.path.set(inputs.to_mut(), Some(link.value.clone()));
            }
        }
    }
    let differs = |(key, new): (&String, &Value)| match (
        new.revealed(),
        old.object.inputs.get(key).map(Value::revealed),
    ) {
        (Value::String(new), Some(Value::String(old))) => new != old,
        (new, _) => new.has_unknown(),
    };
    if !view.rules.same_provider(view.journal, view.graph.provider_entry(id), old.edges.provider)
        || inputs.iter().any(differs)
    {
        return None;
    }
    Some(inputs.into_owned())
}

fn unique(pairs: Vec<&Pair>) -> Vec<Pair> {
    let (mut by_urn, mut by_entry) =
        (HashMap::<&Urn, usize>::new(), HashMap::<EntryId, usize>::new());
    for (urn, entry) in &pairs {
        *by_urn.entry(urn).or_default() += 1;
        *by_entry.entry(*entry).or_default() += 1;
    }
    let is_unique = |(urn, entry): &&Pair| by_urn[urn] == 1 && by_entry[entry] == 1;
    pairs.iter().copied().filter(is_unique).cloned().collect()
}

fn addresses<'a>(urns: impl Iterator<Item = &'a Urn>) -> Vec<String> {
    urns.map(Urn::address).collect::<BTreeSet<_>>().into_iter().map(String::from).collect()
}
