//! Types for what a program puts in a dynamic slot, such as a Kubernetes manifest.
//!
//! A program may declare them in the input `__types`. Otherwise they are inferred as Terraform's
//! language would, and the output of that name gives those that could not be.
//!
//! Terraform's unknowns have types, and providers lean on them. Where ours has none, the first guess
//! is a string, which most are. If a provider refuses that, the unknown is sent with no type, which
//! it may accept for a whole list or map but not for an element, so the unknown has to grow.

use std::collections::BTreeMap;

use resmon_model::conventions::TYPES_KEY;
use resmon_model::{Properties, PropertyPath, Value};

use crate::data::Data;
use crate::schema::{Attribute, Type};

pub(crate) type Declared = BTreeMap<PropertyPath, Type>;

/// What type an unknown is given.
#[derive(Clone, Copy)]
enum Unknowns {
    DeclaredOrGuessed,
    Untyped,
}

/// A type is JSON text, or the value that such a text stands for.
pub(crate) fn read_type(notation: &Value) -> Option<Type> {
    match notation.as_str() {
        Some(text) if text.trim_start().starts_with(['[', '"']) => {
            Type::parse(text.as_bytes()).ok()
        }
        _ => Type::parse(notation.to_json()?.as_bytes()).ok(),
    }
}

/// Reads `__types`.
pub(crate) fn declared(properties: &Properties) -> Result<Declared, String> {
    let entries = match properties.get(TYPES_KEY).map(Value::revealed) {
        None | Some(Value::Null | Value::Unknown) => return Ok(Declared::new()),
        Some(Value::Map(entries)) => entries,
        Some(other) => {
            return Err(format!("`{TYPES_KEY}` must be a map, not {}", other.type_name()));
        }
    };
    let entry = |(path, notation): (&String, &Value)| {
        let shape = read_type(notation).ok_or_else(|| {
            format!(
                r#"`{TYPES_KEY}` has no valid type for `{path}`: write one like ["set","string"]"#
            )
        })?;
        Ok((path.parse().map_err(|error| format!("in `{TYPES_KEY}`, {error}"))?, shape))
    };
    // In a preview, the type of a value may be as unknown as the value.
    entries.iter().filter(|(_, notation)| !notation.has_unknown()).map(entry).collect()
}

/// Makes a slot's content of `data`. A part that does not fit the `declared` type gets its own,
/// since an ignored change leaves an old value under a new type.
pub(crate) fn fill(data: Data, declared: Option<&Type>) -> Data {
    typed(data, declared, Unknowns::DeclaredOrGuessed)
}

/// Takes back the types that were only guessed for the unknowns among `inputs`.
pub(crate) fn forget_guesses(state: &mut Data, inputs: &Properties) {
    if !inputs.values().any(Value::has_unknown) {
        return;
    }
    let declared = declared(inputs).unwrap_or_default();
    edit_slots(state, &mut PropertyPath::default(), &mut |path, slot| {
        if !declared.contains_key(path) && path.get(inputs).is_some_and(|it| it.has_unknown()) {
            *slot = typed(std::mem::take(slot), None, Unknowns::Untyped);
        }
    });
}

/// Adds `__types` to the `outputs` that were made from `state`, if any type needs saying.
pub(crate) fn tell_types(mut state: Data, outputs: &mut Properties) {
    let mut told = Vec::new();
    edit_slots(&mut state, &mut PropertyPath::default(), &mut |path, slot| {
        if is_evident(slot, &Type::Dynamic) {
            return;
        }
        let actual = settle(slot, None, Unknowns::DeclaredOrGuessed);
        if actual != settle(slot, None, Unknowns::Untyped) {
            told.push((path.to_string(), actual.notation().into()));
        }
    });
    if !told.is_empty() {
        outputs.insert(TYPES_KEY.into(), Value::Map(told.into_iter().collect()));
    }
}

/// Whether `data` plainly shows that its type is `shape`, as most does. Finding out builds no type.
fn is_evident(data: &Data, shape: &Type) -> bool {
    match (data, shape) {
        (Data::Typed(own, inner), Type::Dynamic) => is_evident(inner, own),
        (Data::Bool(_), Type::Bool)
        | (Data::Number(_), Type::Number)
        | (Data::String(_), Type::String) => true,
        (Data::List(items), Type::Tuple(elements)) => {
            items.len() == elements.len()
                && items.iter().zip(elements).all(|(item, shape)| is_evident(item, shape))
        }
        (Data::Map(fields), Type::Object(attributes)) => {
            fields.keys().eq(attributes.keys())
                && fields
                    .values()
                    .zip(attributes.values())
                    .all(|(it, of)| is_evident(it, &of.shape))
        }
        _ => false,
    }
}

/// The type of a value that stands alone, as a stack's output does.
pub(crate) fn type_of(mut data: Data, declared: Option<&Type>) -> Type {
    settle(&mut data, declared, Unknowns::Untyped)
}

/// Ever vaguer forms of `config`. There are none unless a dynamic value is unknown in part.
pub(crate) fn vaguer(config: &Data) -> Vec<Data> {
    let form = |depth| {
        let mut config = config.clone();
        blur_slots(&mut config, depth);
        config
    };
    (1..=deepest_in_slots(config)).rev().map(form).collect()
}

fn edit_slots(
    data: &mut Data,
    at: &mut PropertyPath,
    edit: &mut dyn FnMut(&PropertyPath, &mut Data),
) {
    if matches!(data, Data::Typed(..)) {
        return edit(at, data);
    }
    data.edit_parts(&mut |step, part| {
        at.0.push(step);
        edit_slots(part, at, edit);
        at.0.pop();
    });
}

fn typed(mut data: Data, declared: Option<&Type>, unknowns: Unknowns) -> Data {
    match settle(&mut data, declared, unknowns) {
        Type::Dynamic => data,
        shape => Data::Typed(shape.into(), data.into()),
    }
}

/// Finds the type nearest to `wanted` that `data` has, and leaves `data` bare and in that shape.
fn settle(data: &mut Data, wanted: Option<&Type>, unknowns: Unknowns) -> Type {
    let element = wanted.and_then(Type::element);
    match data {
        Data::Typed(own, inner) => {
            let own = own.clone();
            *data = std::mem::take(inner);
            settle(data, Some(&own), unknowns)
        }
        Data::Null => wanted.cloned().unwrap_or_default(),
        Data::Unknown => match unknowns {
            Unknowns::DeclaredOrGuessed => wanted.cloned().unwrap_or(Type::String),
            Unknowns::Untyped => Type::Dynamic,
        },
        Data::Bool(_) => Type::Bool,
        Data::Number(_) => Type::Number,
        Data::String(_) => Type::String,
        Data::List(items) | Data::Set(items) => {
            let mut items = std::mem::take(items);
            let of_item = |(index, item)| match wanted {
                Some(Type::Tuple(elements)) => {
                    settle(item, <[Type]>::get(elements, index), unknowns)
                }
                _ => settle(item, element, unknowns),
            };
            let types: Vec<_> = items.iter_mut().enumerate().map(of_item).collect();
            let shape = match (wanted, common(types.iter(), element)) {
                (Some(Type::List(_)), Some(element)) => Type::List(element),
                (Some(Type::Set(_)), Some(element)) => Type::Set(element),
                _ => Type::Tuple(types),
            };
            *data =
                if matches!(shape, Type::Set(_)) { Data::Set(items) } else { Data::List(items) };
            shape
        }
        Data::Map(fields) => {
            let of_field = |(key, field): (&String, &mut Data)| {
                let named = wanted.and_then(|it| it.attribute(key)).map(|it| &it.shape);
                (key.clone(), Attribute::plain(settle(field, named.or(element), unknowns)))
            };
            let types: BTreeMap<_, _> = fields.iter_mut().map(of_field).collect();
            match (wanted, common(types.values().map(|it| &it.shape), element)) {
                (Some(Type::Map(_)), Some(element)) => Type::Map(element),
                _ => Type::Object(types),
            }
        }
    }
}

/// The one type that all the elements of what is wanted to be a collection have.
fn common<'a>(
    mut types: impl Iterator<Item = &'a Type>,
    wanted: Option<&'a Type>,
) -> Option<Box<Type>> {
    let wanted = wanted?;
    let first = types.next().unwrap_or(wanted);
    types.all(|other| other == first).then(|| first.clone().into())
}

fn deepest_in_slots(data: &Data) -> usize {
    match data {
        Data::Typed(_, inner) => deepest_unknown(inner).unwrap_or(0),
        _ => data.parts().map(deepest_in_slots).max().unwrap_or(0),
    }
}

fn deepest_unknown(data: &Data) -> Option<usize> {
    let below = data.parts().filter_map(deepest_unknown).max().map(|depth| depth + 1);
    if data.is_unknown() { Some(0) } else { below }
}

fn blur_slots(data: &mut Data, depth: usize) {
    match data {
        Data::Typed(_, inner) if inner.has_unknown() => {
            blur(inner, depth);
            *data = typed(std::mem::take(data), None, Unknowns::Untyped);
        }
        _ => data.edit_parts(&mut |_, part| blur_slots(part, depth)),
    }
}

/// Makes unknown each part at `depth` that holds an unknown.
fn blur(data: &mut Data, depth: usize) {
    match depth.checked_sub(1) {
        Some(rest) => data.edit_parts(&mut |_, part| blur(part, rest)),
        None if data.has_unknown() => *data = Data::Unknown,
        None => {}
    }
}
