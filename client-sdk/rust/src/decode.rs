//! From the daemon's values to the program's own types.

use resmon_proto::v1::Value;
use resmon_proto::v1::value::Kind;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    #[error("the value is not known yet")]
    Unknown,
    #[error("the value is a secret that the daemon withheld")]
    Withheld,
    #[error("the value is not a `{expected}`: {cause}")]
    Mismatch { expected: &'static str, cause: String },
}

/// Reads a value as any type that `serde` can, with its secrets in the clear.
pub fn decode<T: DeserializeOwned>(value: &Value) -> Result<T, DecodeError> {
    serde_json::from_value(json(value)?).map_err(|error| DecodeError::Mismatch {
        expected: std::any::type_name::<T>(),
        // serde's messages quote the value.
        cause: if holds_secret(value) { "it holds a secret".into() } else { error.to_string() },
    })
}

pub(crate) fn holds_secret(value: &Value) -> bool {
    match &value.kind {
        Some(Kind::Secret(_)) => true,
        Some(Kind::List(list)) => list.items.iter().any(holds_secret),
        Some(Kind::Map(map)) => map.entries.values().any(holds_secret),
        _ => false,
    }
}

fn json(value: &Value) -> Result<Json, DecodeError> {
    Ok(match value.kind.as_ref().ok_or(DecodeError::Withheld)? {
        Kind::Unknown(_) => return Err(DecodeError::Unknown),
        Kind::NullValue(_) => Json::Null,
        Kind::BoolValue(flag) => Json::from(*flag),
        Kind::IntValue(integer) => Json::from(*integer),
        Kind::FloatValue(float) => Json::from(*float),
        // A number that would lose digits stays text.
        Kind::DecimalValue(digits) => {
            digits.parse::<u64>().map_or_else(|_| Json::from(digits.as_str()), Json::from)
        }
        Kind::StringValue(string) | Kind::Resource(string) => Json::from(string.as_str()),
        Kind::Secret(inner) => json(inner)?,
        Kind::List(list) => list.items.iter().map(json).collect::<Result<_, _>>()?,
        Kind::Map(map) => {
            let entry = |(key, value): (&String, _)| Ok((key.clone(), json(value)?));
            Json::Object(map.entries.iter().map(entry).collect::<Result<_, _>>()?)
        }
    })
}
