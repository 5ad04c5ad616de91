//! The outputs of the stack, and of its components.

use std::collections::BTreeSet;
use std::sync::Arc;

use resmon_model::conventions::is_own_note;
use resmon_model::{Change, Kind, Object, Properties, ROOT_TYPE, Value};
use resmon_problem::{Changed, Reason};

use crate::base::cx::Cx;
use crate::declared::graph::Graph;
use crate::declared::node::Role;
use crate::diff::describe_plainly;
use crate::event::{Action, Objects, Step};

pub fn record_exports(cx: &mut Cx, graph: &Graph) {
    let stored = cx.journal.outputs();
    let mut outputs = without_idle_unknowns(cx, exported(graph), stored);
    // A secret that was withheld from the program comes back unknown.
    if cx.rules.options().withholds_secrets
        && !cx.has_foreign_unknowns
        && !graph
            .nodes()
            .any(|it| (it.former.is_some() || it.is(Kind::Managed)) && it.has_new_unknowns())
    {
        for (name, value) in outputs.iter_mut() {
            let secret = stored.get(name).filter(|it| it.has_secret());
            if let Some(same) = secret.and_then(|it| wholly_filled(value, it)) {
                *value = same;
            }
        }
    }
    set_stack_outputs(cx, outputs);
}

/// For a pass that has gone on after a failure. A Pulumi program, which is the kind with a root, then
/// has the outputs that did resolve saved. The rest stay as they are stored.
pub fn record_surviving_exports(cx: &mut Cx, graph: &Graph) {
    if !cx.rules.is_dry() && graph.nodes().any(|node| node.urn().is_root()) {
        let mut outputs = cx.journal.outputs().clone();
        outputs.extend(filled_map(exported(graph), Some(cx.journal.outputs())));
        set_stack_outputs(cx, outputs);
    }
}

fn exported(graph: &Graph) -> Properties {
    let exports = graph.nodes().filter(|node| node.role == Role::Export);
    exports.filter_map(|it| it.outputs()).flat_map(|it| it.object.outputs.clone()).collect()
}

/// Puts the stored values in place of unknowns that no change accounts for. An apply has them from
/// resources that it leaves out, and some programs' dry runs from every absent output.
pub fn without_idle_unknowns(cx: &Cx, values: Properties, stored: &Properties) -> Properties {
    if cx.rules.is_dry() && (cx.has_foreign_unknowns || !cx.report.changed.is_empty()) {
        values
    } else {
        filled_map(values, Some(stored))
    }
}

pub fn set_stack_outputs(cx: &mut Cx, outputs: Properties) {
    let old = cx.journal.outputs();
    let mut keys: BTreeSet<&String> = old.keys().chain(outputs.keys()).collect();
    keys.retain(|key| old.get(key) != outputs.get(key) && !is_own_note(key));
    let (is_same, reports_objects) = (keys.is_empty(), cx.rules.reports_objects());
    cx.report.changed.extend(keys.into_iter().map(|key| Changed::Output(key.clone())));
    // They are shown as those of the stack's root, whether or not it has one.
    let stack = &cx.rules.setup.stack;
    if (!is_same || reports_objects)
        && let Ok(root) =
            stack.urn(None, ROOT_TYPE, &format!("{}-{}", stack.project(), stack.stack()))
    {
        let step = match is_same {
            true => cx.report.new_step(root, Action::Same, Reason::None),
            false => cx.report.new_step(root, Action::Update, Reason::OutputsChange),
        };
        let side =
            |it: &Properties| Some(Arc::new(Object { outputs: it.clone(), ..Object::default() }));
        let objects = reports_objects.then(|| {
            Box::new(Objects { before: side(old), after: side(&outputs), ..Objects::default() })
        });
        let changes = describe_plainly(old, &outputs);
        cx.report.done(Step { changes, objects, structural: true, ..step });
    }
    if *cx.journal.outputs() != outputs {
        cx.journal.record(Change::Outputs(outputs));
    }
}

fn filled_map(values: Properties, stored: Option<&Properties>) -> Properties {
    let fill = |(key, value): (String, Value)| {
        Some((filled(value, stored.and_then(|stored| stored.get(&key)))?, key))
    };
    values.into_iter().filter_map(fill).map(|(value, key)| (key, value)).collect()
}

/// `None` if an unknown is in a place that `stored` does not have.
pub fn wholly_filled(value: &Value, stored: &Value) -> Option<Value> {
    filled(value.clone(), Some(stored)).filter(|_| has_places(value, Some(stored)))
}

fn has_places(value: &Value, stored: Option<&Value>) -> bool {
    match (value.revealed(), stored.map(Value::revealed)) {
        _ if !value.has_unknown() => true,
        (Value::Map(map), Some(Value::Map(stored))) => {
            map.iter().all(|(key, it)| has_places(it, stored.get(key)))
        }
        (Value::List(items), Some(Value::List(stored))) => {
            items.iter().enumerate().all(|(index, it)| has_places(it, stored.get(index)))
        }
        (Value::Map(_) | Value::List(_), _) => false,
        (_, stored) => stored.is_some(),
    }
}

/// With what `stored` has in place of each unknown.
fn filled(value: Value, stored: Option<&Value>) -> Option<Value> {
    let secret = matches!(stored, Some(Value::Secret(_)));
    let value = match (value, stored.map(Value::revealed)) {
        (value, _) if !value.has_unknown() => return Some(value),
        (Value::Secret(inner), stored) => filled(*inner, stored)?.secret(),
        (Value::Map(map), Some(Value::Map(stored))) => Value::Map(filled_map(map, Some(stored))),
        (Value::Map(map), _) => Value::Map(filled_map(map, None)),
        (Value::List(items), stored) => {
            let before = |index| {
                if let Some(Value::List(stored)) = stored { stored.get(index) } else { None }
            };
            Value::List(
                items
                    .into_iter()
                    .enumerate()
                    .map(|(index, item)| filled(item, before(index)).unwrap_or_default())
                    .collect(),
            )
        }
        (_, stored) => stored?.clone(),
    };
    Some(value.secret_if(secret))
}
