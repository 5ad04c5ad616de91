//! The outputs of the stack, and of its components.

use std::collections::BTreeSet;

use resmon_model::{Change, Object, Properties, Value};

use super::Pass;
use super::node::Role;
use super::steps::{Verdict, describe};

impl Pass {
    pub(super) fn record_exports(&mut self) {
        let exports = self.nodes.iter().filter(|(_, node)| node.role == Role::Export);
        let exported = exports
            .filter_map(|(_, node)| node.outputs())
            .flat_map(|outputs| outputs.object.outputs.clone());
        self.set_outputs(self.without_idle_unknowns(exported.collect(), self.journal.outputs()));
    }

    /// Puts the stored values in place of unknowns that no change accounts for. An apply has them
    /// from resources that it leaves out, and a Pulumi program's dry run from every absent output.
    pub(super) fn without_idle_unknowns(
        &self,
        values: Properties,
        stored: &Properties,
    ) -> Properties {
        if self.is_dry() && !self.changed.is_empty() {
            values
        } else {
            filled_map(values, Some(stored))
        }
    }

    pub(super) fn set_outputs(&mut self, outputs: Properties) {
        let old = self.journal.outputs();
        let keys: BTreeSet<&String> = old.keys().chain(outputs.keys()).collect();
        let changed: Vec<&String> =
            keys.into_iter().filter(|key| old.get(key) != outputs.get(key)).collect();
        if !changed.is_empty() {
            let before = Object { inputs: old.clone(), ..Object::default() };
            self.changed.extend(changed.into_iter().map(|key| format!("the output `{key}`")));
            self.report_outputs(describe(
                &before,
                &outputs,
                &Verdict::between(&before.inputs, &outputs),
            ));
            self.journal.record(Change::Outputs(outputs));
        }
    }
}

fn filled_map(values: Properties, stored: Option<&Properties>) -> Properties {
    let fill = |(key, value): (String, Value)| {
        Some((filled(value, stored.and_then(|stored| stored.get(&key)))?, key))
    };
    values.into_iter().filter_map(fill).map(|(value, key)| (key, value)).collect()
}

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
