//! Reads JSON without losing a digit, which `serde_json::Value` would for a long number.

use std::collections::BTreeMap;

use resmon_model::{Number, Value};
use serde_json::value::RawValue;

pub(crate) fn parse(text: &str) -> Option<Value> {
    // Only this reading limits the depth, and so the recursion below.
    serde_json::from_str::<serde_json::Value>(text).ok()?;
    exact(text.trim())
}

fn exact(text: &str) -> Option<Value> {
    Some(match text.as_bytes().first()? {
        b'[' => {
            let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
            Value::List(items.into_iter().map(|item| exact(item.get())).collect::<Option<_>>()?)
        }
        b'{' => {
            let fields: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
            let fields = fields.into_iter().map(|(key, field)| Some((key, exact(field.get())?)));
            Value::Map(fields.collect::<Option<_>>()?)
        }
        _ => leaf(text)?,
    })
}

/// What is neither a list nor a map.
pub(crate) fn leaf(text: &str) -> Option<Value> {
    Some(match text.as_bytes().first()? {
        b'-' | b'0'..=b'9' => Value::Number(Number::parse(text)?),
        _ => serde_json::from_str::<serde_json::Value>(text).ok()?.into(),
    })
}
