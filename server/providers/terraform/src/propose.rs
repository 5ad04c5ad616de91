//! What a provider is asked to plan from: the config, with what the provider computed last time.

use resmon_model::Segment;

use crate::data::Data;
use crate::schema::{Attribute, Form, Type};

/// The proposed new state. It gets no unknown or default of its own: the provider adds those.
pub(crate) fn propose(shape: &Type, prior: &Data, config: &Data) -> Data {
    match (shape, config) {
        (Type::Object(attributes), Data::Map(_)) => Data::object(attributes, |name, attribute| {
            propose_field(attribute, prior.field(name), config.field(name))
        }),
        (Type::Set(element), Data::Set(items)) => {
            let mut unused: Vec<_> = prior.parts().collect();
            let item = |item| {
                let partner = take_partner(element, &mut unused, item);
                propose(element, partner.unwrap_or(&Data::Null), item)
            };
            Data::Set(items.iter().map(item).collect())
        }
        (Type::List(element) | Type::Map(element), _) => {
            let mut proposal = config.clone();
            proposal.edit_parts(&mut |step, part| *part = propose(element, prior.get(&step), part));
            proposal
        }
        _ => config.clone(),
    }
}

fn propose_field(attribute: &Attribute, prior: &Data, config: &Data) -> Data {
    if attribute.write_only {
        Data::Null
    } else if attribute.computed && config.is_null() {
        // What only a program can have set has now been taken out, and is not to be kept.
        let removed = attribute.form == Form::Nested
            && !attribute.read_only
            && was_configured(&attribute.shape, prior);
        if removed { Data::Null } else { prior.clone() }
    } else if attribute.form == Form::Plain {
        config.clone()
    } else if prior.is_unknown() && *config == attribute.absent() {
        // The older SDK computes blocks too, though a schema cannot say so.
        Data::Unknown
    } else {
        propose(&attribute.shape, prior, config)
    }
}

fn was_configured(shape: &Type, prior: &Data) -> bool {
    match (shape, prior) {
        (Type::Object(attributes), Data::Map(_)) => attributes.iter().any(|(name, attribute)| {
            let field = prior.field(name);
            (!attribute.computed && !field.is_null())
                || (attribute.form == Form::Nested && was_configured(&attribute.shape, field))
        }),
        _ => shape.element().is_some_and(|it| prior.parts().any(|part| was_configured(it, part))),
    }
}

/// Takes the first unused prior element that differs from `config` only in what was computed.
fn take_partner<'a>(shape: &Type, unused: &mut Vec<&'a Data>, config: &Data) -> Option<&'a Data> {
    let index = unused.iter().position(|prior| propose(shape, prior, config) == **prior)?;
    Some(unused.remove(index))
}

/// Makes `config` agree with `prior` at `path`, so that a plan finds no change there.
pub(crate) fn ignore(shape: &Type, prior: &Data, config: &mut Data, path: &[Segment]) {
    let Some((step, rest)) = path.split_first() else {
        *config = as_config(shape, prior);
        return;
    };
    match (shape, step, &mut *config) {
        (Type::Object(attributes), _, Data::Map(fields)) => {
            let named =
                |name: &String| *step == Segment::Any || *step == Segment::Key(name.clone());
            for (name, attribute) in attributes.iter().filter(|(name, _)| named(name)) {
                // Left unset, a computed attribute keeps its value anyway.
                let kept = |field: &&mut Data| attribute.computed && field.is_null();
                let field = fields.get_mut(name).filter(|it| !kept(it) && !attribute.write_only);
                if let Some(field) = field {
                    ignore(&attribute.shape, prior.field(name), field, rest);
                }
            }
        }
        (Type::Map(_), Segment::Any, _) if rest.is_empty() => *config = as_config(shape, prior),
        (Type::Map(element), Segment::Key(key), Data::Map(entries)) if rest.is_empty() => {
            match prior.field(key) {
                Data::Null => entries.remove(key),
                kept => entries.insert(key.clone(), as_config(element, kept)),
            };
        }
        (Type::Map(_), Segment::Key(_), Data::Null) if !prior.at(path).is_null() => {
            *config = Data::Map(Default::default());
            ignore(shape, prior, config, path);
        }
        // One map may stand for a list of them, so a path may leave out the index.
        (Type::List(element), Segment::Key(_), Data::List(items)) => {
            for (item, prior) in items.iter_mut().zip(prior.parts()) {
                ignore(element, prior, item, path);
            }
        }
        (Type::List(element) | Type::Map(element), ..) => config.edit_parts(&mut |at, part| {
            if (*step == Segment::Any || *step == at) && !prior.get(&at).is_null() {
                ignore(element, prior.get(&at), part, rest);
            }
        }),
        _ => {}
    }
}

/// A part of a state, without what a config cannot hold.
fn as_config(shape: &Type, state: &Data) -> Data {
    match (shape, state) {
        (Type::Object(attributes), Data::Map(_)) => Data::object(attributes, |name, attribute| {
            if attribute.read_only {
                Data::Null
            } else {
                as_config(&attribute.shape, state.field(name))
            }
        }),
        _ => {
            let mut config = state.clone();
            if let Some(element) = shape.element() {
                config.edit_parts(&mut |_, part| *part = as_config(element, part));
            }
            config
        }
    }
}
