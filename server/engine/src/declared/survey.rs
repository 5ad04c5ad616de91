//! What a survey has seen, for the passes after it.

use resmon_model::{Kind, State, Value};

use crate::declared::declarations::Declarations;
use crate::declared::node::Impact;
use crate::findings::{Survey, Surveyed, Veto};

/// `imagined` is the survey's own copy of the state.
pub fn summarize(declared: &Declarations, real: &State, imagined: &State) -> Survey {
    let graph = &declared.graph;
    let mut survey = Survey {
        skipped_callbacks: declared.program.skipped_callbacks.clone(),
        excluded: declared.selection.excluded(),
        imports: declared.imports.clone(),
        had_requests: declared.program.has_asked(),
        ..Survey::default()
    };
    for (id, node) in graph.iter().filter(|(_, node)| node.is_stored()) {
        survey.urns.insert(node.urn().clone());
        let Some(entry) = graph.entry(real, id) else { continue };
        let surveyed = Surveyed {
            urn: Some(node.urn().clone()),
            inputs: node.given.clone().unwrap_or_default(),
            feeds: graph.edges_of(imagined, id).properties,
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
    survey
}
