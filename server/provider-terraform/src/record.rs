//! How an object is kept between runs: its state as outputs, and all else in `Object::private`.

use std::collections::BTreeMap;
use std::ops::Not;

use prost::Message;
use resmon_model::call::Made;
use resmon_model::conventions::TYPES_KEY;
use resmon_model::{Properties, PropertyPath, Segment, Value};
use resmon_proto_terraform::{Encoded, Identity, Stored};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::data::Data;
use crate::dynamic::tell_types;
use crate::refit::is_blank;
use crate::schema::{Attribute, Schema, Type};
use crate::secrets::Secrets;

/// What a provider needs back besides the outputs. Stored as JSON, so only ever add to it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Notes {
    pub schema_version: i64,
    #[serde(with = "base64_text", skip_serializing_if = "Vec::is_empty")]
    pub private: Vec<u8>,
    /// An [`Encoded`] message.
    #[serde(with = "base64_text", skip_serializing_if = "Vec::is_empty")]
    identity: Vec<u8>,
    pub identity_version: i64,
    /// The SDK that last changed the object cannot tell null from empty.
    pub legacy: bool,
    /// The type of what fills each dynamic slot, by path. Outputs alone cannot tell a map from an
    /// object, or what a null is a null of.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub types: BTreeMap<String, String>,
    /// It came from a Terraform state file, and its provider has not seen it since.
    #[serde(skip_serializing_if = "Not::not")]
    pub is_foreign: bool,
    /// The outputs are the keys and texts that Terraform 0.11 stored.
    #[serde(skip_serializing_if = "Not::not")]
    pub is_flat: bool,
}

/// An object as its provider knows it.
#[derive(Clone, Default)]
pub(crate) struct Record {
    pub state: Data,
    pub private: Vec<u8>,
    pub identity: Option<Identity>,
    pub legacy: bool,
}

impl Record {
    /// Turns what the provider said into what the engine keeps.
    pub fn publish(mut self, schema: &Schema, secrets: &Secrets) -> Made {
        self.state.null_write_only(&schema.shape);
        let private = Notes::of(&self, schema).to_bytes();
        let outputs = outputs_of(self.state, &schema.shape, secrets);
        Made { id: public_id(&outputs), outputs, private, partial: false }
    }
}

pub(crate) fn outputs_of(state: Data, shape: &Type, secrets: &Secrets) -> Properties {
    let mut outputs = secrets.mark(state.to_properties(), shape);
    tell_types(state, &mut outputs);
    outputs
}

impl Notes {
    pub fn of(record: &Record, schema: &Schema) -> Self {
        let mut notes = Self {
            schema_version: schema.version,
            private: record.private.clone(),
            identity_version: schema.identity.as_ref().map_or(0, |identity| identity.version),
            legacy: record.legacy,
            ..Self::default()
        };
        notes.note(&record.state, record.identity.as_ref().and_then(|it| it.value.as_ref()));
        notes
    }

    pub fn note(&mut self, state: &Data, identity: Option<&Encoded>) {
        note_types(state, &mut PropertyPath::default(), &mut self.types);
        self.identity = identity.map(Message::encode_to_vec).unwrap_or_default();
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("notes are plain data with text keys")
    }

    pub fn identity(&self) -> Option<Encoded> {
        if self.identity.is_empty() { None } else { Encoded::decode(&self.identity[..]).ok() }
    }

    pub fn stored(&self, outputs: &Properties) -> Stored {
        if !self.is_flat {
            return Stored { json: self.stored_state(outputs), ..Stored::default() };
        }
        let texts = outputs.iter().filter_map(|(key, it)| Some((key.clone(), it.as_str()?.into())));
        Stored { flat: texts.collect(), ..Stored::default() }
    }

    /// The outputs as Terraform would have stored them, with nulls for unknowns. This needs no
    /// schema, which matters because theirs may be gone.
    pub fn stored_state(&self, outputs: &Properties) -> Vec<u8> {
        let mut json = String::new();
        self.write_fields(outputs, &mut PropertyPath::default(), &mut json);
        json.into_bytes()
    }

    fn write_fields(&self, fields: &Properties, at: &mut PropertyPath, json: &mut String) {
        json.push('{');
        let is_top = at.0.is_empty();
        let attributes = fields.iter().filter(|(key, _)| !(is_top && *key == TYPES_KEY));
        for (index, (key, field)) in attributes.enumerate() {
            let quoted = serde_json::Value::from(key.as_str()).to_string();
            json.extend([if index > 0 { "," } else { "" }, &quoted, ":"]);
            self.write(field, Segment::Key(key.clone()), at, json);
        }
        json.push('}');
    }

    fn write(&self, value: &Value, step: Segment, at: &mut PropertyPath, json: &mut String) {
        at.0.push(step);
        let slot = if self.types.is_empty() { None } else { self.types.get(&at.to_string()) };
        json.extend(slot.map(|_| r#"{"value":"#));
        match value.revealed() {
            Value::Map(fields) => self.write_fields(fields, at, json),
            Value::List(items) => {
                json.push('[');
                for (index, item) in items.iter().enumerate() {
                    json.extend((index > 0).then_some(','));
                    self.write(item, Segment::Index(index), at, json);
                }
                json.push(']');
            }
            leaf => json.push_str(leaf.to_json().as_deref().unwrap_or("null")),
        }
        json.extend(slot.into_iter().flat_map(|shape| [r#","type":"#, shape, "}"]));
        at.0.pop();
    }
}

fn note_types(data: &Data, at: &mut PropertyPath, types: &mut BTreeMap<String, String>) {
    if let Data::Typed(shape, _) = data {
        types.insert(at.to_string(), shape.notation());
    }
    let mut visit = |step, part| {
        at.0.push(step);
        note_types(part, at, types);
        at.0.pop();
    };
    match data.bare() {
        Data::Map(fields) => {
            // Most fields are text, which is not worth a copy of its key.
            let fields = fields.iter().filter(|(_, it)| !matches!(it, Data::String(_)));
            fields.for_each(|(key, it)| visit(Segment::Key(key.clone()), it))
        }
        other => other.parts().enumerate().for_each(|(index, it)| visit(Segment::Index(index), it)),
    }
}

/// The state that `outputs` were made from, if they have just the attributes and types of `shape`.
/// What fills a dynamic slot is for the provider to judge.
pub(crate) fn exact_state(outputs: &Properties, shape: &Type) -> Option<Data> {
    let Type::Object(attributes) = shape else { return None };
    if !outputs.keys().eq(attributes.keys()) {
        return None;
    }
    let field = |((name, attribute), output): ((&String, &Attribute), &Value)| {
        let data = exact(output, &attribute.shape)?;
        Some((name.clone(), if data.is_null() { attribute.absent() } else { data }))
    };
    attributes.iter().zip(outputs.values()).map(field).collect::<Option<_>>().map(Data::Map)
}

fn exact(value: &Value, shape: &Type) -> Option<Data> {
    let each = |items: &[Value], element| -> Option<Vec<Data>> {
        items.iter().map(|item| exact(item, element)).collect()
    };
    Some(match (value.revealed(), shape) {
        (_, Type::Dynamic) => return None,
        (Value::Null, _) => Data::Null,
        (Value::Bool(flag), Type::Bool) => Data::Bool(*flag),
        (Value::Number(number), Type::Number) => Data::Number(number.clone()),
        (Value::String(text), Type::String) => Data::String(text.clone()),
        (Value::List(items), Type::List(element)) => Data::List(each(items, element)?),
        (Value::List(items), Type::Set(element)) => Data::Set(each(items, element)?),
        (Value::Map(entries), Type::Map(element)) => {
            let entries = entries.iter().map(|(key, it)| Some((key.clone(), exact(it, element)?)));
            Data::Map(entries.collect::<Option<_>>()?)
        }
        (Value::Map(fields), Type::Object(_)) => exact_state(fields, shape)?,
        _ => return None,
    })
}

/// The `id` output, if there is one that may be shown: an object's id is stored in the clear.
pub(crate) fn public_id(outputs: &Properties) -> Option<String> {
    match outputs.get("id")? {
        Value::String(id) if !id.is_empty() => Some(id.clone()),
        Value::Number(id) => Some(id.to_string()),
        _ => None,
    }
}

/// An id for an object that has none: a digest of the outputs that hold no secret.
pub(crate) fn digest_id(outputs: &Properties) -> String {
    let public = outputs.iter().filter(|(_, value)| !value.has_secret());
    let public = Value::Map(public.map(|(key, value)| (key.clone(), value.clone())).collect());
    hex::encode(&Sha256::digest(public.to_json().unwrap_or_default())[..8])
}

/// The inputs that would keep an imported object as it is, without all that is merely empty.
pub(crate) fn inputs_of(outputs: &Properties, shape: &Type, top_level: bool) -> Properties {
    let input = |(name, value): (&String, &Value)| {
        let attribute = shape.attribute(name).filter(|it| it.is_input(name, top_level))?;
        (!is_blank(value) || (attribute.required && !value.is_null()))
            .then(|| (name.clone(), input_of(value, &attribute.shape)))
    };
    outputs.iter().filter_map(input).collect()
}

fn input_of(value: &Value, shape: &Type) -> Value {
    match (value, shape, shape.element()) {
        (Value::Secret(inner), ..) => input_of(inner, shape).secret(),
        (Value::Map(fields), Type::Object(_), _) => Value::Map(inputs_of(fields, shape, false)),
        (Value::Map(entries), _, Some(element)) => Value::Map(
            entries.iter().map(|(key, entry)| (key.clone(), input_of(entry, element))).collect(),
        ),
        (Value::List(items), _, Some(element)) => {
            Value::List(items.iter().map(|item| input_of(item, element)).collect())
        }
        _ => value.clone(),
    }
}

mod base64_text {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        STANDARD.decode(String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
