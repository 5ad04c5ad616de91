//! Terraform's notation for a type: `"string"`, `["map","string"]`, `["object",{"a":"bool"}]`.

use std::fmt;

use resmon_provider::shortened;
use serde::de::{Error, IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::schema::{Attribute, Type};

impl Type {
    pub fn parse(text: &[u8]) -> Result<Self, String> {
        /// Each level of a value takes two of its type, so serde's own limit is too low.
        const DEEPEST: usize = 2 * 256 + 2;
        if crate::measure::json_depth(text) > DEEPEST {
            return Err("its type is nested deeper than any --max-depth".into());
        }
        let mut reader = serde_json::Deserializer::from_slice(text);
        reader.disable_recursion_limit();
        let shape = Self::deserialize(&mut reader).ok().filter(|_| reader.end().is_ok());
        shape
            .ok_or_else(|| format!("{:?} is not a type", shortened(&String::from_utf8_lossy(text))))
    }

    /// The inverse of [`Type::parse`].
    pub fn notation(&self) -> String {
        serde_json::to_string(self).expect("a type is plain data with text keys")
    }
}

impl Serialize for Type {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::String => "string".serialize(serializer),
            Self::Number => "number".serialize(serializer),
            Self::Bool => "bool".serialize(serializer),
            Self::Dynamic => "dynamic".serialize(serializer),
            Self::List(element) => ("list", element).serialize(serializer),
            Self::Set(element) => ("set", element).serialize(serializer),
            Self::Map(element) => ("map", element).serialize(serializer),
            Self::Tuple(elements) => ("tuple", elements).serialize(serializer),
            Self::Object(attributes) => ("object", attributes).serialize(serializer),
        }
    }
}

impl Serialize for Attribute {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.shape.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Type {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Notation)
    }
}

impl<'de> Deserialize<'de> for Attribute {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Type::deserialize(deserializer).map(Self::plain)
    }
}

struct Notation;

impl<'de> Visitor<'de> for Notation {
    type Value = Type;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a type")
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<Type, E> {
        match name {
            "string" => Ok(Type::String),
            "number" => Ok(Type::Number),
            "bool" => Ok(Type::Bool),
            "dynamic" => Ok(Type::Dynamic),
            _ => Err(E::custom("no such type")),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<Type, A::Error> {
        let shape = match parts.next_element::<String>()?.as_deref() {
            Some("list") => parts.next_element()?.map(Type::List),
            Some("set") => parts.next_element()?.map(Type::Set),
            Some("map") => parts.next_element()?.map(Type::Map),
            Some("tuple") => parts.next_element()?.map(Type::Tuple),
            Some("object") => parts.next_element()?.map(Type::Object),
            _ => None,
        };
        // An object may go on to list its optional attributes.
        while parts.next_element::<IgnoredAny>()?.is_some() {}
        shape.ok_or_else(|| Error::custom("no such type"))
    }
}
