//! An object as a Terraform state file holds it. Neither direction needs its provider.

use std::collections::BTreeMap;

use resmon_model::conventions::TYPES_KEY;
use resmon_model::{Object, Properties, PropertyPath, Segment, Value};
use serde_json::value::RawValue;

use crate::built_in;
use crate::codec::{encode, transcode};
use crate::convert::untyped;
use crate::data::Data;
use crate::dynamic::{self, tell_types};
use crate::record::{Notes, digest_id, public_id};
use crate::schema::Type;
use crate::timeouts::LEGACY_KEY;

/// Beyond any `--max-depth`.
const DEEPEST: usize = 2 * 256 + 4;

pub struct StoredObject {
    pub schema_version: i64,
    pub attributes: StoredAttributes,
    pub private: Vec<u8>,
    /// As JSON.
    pub identity: Option<String>,
    pub identity_version: i64,
}

pub enum StoredAttributes {
    Json(String),
    /// As Terraform 0.11 wrote them: `tags.%`, `ports.0`.
    Flat(BTreeMap<String, String>),
}

impl StoredObject {
    /// It has no inputs. Fails with what is wrong with the record, and quotes none of it.
    pub fn into_object(
        self,
        type_name: &str,
        sensitive: &[PropertyPath],
    ) -> Result<Object, String> {
        let is_flat = matches!(self.attributes, StoredAttributes::Flat(_));
        let state = match self.attributes {
            StoredAttributes::Json(text) => {
                let wrappers =
                    if type_name == built_in::TYPE { Wrappers::Below } else { Wrappers::AsWritten };
                read_fields(&text, wrappers)?
            }
            StoredAttributes::Flat(fields) => {
                Data::Map(fields.into_iter().map(|(key, text)| (key, Data::String(text))).collect())
            }
        };
        let identity = self.identity.map(|text| read_fields(&text, Wrappers::None)).transpose()?;
        let mut notes = Notes::default();
        notes.note(&state, identity.as_ref().map(encode).as_ref());
        (notes.schema_version, notes.identity_version) =
            (self.schema_version, self.identity_version);
        notes.private = self.private;
        (notes.is_foreign, notes.is_flat) = (true, is_flat);

        let mut outputs = state.to_properties();
        for PropertyPath(steps) in sensitive {
            if let [Segment::Key(name), rest @ ..] = &steps[..]
                && let Some(output) = outputs.get_mut(name)
            {
                hide(output, rest);
            }
        }
        let id = public_id(&outputs).unwrap_or_else(|| digest_id(&outputs));
        tell_types(state, &mut outputs);
        Ok(Object { id: Some(id), inputs: Properties::new(), outputs, private: notes.to_bytes() })
    }

    pub fn of(object: &Object) -> Result<Self, String> {
        let notes = match object.private.is_empty() {
            true => Notes::default(),
            false => Notes::from_bytes(&object.private).ok_or("its private data is damaged")?,
        };
        if notes.types.values().any(|notation| Type::parse(notation.as_bytes()).is_err()) {
            return Err("its private data is damaged".into());
        }
        let text = |json: Vec<u8>| String::from_utf8_lossy(&json).into_owned();
        let stored = notes.stored(&object.outputs);
        Ok(Self {
            schema_version: notes.schema_version,
            attributes: match notes.is_flat {
                true => StoredAttributes::Flat(stored.flat),
                false => StoredAttributes::Json(text(stored.json)),
            },
            identity: notes.identity().as_ref().map(transcode).transpose()?.map(text),
            identity_version: notes.identity_version,
            private: notes.private,
        })
    }

    /// Whether its private data is more than the older SDK's notes of versions and timeouts.
    pub fn has_own_private_data(&self) -> bool {
        type Notes<'a> = Option<BTreeMap<&'a str, &'a RawValue>>;
        let is_routine = |key: &&str| ["schema_version", LEGACY_KEY].contains(key);
        let parsed = serde_json::from_slice::<Notes>(&self.private);
        !self.private.is_empty()
            && !parsed.is_ok_and(|notes| notes.unwrap_or_default().keys().all(is_routine))
    }
}

/// Reads the value of a root module's output.
pub fn read_output(json: &str) -> Result<Value, String> {
    Ok(read(shallow(json)?, Wrappers::None)?.to_value())
}

/// The JSON and the type of one of a stack's `outputs`.
pub fn write_output(outputs: &Properties, name: &str) -> (String, String) {
    let value = outputs.get(name).unwrap_or(&Value::Null);
    let declared = match outputs.get(TYPES_KEY).map(Value::revealed) {
        Some(Value::Map(types)) => types.get(name).and_then(dynamic::read_type),
        _ => None,
    };
    let shape = dynamic::type_of(untyped(value), declared.as_ref());
    (value.to_json().unwrap_or_else(|| "null".into()), shape.notation())
}

/// Which JSON objects are taken for a dynamic value, which is written `{"value":…,"type":…}`.
///
/// Only a schema could say for sure. A wrong guess is written back as it was read, and the provider
/// puts it right before it is used.
#[derive(Clone, Copy, PartialEq)]
enum Wrappers {
    None,
    /// Those with the keys in that order. Any other object's keys are sorted.
    AsWritten,
    /// Those directly inside, in any order.
    Below,
    Here,
}

fn shallow(json: &str) -> Result<&str, String> {
    match crate::measure::json_depth(json.as_bytes()) > DEEPEST {
        true => Err("a value is nested deeper than any --max-depth".into()),
        false => Ok(json.trim()),
    }
}

fn read_fields(json: &str, wrappers: Wrappers) -> Result<Data, String> {
    match read(shallow(json)?, wrappers)? {
        fields @ Data::Map(_) => Ok(fields),
        _ => Err("its attributes or its identity are not a JSON object".into()),
    }
}

fn read(json: &str, wrappers: Wrappers) -> Result<Data, String> {
    const MALFORMED: &str = "a value is malformed";
    let inner = match wrappers {
        Wrappers::Below => Wrappers::Here,
        Wrappers::Here => Wrappers::AsWritten,
        same => same,
    };
    if json.starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(json).map_err(|_| MALFORMED)?;
        let items = items.into_iter().map(|item| read(item.get(), inner));
        return Ok(Data::List(items.collect::<Result<_, _>>()?));
    }
    let Some(members) = json.strip_prefix('{') else {
        return Ok(match crate::json::leaf(json).ok_or(MALFORMED)? {
            Value::Bool(flag) => Data::Bool(flag),
            Value::Number(number) => Data::Number(number),
            Value::String(text) => Data::String(text),
            _ => Data::Null,
        });
    };
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json).map_err(|_| MALFORMED)?;
    let is_in_order = members.trim_start().starts_with(r#""value""#);
    if (wrappers == Wrappers::Here || wrappers == Wrappers::AsWritten && is_in_order)
        && let (2, Some(value), Some(notation)) =
            (fields.len(), fields.get("value"), fields.get("type"))
        && let Ok(shape) = Type::parse(notation.get().as_bytes())
    {
        return Ok(Data::Typed(shape.into(), read(value.get(), inner)?.into()));
    }
    let fields = fields.into_iter().map(|(key, field)| Ok((key, read(field.get(), inner)?)));
    Ok(Data::Map(fields.collect::<Result<_, String>>()?))
}

/// Marks what `path` leads to, or else as much as can be found of the way there.
fn hide(value: &mut Value, path: &[Segment]) {
    let (part, rest) = match (&mut *value, path) {
        (Value::Secret(inner), [_, ..]) => (Some(&mut **inner), path),
        (Value::Map(fields), [Segment::Key(key), rest @ ..]) => (fields.get_mut(key), rest),
        (Value::List(items), [Segment::Index(index), rest @ ..]) => (items.get_mut(*index), rest),
        _ => (None, path),
    };
    match part {
        // A provider hands a null back unmarked, which would make a secret of all that holds it.
        Some(Value::Null) => {}
        Some(part) => hide(part, rest),
        None => *value = std::mem::take(value).secret(),
    }
    // A path that went astray just inside a secret has marked it again.
    if let Value::Secret(inner) = value
        && matches!(**inner, Value::Secret(_))
    {
        *value = std::mem::take(inner);
    }
}
