//! Fits the properties of one resource type to the schema of another, and notes what has no place.

use resmon_model::{Properties, PropertyPath, Segment, Value};

use crate::schema::{Attributes, Type};

/// The properties that `shape` has a place for, and the paths of the others that hold anything.
pub(crate) fn refit(properties: &Properties, shape: &Type) -> (Properties, Vec<PropertyPath>) {
    let (top, mut lost) = (PropertyPath::default(), Vec::new());
    let kept =
        fields(properties, shape.attributes().unwrap_or(&Attributes::new()), &top, &mut lost);
    (kept, lost)
}

fn fields(
    given: &Properties,
    attributes: &Attributes,
    at: &PropertyPath,
    lost: &mut Vec<PropertyPath>,
) -> Properties {
    let mut kept = Properties::new();
    for (key, field) in given.iter() {
        let place = at.join(Segment::Key(key.clone()));
        let respelt = || {
            let mut free = attributes.iter().filter(|(name, _)| !given.contains_key(name));
            free.find(|(name, _)| is_spelling_of(key, name) && !kept.contains_key(name))
        };
        // The id is kept beside the outputs too, and `__` marks Pulumi's own bookkeeping.
        let is_spare = is_blank(field) || key.starts_with("__") || (at.0.is_empty() && key == "id");
        match attributes.get_key_value(key).or_else(respelt) {
            Some((name, attribute)) => {
                kept.insert(name.clone(), value(field, &attribute.shape, &place, lost));
            }
            None if is_spare => {}
            None => lost.push(place),
        }
    }
    kept
}

fn value(given: &Value, shape: &Type, at: &PropertyPath, lost: &mut Vec<PropertyPath>) -> Value {
    match (given, shape) {
        (Value::Secret(inner), _) => {
            // The keys of a secret are secret too.
            let mut lost_inside = Vec::new();
            let kept = value(inner, shape, at, &mut lost_inside);
            if !lost_inside.is_empty() {
                lost.push(at.clone());
            }
            kept.secret()
        }
        (Value::Map(map), Type::Object(attributes)) => {
            Value::Map(fields(map, attributes, at, lost))
        }
        (Value::Map(map), Type::Map(element)) => {
            let entry = |(key, entry): (&String, &Value)| {
                (key.clone(), value(entry, element, &at.join(Segment::Key(key.clone())), lost))
            };
            Value::Map(map.iter().map(entry).collect())
        }
        (Value::Map(_), Type::List(element) | Type::Set(element)) => {
            value(given, element, at, lost)
        }
        (Value::List(items), Type::List(element) | Type::Set(element)) => {
            let item = |(index, item)| value(item, element, &at.join(Segment::Index(index)), lost);
            Value::List(items.iter().enumerate().map(item).collect())
        }
        _ => given.clone(),
    }
}

/// Pulumi writes a Terraform provider's names in camel case, and those of lists in the plural.
fn is_spelling_of(key: &str, name: &str) -> bool {
    let (key, name) = (key.to_lowercase(), name.replace('_', ""));
    match key.strip_prefix(&name) {
        Some(ending) => ["", "s", "es"].contains(&ending),
        None => name.strip_suffix('y').is_some_and(|stem| key == format!("{stem}ies")),
    }
}

pub(crate) fn is_blank(value: &Value) -> bool {
    match value.revealed() {
        Value::String(text) => text.is_empty(),
        Value::List(items) => items.is_empty(),
        Value::Map(fields) => fields.is_empty(),
        other => other.is_null(),
    }
}
