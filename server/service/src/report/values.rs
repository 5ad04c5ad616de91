//! Values on their way out.

use std::collections::BTreeMap;

use resmon_model::{Number, Properties, Redactor, Value};
use resmon_proto::v1;
use resmon_proto::v1::value::Kind;

/// What becomes of secrets.
pub enum Secrets<'a> {
    /// They are sent, with their marks.
    Shown,
    /// Only their marks are sent.
    Withheld,
    /// The same, and any plain string that quotes one is masked.
    Masked(&'a mut Redactor),
}

impl Secrets<'_> {
    pub fn value(&mut self, value: &Value) -> v1::Value {
        let kind = match value {
            Value::Null => Kind::NullValue(v1::Null {}),
            Value::Unknown => Kind::Unknown(v1::Unknown {}),
            Value::Bool(flag) => Kind::BoolValue(*flag),
            Value::Number(it) => number(it),
            Value::String(text) => Kind::StringValue(match self {
                Self::Masked(redactor) => redactor.redact(text).into_owned(),
                Self::Shown | Self::Withheld => text.clone(),
            }),
            Value::List(items) => {
                Kind::List(v1::ValueList { items: items.iter().map(|it| self.value(it)).collect() })
            }
            Value::Map(map) => Kind::Map(v1::ValueMap { entries: self.properties(map) }),
            Value::Secret(inner) => Kind::Secret(match self {
                Self::Shown => self.value(inner).into(),
                Self::Withheld | Self::Masked(_) => Box::default(),
            }),
            Value::Resource(reference) => Kind::Resource(reference.urn.to_string()),
        };
        v1::Value { kind: Some(kind) }
    }

    pub fn properties(&mut self, properties: &Properties) -> BTreeMap<String, v1::Value> {
        properties.iter().map(|(key, value)| (key.clone(), self.value(value))).collect()
    }
}

fn number(number: &Number) -> Kind {
    (number.as_i64().map(Kind::IntValue))
        .or_else(|| number.as_exact_float().map(Kind::FloatValue))
        .unwrap_or_else(|| Kind::DecimalValue(number.to_string()))
}
