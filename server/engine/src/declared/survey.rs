//! What a survey has seen, for the passes after it.

use std::collections::HashMap;
use std::sync::Arc;

use resmon_model::{Entry, EntryId, Kind, Properties, State, Value};

use crate::base::cx::Cx;
use crate::base::providers::is_only_imported;
use crate::declared::declarations::Declarations;
use crate::declared::graph::Graph;
use crate::declared::node::{Impact, Node};
use crate::findings::{Survey, Surveyed, Veto};

pub fn summarize(cx: &Cx, declared: &Declarations, real: &State) -> Survey {
    let graph = &declared.graph;
    let mut survey = Survey {
        skipped_callbacks: declared.program.skipped_callbacks.clone(),
        has_undecided: !declared.program.undecided.is_empty(),
        excluded: declared.selection.excluded(),
        imports: declared.imports.clone(),
        had_requests: declared.program.has_asked(),
        ephemeral: cx.providers.ephemeral.clone(),
        ..Survey::default()
    };
    // A survey that plans has given each replaced resource a new entry.
    let expected = declared.expected.iter();
    let claimed_first: HashMap<_, _> =
        expected.filter_map(|(id, expected)| Some((&expected.urn, real.entry(*id)?))).collect();
    for (id, node) in graph.iter().filter(|(_, node)| node.is_stored()) {
        survey.urns.insert(node.urn().clone());
        let entry = graph.entry(real, id).or_else(|| claimed_first.get(node.urn()).copied());
        let Some(entry) = entry else { continue };
        let surveyed = Surveyed {
            urn: Some(node.urn().clone()),
            inputs: node.given.clone().unwrap_or_default(),
            feeds: graph.edges_of(&cx.journal, id).properties,
            veto: Veto::of(&node.registration),
        };
        survey.entries.insert(entry.id, surveyed);
        if node.is(Kind::Provider)
            && node.impact != Impact::Replaced
            && let Some(outputs) = node.outputs()
            && !outputs.object.inputs.values().any(Value::has_unknown)
        {
            survey.settings.insert(entry.id, outputs.object.inputs.clone());
        }
    }
    survey.ephemeral.retain(|_, settings| !settings.values().any(Value::has_unknown));
    survey.settings.extend(stand_ins(graph, real));
    survey
}

/// Settings for the imported providers that are not declared, from declared ones of their names.
fn stand_ins(graph: &Graph, real: &State) -> Vec<(EntryId, Properties)> {
    let mut namesakes = HashMap::<_, Vec<&Node>>::new();
    for node in graph.nodes().filter(|node| node.is(Kind::Provider)) {
        namesakes.entry((node.urn().package(), node.urn().name())).or_default().push(node);
    }
    let stand_in = |entry: &Arc<Entry>| {
        let [only] = namesakes.get(&(entry.urn.package(), entry.urn.name()))?[..] else {
            return None;
        };
        let settings = &only.outputs()?.object.inputs;
        (!settings.values().any(Value::has_unknown)).then(|| (entry.id, settings.clone()))
    };
    real.entries()
        .filter(|it| is_only_imported(it) && !graph.is_claimed(it.id))
        .filter_map(stand_in)
        .collect()
}
