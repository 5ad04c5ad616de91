//! A secret stays secret, whether or not the provider remembers to mark it.

use resmon_model::{Entry, Object, Options, Properties, Value};

/// Marks each property that holds no secret, but whose namesake in `model` does.
pub fn with_marks_of(mut properties: Properties, model: &Properties) -> Properties {
    for (key, _) in model.iter().filter(|(_, value)| value.has_secret()) {
        if let Some(value) = properties.get_mut(key).filter(|value| !value.has_secret()) {
            *value = std::mem::take(value).secret();
        }
    }
    properties
}

/// Makes a provider's account of an object fit to store.
pub fn storable(mut object: Object, options: &Options, dry: bool) -> Object {
    object.outputs = with_marks_of(object.outputs, &object.inputs);
    if !dry && object.outputs.values().any(Value::has_unknown) {
        for value in object.outputs.values_mut().filter(|value| value.has_unknown()) {
            *value = Value::Null;
        }
    }
    for key in &options.secret_outputs {
        if let Some(value) = object.outputs.get_mut(key) {
            *value = std::mem::take(value).secret();
        }
    }
    object
}

/// The same for a provider's reading of an entry's object.
pub fn storable_reading(entry: &Entry, found: Object) -> Object {
    let prior = &entry.object;
    let inputs = if found.inputs.values().any(Value::has_unknown) {
        prior.inputs.clone()
    } else {
        with_marks_of(found.inputs, &prior.inputs)
    };
    let object = Object {
        id: found.id.filter(|id| !id.is_empty()).or_else(|| prior.id.clone()),
        inputs,
        outputs: with_marks_of(found.outputs, &prior.outputs),
        private: found.private,
    };
    storable(object, &entry.options, false)
}
