//! What a program is told when its caller may have no secret: each one is unknown, and so is any
//! text that an event would have masked.

use std::sync::Arc;

use resmon_engine::{Answer, Callback};
use resmon_model::{
    Change, Dialect, Entry, Object, Redactor, SpelledStack, StackName, State, Value,
};

use super::secrets::redactor_of;
use crate::Caller;
use crate::providers::pulumi_package::STACK_REFERENCE;
use crate::stacks::mark_echoes;

pub fn answer(answer: &mut Answer, redactor: &mut Redactor) {
    match answer {
        Answer::Value(value) => *value = value.withholding(&mut |it| is_telling(it, redactor)),
        Answer::Resource { object, .. } => {
            let Object { id, inputs, outputs, .. } = Arc::make_mut(object);
            id.take_if(|id| redactor.redact(id) != id.as_str());
            for values in [inputs, outputs] {
                *values = values.withholding(&mut |it| is_telling(it, redactor));
            }
        }
        Answer::Failure(cause) => *cause = redactor.redact(cause).into_owned(),
        // It goes no further than the Pulumi adapter, which calls the provider with it.
        Answer::Provider(_) => {}
    }
}

pub fn callback(callback: &mut Callback, redactor: &mut Redactor) {
    let mut test = |it: &Value| is_telling(it, redactor);
    match callback {
        Callback::Compute(it) => {
            it.arguments.iter_mut().for_each(|value| *value = value.withholding(&mut test));
        }
        Callback::AfterCreate(_, outputs) | Callback::BeforeDelete(_, outputs) => {
            *outputs = outputs.withholding(&mut test);
        }
    }
}

/// Marks the plain copies of its secrets, among its outputs and those of its objects.
pub fn mark_copies(state: &mut State) {
    mark_echoes(state);
    let mut redactor = redactor_of(state);
    let mut outputs = state.outputs().clone();
    for value in outputs.values_mut().filter(|it| !it.has_secret()) {
        if value.any(&mut |it| is_telling(it, &mut redactor)) {
            *value = std::mem::take(value).secret();
        }
    }
    state.apply(Change::Outputs(outputs));
}

/// A Pulumi program's reference stores all of the other stack's outputs. These are the ones with
/// secrets that the caller may not have.
pub fn foreign(state: &State, stack: &StackName, caller: &Caller) -> Vec<Arc<Entry>> {
    let is_foreign = |entry: &&Arc<Entry>| {
        let name = entry.object.outputs.get("name").and_then(Value::as_str).unwrap_or_default();
        let Ok(other) = SpelledStack::parse(name, stack.project(), Dialect::Pulumi) else {
            return false;
        };
        !caller.may_have_secrets(&other.stack)
            && entry.object.outputs.values().any(Value::has_secret)
    };
    let references = state.entries().filter(|it| it.urn.type_token() == STACK_REFERENCE);
    references.filter(is_foreign).cloned().collect()
}

/// Takes out of those references each output that has a secret.
pub fn drop_foreign(state: &mut State, stack: &StackName, caller: &Caller) {
    for mut entry in foreign(state, stack, caller) {
        let object = Arc::make_mut(&mut Arc::make_mut(&mut entry).object);
        if let Some(Value::Map(outputs)) = object.outputs.get_mut("outputs") {
            outputs.retain(|_, value| !value.has_secret());
        }
        object.outputs.retain(|_, value| !value.has_secret());
        state.apply(Change::Entry(entry.id, Some(entry)));
    }
}

fn is_telling(value: &Value, redactor: &mut Redactor) -> bool {
    let mut quotes_one = |text: &str| redactor.redact(text) != text;
    match value {
        Value::Secret(_) => true,
        Value::String(text) => quotes_one(text),
        Value::Map(map) => map.keys().any(|key| quotes_one(key)),
        _ => false,
    }
}
