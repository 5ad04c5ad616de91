//! Types for what a program puts in a dynamic slot, such as a Kubernetes manifest.
//!
//! Terraform's unknowns have types, and providers lean on them. Ours have none. The first guess is
//! a string, which most are. If a provider refuses that, the unknown is sent with no type, which
//! it may accept for a whole list or map but not for an element, so the unknown has to grow.

use crate::data::Data;
use crate::schema::{Attribute, Type};

/// Gives `data` the type that Terraform's language would.
pub(crate) fn fill(data: Data) -> Data {
    typed(data, &Type::String)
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

fn typed(data: Data, unknown: &Type) -> Data {
    Data::Typed(infer(&data, unknown).to_json().to_string(), data.into())
}

fn infer(data: &Data, unknown: &Type) -> Type {
    let field = |(key, it): (&String, &Data)| (key.clone(), Attribute::plain(infer(it, unknown)));
    match data {
        Data::Null | Data::Typed(..) => Type::Dynamic,
        Data::Unknown => unknown.clone(),
        Data::Bool(_) => Type::Bool,
        Data::Number(_) => Type::Number,
        Data::String(_) => Type::String,
        Data::List(items) | Data::Set(items) => {
            Type::Tuple(items.iter().map(|item| infer(item, unknown)).collect())
        }
        Data::Map(fields) => Type::Object(fields.iter().map(field).collect()),
    }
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
            *data = typed(std::mem::take(inner), &Type::Dynamic);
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
