//! A slot's token, and reading it as a link wherever it stands in a value.

use resmon_model::{State, Urn, Value};

use crate::expr::Expr;
use crate::seed;

const PREFIX: &str = "resmon-slot-";
const DIGITS: usize = 32;

pub fn token_of(state: &State, slot: &Urn) -> String {
    format!("{PREFIX}{}", &hex::encode(seed::digest(state, &["slot", slot.as_str()]))[..DIGITS])
}

pub fn has_token_in_key(value: &Value) -> bool {
    value.any(&mut |it| matches!(it, Value::Map(map) if map.keys().any(|key| key.contains(PREFIX))))
}

/// `link_for` gives the link that a text stands for, if it is a token.
pub fn with_links(value: &Value, link_for: &mut impl FnMut(&str) -> Option<Expr>) -> Expr {
    if !value.any(&mut |it| matches!(it, Value::String(text) if text.contains(PREFIX))) {
        return value.clone().into();
    }
    match value {
        Value::List(items) => Expr::List(items.iter().map(|it| with_links(it, link_for)).collect()),
        Value::Map(map) => {
            Expr::Map(map.iter().map(|(key, it)| (key.clone(), with_links(it, link_for))).collect())
        }
        Value::Secret(inner) => Expr::Secret(Box::new(with_links(inner, link_for))),
        Value::String(text) => text_with_links(text, link_for),
        other => other.clone().into(),
    }
}

fn text_with_links(text: &str, link_for: &mut impl FnMut(&str) -> Option<Expr>) -> Expr {
    let (mut parts, mut done) = (Vec::new(), 0);
    for (start, _) in text.match_indices(PREFIX) {
        let end = start + PREFIX.len() + DIGITS;
        let Some(link) = text.get(start..end).and_then(&mut *link_for) else { continue };
        // On its own, a token stands for a value of any type.
        if end - start == text.len() {
            return link;
        }
        parts.extend([Value::from(&text[done..start]).into(), link]);
        done = end;
    }
    parts.push(Value::from(&text[done..]).into());
    Expr::Concat(parts)
}
