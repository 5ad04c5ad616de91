//! Detecting renames: a new resource and a dropped one that show no difference are a move.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use resmon_model::{Entry, EntryId, Kind, Properties, State, Status, Urn, Value};
use resmon_problem::Problem;

use crate::base::cx::Cx;
use crate::base::question::{Prior, Question};
use crate::base::response::{ReplyTo, Response};
use crate::base::tickets::{Ticket, Tickets};
use crate::declared::declarations::Declarations;
use crate::declared::needs::Via;
use crate::declared::node::{Impact, Outputs};
use crate::delete::approve::{DeleteStatus, Facts};
use crate::delete::awaited;
use crate::evaluate::{Assume, Names, View};
use crate::goals::predecessors::Predecessors;
use crate::ids::NodeId;

/// A new resource, and a dropped entry.
struct Pair {
    node: NodeId,
    entry: Arc<Entry>,
    /// Either of them may have a match that is not in this round.
    has_rivals: bool,
}

/// It goes in rounds. What a new resource reads from a renamed one is known only in the next.
#[derive(Default)]
pub struct Renames {
    by_type: HashMap<String, Predecessors>,
    /// The new resources that read each resource.
    readers: HashMap<Urn, Vec<NodeId>>,
    asked: Tickets<Pair>,
    /// The pairs of this round that show no difference.
    matches: Vec<Pair>,
    /// The entries that have had a match in an earlier round.
    contested: HashSet<EntryId>,
    taken: HashSet<EntryId>,
}

pub enum Progress {
    Asking,
    /// Their stored outputs may reveal more of the program, so the survey has to repeat.
    FoundSome,
    FoundNone,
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
        let (mut new, mut counts) = (Vec::new(), HashMap::<&str, usize>::new());
        for (id, node) in declared.graph.iter().filter(|(_, node)| node.is(Kind::Managed)) {
            if node.entry.is_none_or(|it| real.entry(it).is_some())
                || real.current(node.urn()).is_some()
                || node.impact == Impact::Replaced && cx.rules.plans_surveys()
            {
                continue;
            }
            new.push(id);
            *counts.entry(node.urn().type_token()).or_default() += 1;
            for need in node.needs.iter().filter(|need| matches!(need.via, Via::Read { .. })) {
                self.readers.entry(need.urn.clone()).or_default().push(id);
            }
        }
        for (type_token, entries) in dropped_by_type(Facts::new(cx, declared, deletes), real) {
            if let Some(count) = counts.get(type_token) {
                self.by_type.insert(type_token.into(), Predecessors::new(entries, *count));
            }
        }
        for id in new {
            self.ask(cx, declared, deletes, id);
        }
    }

    fn ask(
        &mut self,
        cx: &mut Cx,
        declared: &Declarations,
        deletes: &dyn DeleteStatus,
        id: NodeId,
    ) {
        let (graph, urn) = (&declared.graph, declared.graph[id].urn());
        let (Some(dropped), Some(given)) = (self.by_type.get(urn.type_token()), &graph[id].given)
        else {
            return;
        };
        let names = graph.entry(&cx.journal, id).map(|it| it.names.clone()).unwrap_or_default();
        let candidates = dropped.candidates(urn.name(), given, &names, graph.provider_entry(id));
        for old in candidates.entries.into_iter().filter(|old| !self.taken.contains(&old.id)) {
            let inputs = inputs_as_successor(View::new(cx, graph, deletes), id, old);
            let Some(inputs) = inputs else { continue };
            let Ok(provider) = declared.provider_of(cx, id) else { continue };
            let prior = Prior::new(urn, provider, old.object.clone(), &old.options);
            let has_rivals = candidates.is_sample || self.contested.contains(&old.id);
            let ticket = self.asked.put(Pair { node: id, entry: old.clone(), has_rivals });
            cx.ask(ReplyTo::Rename(ticket), Question::assess(&cx.journal, prior, inputs));
        }
    }

    pub fn on_response(&mut self, ticket: Ticket, response: Response) {
        let pair = self.asked.take(ticket);
        if response.assessment().is_ok_and(|it| !it.verdict.differs) {
            self.matches.extend(pair);
        }
    }

    /// Takes the pairs that match nothing else, or else that have kept their name.
    pub fn end_round(
        &mut self,
        cx: &mut Cx,
        declared: &mut Declarations,
        deletes: &dyn DeleteStatus,
    ) -> Progress {
        let (matches, graph) = (std::mem::take(&mut self.matches), &declared.graph);
        let keeps_name = |pair: &&Pair| pair.entry.urn.name() == graph[pair.node].urn().name();
        let mut accepted = unique(matches.iter().collect());
        accepted.retain(|pair| !pair.has_rivals);
        accepted.extend(unique(matches.iter().filter(keeps_name).collect()));
        if accepted.is_empty() {
            if !self.taken.is_empty() {
                return Progress::FoundSome;
            }
            if !matches.is_empty() {
                let new = addresses(matches.iter().map(|pair| graph[pair.node].urn()));
                let old = addresses(matches.iter().map(|pair| &pair.entry.urn));
                cx.report.diagnose(Problem::AmbiguousRename { new, old }.warning());
            }
            return Progress::FoundNone;
        }
        self.contested.extend(matches.iter().map(|pair| pair.entry.id));
        let mut readers = BTreeSet::new();
        for Pair { node, entry, .. } in accepted {
            let node = &mut declared.graph[*node];
            node.result = Some(Ok(Outputs { object: entry.object.clone(), partial: false }));
            declared.renames.insert(node.urn().clone(), entry.id);
            self.taken.insert(entry.id);
            readers.extend(self.readers.remove(node.urn()).into_iter().flatten());
        }
        for id in readers {
            self.ask_again(cx, declared, deletes, id);
        }
        Progress::Asking
    }

    /// Saves a whole survey for each link of a chain. A cycle is left to the next survey.
    fn ask_again(
        &mut self,
        cx: &mut Cx,
        declared: &mut Declarations,
        deletes: &dyn DeleteStatus,
        id: NodeId,
    ) {
        let node = &declared.graph[id];
        if node.cut.is_some() || declared.renames.contains_key(node.urn()) {
            return;
        }
        let (view, names) = (View::new(cx, &declared.graph, deletes), Names::new());
        let given = view.evaluator(id, Assume::Initial, &names).inputs().ok();
        if given != node.given {
            declared.graph[id].given = given;
            self.ask(cx, declared, deletes, id);
        }
    }
}

fn dropped_by_type<'a>(facts: Facts, real: &'a State) -> HashMap<&'a str, Vec<Arc<Entry>>> {
    let awaited = awaited::all_targets(facts);
    let mut dropped: HashMap<&str, Vec<_>> = HashMap::new();
    for entry in real.entries() {
        if (entry.kind, entry.status) == (Kind::Managed, Status::Live)
            && facts.declared.survey().is_some_and(|survey| !survey.declares(entry))
            && !facts.journal.is_marked(entry.id)
            && !awaited.contains(&entry.id)
            && !facts.is_to_be_forgotten(entry)
            && facts.declared.selection.covers(entry)
        {
            dropped.entry(entry.urn.type_token()).or_default().push(entry.clone());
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

fn unique(mut pairs: Vec<&Pair>) -> Vec<&Pair> {
    let (mut by_node, mut by_entry) =
        (HashMap::<NodeId, usize>::new(), HashMap::<EntryId, usize>::new());
    for pair in &pairs {
        *by_node.entry(pair.node).or_default() += 1;
        *by_entry.entry(pair.entry.id).or_default() += 1;
    }
    pairs.retain(|pair| by_node[&pair.node] == 1 && by_entry[&pair.entry.id] == 1);
    pairs
}

fn addresses<'a>(urns: impl Iterator<Item = &'a Urn>) -> Vec<String> {
    urns.map(Urn::address).collect::<BTreeSet<_>>().into_iter().map(String::from).collect()
}
