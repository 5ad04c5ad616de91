//! Terraform writes a value as three trees: what is known of it, where it is unknown, and where
//! it is sensitive.

use std::collections::BTreeMap;

use resmon_model::MASK;
use resmon_proto::v1::Value;
use resmon_proto::v1::value::Kind;
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::display::value::Json;

/// Unknowns are left out of maps, and are null elsewhere.
pub struct Known<'a>(pub &'a Value);

impl Serialize for Known<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &revealed(self.0).kind {
            Some(Kind::Unknown(_)) => serializer.serialize_unit(),
            Some(Kind::List(list)) => serializer.collect_seq(list.items.iter().map(Known)),
            Some(Kind::Map(map)) => {
                let known = map.entries.iter().filter(|(_, value)| !is_unknown(value));
                serializer.collect_map(known.map(|(key, value)| (key, Known(value))))
            }
            _ => Json(self.0).serialize(serializer),
        }
    }
}

fn revealed(value: &Value) -> &Value {
    if let Some(Kind::Secret(inner)) = &value.kind { revealed(inner) } else { value }
}

pub fn is_unknown(value: &Value) -> bool {
    matches!(revealed(value).kind, Some(Kind::Unknown(_)))
}

/// Also a string in which the daemon has masked one.
pub fn is_secret(value: &Value) -> bool {
    match &value.kind {
        Some(Kind::StringValue(text)) => text.contains(MASK),
        kind => matches!(kind, Some(Kind::Secret(_))),
    }
}

/// Whether `holds` is true of the value, or of anything in it.
pub fn has(value: &Value, holds: fn(&Value) -> bool) -> bool {
    holds(value)
        || match &revealed(value).kind {
            Some(Kind::List(list)) => list.items.iter().any(|item| has(item, holds)),
            Some(Kind::Map(map)) => map.entries.values().any(|item| has(item, holds)),
            _ => false,
        }
}

/// The value's shape, with `true` wherever `holds` is. A map leaves out what would be `false`.
pub fn marks(value: &Value, holds: fn(&Value) -> bool) -> serde_json::Value {
    match &revealed(value).kind {
        _ if holds(value) => json!(true),
        Some(Kind::List(list)) => list.items.iter().map(|item| marks(item, holds)).collect(),
        Some(Kind::Map(map)) => {
            let all = map.entries.iter().map(|(key, item)| (key.clone(), marks(item, holds)));
            all.filter(|(_, mark)| *mark != false).collect()
        }
        _ => json!(false),
    }
}

pub fn entries(value: Option<&Value>) -> Option<&BTreeMap<String, Value>> {
    if let Some(Kind::Map(map)) = &revealed(value?).kind { Some(&map.entries) } else { None }
}

/// What a provider notes for itself, such as `__types`, is no attribute of an object.
pub fn drop_notes(object: &mut Value) {
    if let Some(Kind::Map(map)) = &mut object.kind {
        map.entries.retain(|key, _| !key.starts_with("__"));
    }
}
