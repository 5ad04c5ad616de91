//! Values as Pulumi's SDKs and plugins send them: protobuf Structs, in which a map with a signature
//! key stands for a secret, a resource, an asset or an output.

use std::collections::{BTreeMap, BTreeSet};

use prost::Message;
use resmon_model::{Number, Properties, ResourceRef, Urn, Value};
pub use resmon_proto_pulumi::signatures::{ARCHIVE, ASSET, SIGNATURE, UNKNOWN};
use resmon_proto_pulumi::signatures::{NON_FINITE, OUTPUT, RESOURCE, SECRET, TYPED_UNKNOWNS};
use resmon_proto_pulumi::{self as rpc, Kind, ListValue, Struct};

use crate::assets;

/// Protects the stack. The limit that users meet is the engine's, which is lower.
const MAX_DEPTH: usize = 256;

/// The URNs that output values name, by the top-level property that holds them.
pub type Dependencies = BTreeMap<String, BTreeSet<String>>;

/// The forms that a peer understands. It gets a bare value for a secret that it does not, and an id
/// or URN for a resource.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Accepts {
    pub secrets: bool,
    pub resources: bool,
}

impl Accepts {
    pub const ALL: Self = Self { secrets: true, resources: true };
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("the value of `{property}` {problem}")]
pub struct WireError {
    property: String,
    problem: Problem,
}

#[derive(Debug, PartialEq, thiserror::Error)]
enum Problem {
    #[error("is not valid protobuf")]
    Damaged,
    #[error("is nested more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("holds a resource reference with no valid URN or id")]
    Reference,
}

/// Reads properties. An absent Struct is an empty one.
pub fn decode(wire: Option<&Struct>) -> Result<Properties, WireError> {
    decode_with_dependencies(wire).map(|(properties, _)| properties)
}

pub fn decode_with_dependencies(
    wire: Option<&Struct>,
) -> Result<(Properties, Dependencies), WireError> {
    let (mut properties, mut dependencies) = (Properties::new(), Dependencies::new());
    for (key, encoded) in wire.iter().flat_map(|wire| &wire.fields) {
        let mut decoder = Decoder::default();
        let value = decoder
            .child(encoded, 0)
            .map_err(|problem| WireError { property: key.clone(), problem })?;
        properties.insert(key.clone(), value);
        if !decoder.dependencies.is_empty() {
            dependencies.insert(key.clone(), decoder.dependencies);
        }
    }
    Ok((properties, dependencies))
}

/// Reads the one option that is a bare value: a replacement trigger.
pub fn decode_value(wire: &rpc::Value) -> Result<Value, WireError> {
    Decoder::default()
        .value(wire.kind.clone(), 0)
        .map_err(|problem| WireError { property: "replacementTrigger".into(), problem })
}

#[derive(Default)]
struct Decoder {
    dependencies: BTreeSet<String>,
}

impl Decoder {
    fn child(&mut self, encoded: &prost::bytes::Bytes, depth: usize) -> Result<Value, Problem> {
        if depth > MAX_DEPTH {
            return Err(Problem::TooDeep);
        }
        let wire = rpc::Value::decode(encoded.clone()).map_err(|_| Problem::Damaged)?;
        self.value(wire.kind, depth)
    }

    fn value(&mut self, kind: Option<Kind>, depth: usize) -> Result<Value, Problem> {
        Ok(match kind {
            None | Some(Kind::Null(_)) => Value::Null,
            Some(Kind::Bool(flag)) => Value::Bool(flag),
            Some(Kind::Number(float)) => number(float),
            Some(Kind::String(text)) if is_unknown(&text) => Value::Unknown,
            Some(Kind::String(text)) => Value::String(text),
            Some(Kind::List(list)) => {
                let mut items = Vec::with_capacity(list.values.len());
                for item in &list.values {
                    items.push(self.child(item, depth + 1)?);
                }
                Value::List(items)
            }
            Some(Kind::Struct(wire)) => {
                let mut map = Properties::new();
                for (key, item) in wire.fields {
                    map.insert(key, self.child(&item, depth + 1)?);
                }
                self.signed(map)?
            }
        })
    }

    fn signed(&mut self, mut map: Properties) -> Result<Value, Problem> {
        Ok(match signature(&map) {
            Some(SECRET) => map.remove("value").unwrap_or_default().secret(),
            Some(RESOURCE) => reference(&map).ok_or(Problem::Reference)?,
            Some(ASSET | ARCHIVE) => assets::normalize(map),
            Some(OUTPUT) => {
                if let Some(Value::List(urns)) = map.get("dependencies") {
                    self.dependencies.extend(urns.iter().filter_map(Value::as_str).map(Into::into));
                }
                let secret = map.get("secret") == Some(&Value::Bool(true));
                map.remove("value").unwrap_or(Value::Unknown).secret_if(secret)
            }
            _ => Value::Map(map),
        })
    }
}

pub(crate) fn signature(map: &Properties) -> Option<&str> {
    map.get(SIGNATURE)?.as_str()
}

fn is_unknown(text: &str) -> bool {
    text == UNKNOWN || TYPED_UNKNOWNS.contains(&text)
}

fn number(float: f64) -> Value {
    Number::from_f64(float).map(Value::Number).unwrap_or_else(|| {
        let bits = format!("{:016x}", float.to_bits());
        Value::Map([(SIGNATURE.into(), NON_FINITE.into()), ("value".into(), bits.into())].into())
    })
}

fn non_finite(map: &Properties) -> Option<f64> {
    if signature(map) != Some(NON_FINITE) {
        return None;
    }
    let bits = map.get("value")?.as_str()?;
    u64::from_str_radix(bits, 16).ok().map(f64::from_bits)
}

fn reference(map: &Properties) -> Option<Value> {
    let id = match map.get("id").map(Value::revealed) {
        None | Some(Value::Null) => Value::Null,
        Some(Value::String(id)) if id.is_empty() => Value::Unknown,
        Some(id @ (Value::String(_) | Value::Unknown)) => id.clone(),
        Some(_) => return None,
    };
    let urn = Urn::parse(map.get("urn")?.as_str()?).ok()?;
    let version = map.get("packageVersion").and_then(Value::as_str).unwrap_or_default();
    Some(Value::Resource(Box::new(ResourceRef { urn, id, package_version: version.into() })))
}

pub fn encode(properties: &Properties, accepts: Accepts) -> Struct {
    let fields = properties.iter().map(|(key, item)| (key.clone(), child(item, accepts)));
    Struct { fields: fields.collect() }
}

pub fn encode_value(value: &Value, accepts: Accepts) -> rpc::Value {
    rpc::Value { kind: Some(kind(value, accepts)) }
}

fn child(value: &Value, accepts: Accepts) -> prost::bytes::Bytes {
    encode_value(value, accepts).encode_to_vec().into()
}

fn kind(value: &Value, accepts: Accepts) -> Kind {
    match value {
        Value::Null => Kind::Null(0),
        Value::Bool(flag) => Kind::Bool(*flag),
        Value::Number(number) => Kind::Number(number.to_f64()),
        Value::String(text) => Kind::String(text.clone()),
        Value::Unknown => Kind::String(UNKNOWN.into()),
        Value::List(items) => {
            let values = items.iter().map(|item| child(item, accepts)).collect();
            Kind::List(ListValue { values })
        }
        Value::Map(map) => {
            non_finite(map).map_or_else(|| Kind::Struct(encode(map, accepts)), Kind::Number)
        }
        Value::Secret(inner) if accepts.secrets => signed(SECRET, &[("value", inner)], accepts),
        Value::Secret(inner) => kind(inner, accepts),
        Value::Resource(reference) => reference_kind(reference, accepts),
    }
}

fn reference_kind(reference: &ResourceRef, accepts: Accepts) -> Kind {
    let urn = Value::from(reference.urn.as_str());
    if !accepts.resources {
        return kind(if reference.id.is_null() { &urn } else { &reference.id }, accepts);
    }
    // Inside a reference, an unknown id is an empty one.
    let id = Value::from(reference.id.as_str().unwrap_or_default());
    let version = Value::from(reference.package_version.as_str());
    let mut fields = vec![("urn", &urn)];
    fields.extend((!reference.id.is_null()).then_some(("id", &id)));
    fields.extend((!reference.package_version.is_empty()).then_some(("packageVersion", &version)));
    signed(RESOURCE, &fields, accepts)
}

fn signed(signature: &str, fields: &[(&str, &Value)], accepts: Accepts) -> Kind {
    let fields = fields.iter().map(|(key, item)| ((*key).into(), child(item, accepts)));
    let signature = (SIGNATURE.into(), child(&signature.into(), accepts));
    Kind::Struct(Struct { fields: fields.chain([signature]).collect() })
}

#[cfg(test)]
mod tests;
