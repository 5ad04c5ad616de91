//! What a provider is asked to plan from: the config, with what the provider computed last time.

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
