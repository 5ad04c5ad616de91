//! Terraform's MessagePack encoding. Only a schema can tell what the bytes mean.

use std::collections::BTreeMap;

use resmon_model::{Number, Value};
use resmon_proto_terraform::Encoded;
use rmpv::Value as Pack;
use serde_json::Value as Json;

use crate::data::Data;
use crate::schema::{Attributes, Type};

pub(crate) fn encode(data: &Data) -> Encoded {
    let mut msgpack = Vec::new();
    rmpv::encode::write_value(&mut msgpack, &pack(data)).expect("writing to memory cannot fail");
    Encoded { msgpack, json: Vec::new() }
}

fn pack(data: &Data) -> Pack {
    match data {
        Data::Null => Pack::Nil,
        Data::Unknown => Pack::Ext(0, vec![0]),
        Data::Bool(flag) => Pack::Boolean(*flag),
        // Providers compute in long decimals, where the float nearest to 0.1 is another number.
        Data::Number(number) => {
            number.as_i64().map_or_else(|| number.to_string().into(), Pack::from)
        }
        Data::String(text) => text.as_str().into(),
        Data::List(items) | Data::Set(items) => items.iter().map(pack).collect(),
        Data::Map(fields) => {
            Pack::Map(fields.iter().map(|(key, it)| (key.as_str().into(), pack(it))).collect())
        }
        Data::Typed(shape, inner) => {
            Pack::Array(vec![Pack::Binary(shape.notation().into_bytes()), pack(inner)])
        }
    }
}

/// Reads a provider's value. One that is missing is null. Errors never quote a value.
pub(crate) fn decode(encoded: Option<&Encoded>, shape: &Type) -> Result<Data, String> {
    unpack(parse(encoded)?, shape)
}

/// Rewrites a value as JSON without its schema, which is lossless if it has no dynamic slot.
pub(crate) fn transcode(encoded: &Encoded) -> Result<Vec<u8>, String> {
    Ok(to_json(&parse(Some(encoded))?).to_string().into_bytes())
}

fn to_json(packed: &Pack) -> Json {
    let field = |(key, it): &(Pack, Pack)| Some((key.as_str()?.to_owned(), to_json(it)));
    match packed {
        Pack::Boolean(flag) => (*flag).into(),
        Pack::Integer(whole) => whole.as_i64().map_or(whole.to_string().into(), Json::from),
        Pack::F32(_) | Pack::F64(_) => packed.as_f64().into(),
        Pack::Array(items) => items.iter().map(to_json).collect(),
        Pack::Map(fields) => fields.iter().filter_map(field).collect(),
        other => other.as_str().into(),
    }
}

fn parse(encoded: Option<&Encoded>) -> Result<Pack, String> {
    match encoded {
        Some(Encoded { msgpack, .. }) if !msgpack.is_empty() => {
            rmpv::decode::read_value(&mut &msgpack[..]).map_err(|error| error.to_string())
        }
        Some(Encoded { json, .. }) if !json.is_empty() => {
            let value = str::from_utf8(json).ok().and_then(crate::json::parse);
            value.map(from_json).ok_or("its JSON is malformed".into())
        }
        _ => Ok(Pack::Nil),
    }
}

fn from_json(json: Value) -> Pack {
    match json {
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => number.to_string().into(),
        Value::String(text) => text.into(),
        Value::List(items) => items.into_iter().map(from_json).collect(),
        Value::Map(fields) => {
            Pack::Map(fields.into_iter().map(|(key, it)| (key.into(), from_json(it))).collect())
        }
        _ => Pack::Nil,
    }
}

fn unpack(packed: Pack, shape: &Type) -> Result<Data, String> {
    let each = |items: Vec<Pack>, element| -> Result<_, String> {
        items.into_iter().map(|item| unpack(item, element)).collect()
    };
    Ok(match (packed, shape) {
        (Pack::Nil, _) => Data::Null,
        // Other extensions add hints to an unknown, such as its length.
        (Pack::Ext(..), _) => Data::Unknown,
        (Pack::Boolean(flag), Type::Bool) => Data::Bool(flag),
        (Pack::String(text), Type::String) => {
            Data::String(String::from_utf8_lossy(text.as_bytes()).into_owned())
        }
        (packed, Type::Number) => Data::Number(number(&packed).ok_or("a number is malformed")?),
        (packed, Type::Dynamic) => typed(packed)?,
        (Pack::Array(items), Type::List(element)) => Data::List(each(items, element)?),
        (Pack::Array(items), Type::Set(element)) => Data::Set(each(items, element)?),
        (Pack::Array(items), Type::Tuple(elements)) if items.len() == elements.len() => {
            let items = items.into_iter().zip(elements).map(|(item, shape)| unpack(item, shape));
            Data::List(items.collect::<Result<_, _>>()?)
        }
        (Pack::Map(pairs), Type::Map(element)) => {
            let fields = keyed(pairs)?.into_iter().map(|(key, it)| Ok((key, unpack(it, element)?)));
            Data::Map(fields.collect::<Result<_, String>>()?)
        }
        (Pack::Map(pairs), Type::Object(attributes)) => object(keyed(pairs)?, attributes)?,
        _ => return Err("a value does not fit its type".into()),
    })
}

fn object(mut fields: BTreeMap<String, Pack>, attributes: &Attributes) -> Result<Data, String> {
    let mut problem = None;
    let object = Data::object(attributes, |name, attribute| {
        unpack(fields.remove(name).unwrap_or(Pack::Nil), &attribute.shape).unwrap_or_else(|error| {
            problem = Some(format!("{name}: {error}"));
            Data::Null
        })
    });
    problem.map_or(Ok(object), Err)
}

fn keyed(pairs: Vec<(Pack, Pack)>) -> Result<BTreeMap<String, Pack>, String> {
    let pair = |(key, item): (Pack, Pack)| Some((key.as_str()?.to_owned(), item));
    pairs.into_iter().map(pair).collect::<Option<_>>().ok_or("a key is not text".into())
}

/// A dynamic slot is `[TYPE, VALUE]`, or `{"type": TYPE, "value": VALUE}` if it came as JSON.
fn typed(packed: Pack) -> Result<Data, String> {
    const MALFORMED: &str = "a dynamic value is malformed";
    let (notation, inner) = match packed {
        Pack::Array(pair) => {
            let [notation, inner] = <[Pack; 2]>::try_from(pair).map_err(|_| MALFORMED)?;
            (notation.as_slice().ok_or(MALFORMED)?.to_vec(), inner)
        }
        Pack::Map(pairs) => {
            let mut fields = keyed(pairs)?;
            let notation = to_json(fields.get("type").ok_or(MALFORMED)?).to_string();
            (notation.into_bytes(), fields.remove("value").ok_or(MALFORMED)?)
        }
        _ => return Err(MALFORMED.into()),
    };
    match Type::parse(&notation)? {
        Type::Dynamic => unpack(inner, &Type::Dynamic),
        shape => {
            let inner = unpack(inner, &shape)?;
            Ok(Data::Typed(shape.into(), inner.into()))
        }
    }
}

fn number(packed: &Pack) -> Option<Number> {
    match packed {
        Pack::Integer(whole) => Number::parse(&whole.to_string()),
        Pack::String(text) => Number::parse(text.as_str()?),
        // State cannot hold an infinity, and refusing one would lose the object that it is in.
        float => Number::from_f64(float.as_f64()?.clamp(f64::MIN, f64::MAX)),
    }
}
