//! Values as text and as JSON.

use resmon_model::MASK;
use resmon_proto::v1::Value;
use resmon_proto::v1::value::Kind;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

/// A value on one line. A secret shows only if the daemon was asked not to withhold it.
pub fn inline(value: &Value) -> String {
    match &value.kind {
        None => MASK.into(),
        Some(Kind::Secret(inner)) => inline(inner),
        Some(Kind::Unknown(_)) => "(known after apply)".into(),
        Some(Kind::NullValue(_)) => "null".into(),
        Some(Kind::BoolValue(flag)) => flag.to_string(),
        Some(Kind::IntValue(number)) => number.to_string(),
        Some(Kind::FloatValue(number)) => serde_json::Value::from(*number).to_string(),
        Some(Kind::DecimalValue(text) | Kind::Resource(text)) => text.clone(),
        Some(Kind::StringValue(text)) => quoted(text),
        Some(Kind::List(list)) => {
            format!("[{}]", list.items.iter().map(inline).collect::<Vec<_>>().join(", "))
        }
        Some(Kind::Map(map)) => {
            let pair = |(name, value): (&String, _)| format!("{}: {}", key(name), inline(value));
            format!("{{{}}}", map.entries.iter().map(pair).collect::<Vec<_>>().join(", "))
        }
    }
}

pub fn key(name: &str) -> String {
    let bare = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c));
    if bare { name.into() } else { quoted(name) }
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// A value as plain JSON, with secrets as in [`inline`].
pub struct Json<'a>(pub &'a Value);

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0.kind {
            None => MASK.serialize(serializer),
            Some(Kind::Secret(inner)) => Json(inner).serialize(serializer),
            Some(Kind::Unknown(_)) => "[unknown]".serialize(serializer),
            Some(Kind::NullValue(_)) => serializer.serialize_unit(),
            Some(Kind::BoolValue(flag)) => flag.serialize(serializer),
            Some(Kind::IntValue(number)) => number.serialize(serializer),
            Some(Kind::FloatValue(number)) => number.serialize(serializer),
            Some(Kind::DecimalValue(text)) => match RawValue::from_string(text.clone()) {
                Ok(number) => number.serialize(serializer),
                Err(_) => text.serialize(serializer),
            },
            Some(Kind::StringValue(text) | Kind::Resource(text)) => text.serialize(serializer),
            Some(Kind::List(list)) => serializer.collect_seq(list.items.iter().map(Json)),
            Some(Kind::Map(map)) => {
                serializer.collect_map(map.entries.iter().map(|(key, value)| (key, Json(value))))
            }
        }
    }
}

impl Json<'_> {
    /// A string as it is, and anything else as JSON.
    pub fn to_text(&self) -> String {
        let json = serde_json::to_string(self).unwrap_or_default();
        serde_json::from_str(&json).unwrap_or(json)
    }
}
