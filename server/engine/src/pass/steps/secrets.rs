//! A secret stays secret, whether or not the provider remembers to mark it.

use resmon_model::{Object, Options, Properties, Value};

/// Marks each property that holds no secret, but whose namesake in one of `models` does.
pub(in crate::pass) fn with_marks_of(
    mut properties: Properties,
    models: &[&Properties],
) -> Properties {
    for (key, _) in models.iter().copied().flatten().filter(|(_, model)| model.has_secret()) {
        if let Some(value) = properties.get_mut(key).filter(|value| !value.has_secret()) {
            *value = std::mem::take(value).secret();
        }
    }
    properties
}

/// Makes a provider's account of an object fit to store.
pub(in crate::pass) fn sealed(mut object: Object, options: &Options, dry: bool) -> Object {
    object.outputs = with_marks_of(object.outputs, &[&object.inputs]);
    if !dry && object.outputs.values().any(Value::has_unknown) {
        let unknowns = object.outputs.values_mut().filter(|value| value.has_unknown());
        unknowns.for_each(|value| *value = Value::Null);
    }
    for key in &options.secret_outputs {
        if let Some(value) = object.outputs.get_mut(key) {
            *value = std::mem::take(value).secret();
        }
    }
    object
}
