//! Values as Pulumi's SDKs and plugins send them: protobuf Structs, in which a map with a signature
//! key stands for a secret, a resource, an asset or an output.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use prost::Message;
use prost::bytes::Bytes;
use resmon_model::{Excess, Limits, Number, Properties, ResourceRef, Size, Urn, Value};
pub use resmon_proto_pulumi::signatures::{ARCHIVE, ASSET, SIGNATURE, UNKNOWN};
use resmon_proto_pulumi::signatures::{NON_FINITE, OUTPUT, RESOURCE, SECRET, TYPED_UNKNOWNS};
use resmon_proto_pulumi::{self as rpc, Field, Kind, Struct};

use crate::assets;

/// Protects the stack. The limit that users meet is the engine's, which is lower.
const MAX_DEPTH: usize = 256;
/// What the map around a secret counts for, which the value that comes of it does not have.
const SECRET_WRAPPER: usize = 2 * Size::ITEM + SIGNATURE.len() + SECRET.len() + "value".len();
const SMALL_PROPERTY: usize = 64 << 10;
const MOST_SMALL_PROPERTIES: usize = 1024;
const LONGEST_NAME: usize = 200;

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
    #[error("is {0}")]
    Beyond(Excess),
    #[error("holds a resource reference with no valid URN or id")]
    Reference,
}

impl From<prost::DecodeError> for Problem {
    fn from(_: prost::DecodeError) -> Self {
        Self::Damaged
    }
}

/// Reads properties. An absent Struct is an empty one.
///
/// This refuses only what is surely beyond `limits`, and does so before it has filled the memory.
pub fn decode(wire: Option<&Struct>, limits: &Limits) -> Result<Properties, WireError> {
    decode_with_dependencies(wire, limits).map(|(properties, _)| properties)
}

pub fn decode_with_dependencies(
    wire: Option<&Struct>,
    limits: &Limits,
) -> Result<(Properties, Dependencies), WireError> {
    let (mut properties, mut dependencies) = (Vec::new(), Dependencies::new());
    let mut decoder = Decoder::new(limits);
    for field in wire.iter().flat_map(|wire| &wire.fields) {
        let (key, value) = decoder.property(field)?;
        if !decoder.dependencies.is_empty() {
            dependencies.insert(key.clone(), mem::take(&mut decoder.dependencies));
        }
        properties.push((key, value));
    }
    if wire.is_some_and(|wire| wire.is_cut) {
        let problem = Problem::Beyond(Excess::Bytes(limits.max_resource_bytes));
        return Err(WireError { property: properties.pop().unwrap_or_default().0, problem });
    }
    Ok((properties.into_iter().collect(), dependencies))
}

/// The small, sound properties of a Struct that cannot be read whole.
pub fn small_part(wire: &Struct, limits: &Limits) -> Properties {
    let max_resource_bytes = SMALL_PROPERTY.min(limits.max_resource_bytes);
    let small = Limits { max_resource_bytes, ..*limits };
    let fields = wire.fields.iter().take(MOST_SMALL_PROPERTIES);
    let decoded = fields.filter_map(|field| Decoder::new(&small).property(field).ok());
    decoded.filter(|(_, it)| small.check(Size::of(it)).is_ok() && !it.has_unknown()).collect()
}

/// Reads the one option that is a bare value: a replacement trigger.
pub fn decode_value(wire: &rpc::Value, limits: &Limits) -> Result<Value, WireError> {
    Decoder::new(limits)
        .value(wire.kind.clone(), 0)
        .map_err(|problem| WireError { property: "replacementTrigger".into(), problem })
}

struct Decoder<'a> {
    limits: &'a Limits,
    /// The [`Size`] of all that it has decoded.
    bytes: usize,
    dependencies: BTreeSet<String>,
}

impl<'a> Decoder<'a> {
    fn new(limits: &'a Limits) -> Self {
        Self { limits, bytes: 0, dependencies: BTreeSet::new() }
    }

    fn count(&mut self, bytes: usize) -> Result<(), Problem> {
        self.bytes += bytes;
        self.limits.check(Size { bytes: self.bytes, depth: 0 }).map_err(Problem::Beyond)
    }

    fn text(&mut self, utf8: &[u8]) -> Result<String, Problem> {
        self.count(utf8.len())?;
        str::from_utf8(utf8).map(String::from).map_err(|_| Problem::Damaged)
    }

    fn property(&mut self, encoded: &Bytes) -> Result<(String, Value), WireError> {
        self.field(encoded.clone(), 0).map_err(|problem| {
            let key = Field::decode(encoded.clone()).unwrap_or_default().key;
            let property = String::from_utf8_lossy(&key[..key.len().min(LONGEST_NAME)]).into();
            WireError { property, problem }
        })
    }

    fn field(&mut self, encoded: Bytes, depth: usize) -> Result<(String, Value), Problem> {
        let Field { key, value } = Field::decode(encoded)?;
        Ok((self.text(&key)?, self.child(value, depth)?))
    }

    fn child(&mut self, encoded: Bytes, depth: usize) -> Result<Value, Problem> {
        if depth > MAX_DEPTH {
            return Err(Problem::Beyond(Excess::Depth(self.limits.max_depth)));
        }
        self.value(rpc::Value::decode(encoded)?.kind, depth)
    }

    fn value(&mut self, kind: Option<Kind>, depth: usize) -> Result<Value, Problem> {
        self.count(Size::ITEM)?;
        Ok(match kind {
            None | Some(Kind::Null(_)) => Value::Null,
            Some(Kind::Bool(flag)) => Value::Bool(flag),
            Some(Kind::Number(float)) => number(float),
            Some(Kind::String(text)) if is_unknown(&text) => Value::Unknown,
            Some(Kind::String(text)) => Value::String(self.text(&text)?),
            Some(Kind::List(list)) => {
                let mut items = Vec::new();
                for item in rpc::items(list) {
                    items.push(self.child(item?, depth + 1)?);
                }
                items.shrink_to_fit();
                Value::List(items)
            }
            Some(Kind::Struct(wire)) => {
                let mut fields = Vec::new();
                for field in rpc::items(wire) {
                    fields.push(self.field(field?, depth + 1)?);
                }
                self.signed(fields.into_iter().collect())?
            }
        })
    }

    fn signed(&mut self, mut map: Properties) -> Result<Value, Problem> {
        Ok(match signature(&map) {
            Some(SECRET) => {
                let Some(value) = map.remove("value") else { return Ok(Value::Null.secret()) };
                self.bytes -= SECRET_WRAPPER;
                value.secret()
            }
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

fn is_unknown(text: &[u8]) -> bool {
    text == UNKNOWN.as_bytes() || TYPED_UNKNOWNS.iter().any(|unknown| text == unknown.as_bytes())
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
    let fields = properties.iter().map(|(key, item)| field(key, item, accepts));
    Struct { fields: fields.collect(), is_cut: false }
}

pub fn encode_value(value: &Value, accepts: Accepts) -> rpc::Value {
    rpc::Value { kind: Some(kind(value, accepts)) }
}

fn field(key: &str, value: &Value, accepts: Accepts) -> Bytes {
    Field { key: key.to_owned().into(), value: child(value, accepts) }.encode_to_vec().into()
}

fn child(value: &Value, accepts: Accepts) -> Bytes {
    encode_value(value, accepts).encode_to_vec().into()
}

fn kind(value: &Value, accepts: Accepts) -> Kind {
    match value {
        Value::Null => Kind::Null(0),
        Value::Bool(flag) => Kind::Bool(*flag),
        Value::Number(number) => Kind::Number(number.to_f64()),
        Value::String(text) => Kind::String(text.clone().into()),
        Value::Unknown => Kind::String(UNKNOWN.into()),
        Value::List(items) => Kind::List(rpc::join(items.iter().map(|it| child(it, accepts)))),
        Value::Map(map) => {
            let fields = map.iter().map(|(key, item)| field(key, item, accepts));
            non_finite(map).map_or_else(|| Kind::Struct(rpc::join(fields)), Kind::Number)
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
    let fields = fields.iter().map(|(key, item)| field(key, item, accepts));
    let signature = field(SIGNATURE, &signature.into(), accepts);
    Kind::Struct(rpc::join([signature].into_iter().chain(fields)))
}

#[cfg(test)]
mod tests;
