use std::collections::BTreeSet;
use std::fmt;

use crate::{MASK, Map, Number, PropertyPath, Segment, Urn};

pub type Properties = Map<Value>;

/// Stands in config, which is text, for a secret that the caller may not have. Pulumi's SDKs take
/// it for an unknown.
pub const WITHHELD: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

/// A resource's input or output. Unknown, null and absent are three different things.
///
/// Pulumi's assets and archives are maps that keep their signature key: only the edges care.
#[derive(Clone, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    String(String),
    List(Vec<Value>),
    Map(Properties),
    /// Build it with [`Value::secret`], which never wraps twice.
    Secret(Box<Value>),
    /// Not known until something has been created or updated. Only dry passes hold one.
    Unknown,
    Resource(Box<ResourceRef>),
}

/// A value that stands for another resource. Property paths go through it to its outputs.
#[derive(Clone, Debug, PartialEq)]
pub struct ResourceRef {
    pub urn: Urn,
    /// A string, unknown, or null for a component.
    pub id: Value,
    pub package_version: String,
}

impl Value {
    pub fn secret(self) -> Self {
        match self {
            Self::Secret(_) => self,
            plain => Self::Secret(Box::new(plain)),
        }
    }

    pub fn secret_if(self, secret: bool) -> Self {
        if secret { self.secret() } else { self }
    }

    /// The value under any secret mark at the top.
    pub fn revealed(&self) -> &Self {
        match self {
            Self::Secret(inner) => inner.revealed(),
            plain => plain,
        }
    }

    /// A copy with no secret mark at any depth.
    pub fn without_secrets(&self) -> Self {
        match self.revealed() {
            Self::List(items) => Self::List(items.iter().map(Self::without_secrets).collect()),
            Self::Map(map) => Self::Map(
                map.iter().map(|(key, item)| (key.clone(), item.without_secrets())).collect(),
            ),
            plain => plain.clone(),
        }
    }

    /// A copy in which each part that passes `test` is an unknown secret.
    pub fn withholding(&self, test: &mut impl FnMut(&Self) -> bool) -> Self {
        if test(self) {
            return Self::Unknown.secret();
        }
        match self {
            Self::List(items) => Self::List(items.iter().map(|it| it.withholding(test)).collect()),
            Self::Map(map) => Self::Map(map.withholding(test)),
            Self::Secret(inner) => inner.withholding(test).secret(),
            Self::Resource(reference) if reference.id.any(test) => {
                Self::Resource(Box::new(ResourceRef { id: Self::Unknown, ..*reference.clone() }))
            }
            plain => plain.clone(),
        }
    }

    pub fn is_secret(&self) -> bool {
        matches!(self, Self::Secret(_))
    }

    /// Whether it is text that was built from a secret which the caller does not have.
    pub fn is_withheld(&self) -> bool {
        self.as_str().is_some_and(|text| text.contains(WITHHELD))
    }

    pub fn as_str(&self) -> Option<&str> {
        match self.revealed() {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.revealed(), Self::Null)
    }

    /// Whether it is null, or an empty string, list or map.
    pub fn is_blank(&self) -> bool {
        match self.revealed() {
            Self::Null => true,
            Self::String(text) => text.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Map(map) => map.is_empty(),
            _ => false,
        }
    }

    /// Whether this value, or any inside it, passes `test`.
    pub fn any(&self, test: &mut impl FnMut(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::List(items) => items.iter().any(|item| item.any(test)),
                Self::Map(map) => map.values().any(|item| item.any(test)),
                Self::Secret(inner) => inner.any(test),
                Self::Resource(reference) => reference.id.any(test),
                _ => false,
            }
    }

    pub fn has_unknown(&self) -> bool {
        self.any(&mut |value| matches!(value, Self::Unknown))
    }

    pub fn has_secret(&self) -> bool {
        self.any(&mut |value| matches!(value, Self::Secret(_)))
    }

    /// Equality that disregards secret marks. An unknown is the same as nothing, itself included.
    pub fn same_as(&self, other: &Self) -> bool {
        match (self.revealed(), other.revealed()) {
            (Self::List(ours), Self::List(theirs)) => {
                ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| a.same_as(b))
            }
            (Self::Map(ours), Self::Map(theirs)) => {
                ours.len() == theirs.len()
                    && ours.iter().zip(theirs).all(|(a, b)| a.0 == b.0 && a.1.same_as(b.1))
            }
            (Self::Resource(ours), Self::Resource(theirs)) => {
                ours.urn == theirs.urn && ours.id.same_as(&theirs.id)
            }
            (Self::Unknown, _) => false,
            (ours, theirs) => ours == theirs,
        }
    }

    /// As [`Self::same_as`], but null, empty and absent are all one: providers mix them up.
    pub fn equivalent(&self, other: &Self) -> bool {
        match (self.revealed(), other.revealed()) {
            (Self::List(ours), Self::List(theirs)) if ours.len() == theirs.len() => {
                ours.iter().zip(theirs).all(|(a, b)| a.equivalent(b))
            }
            (Self::Map(ours), Self::Map(theirs)) => {
                let has_all_of = |one: &Properties, other: &Properties| {
                    other.iter().all(|(key, item)| item.is_blank() || one.contains_key(key))
                };
                let agrees = |(key, item): (&String, &Self)| {
                    item.equivalent(theirs.get(key).unwrap_or(&Self::Null))
                };
                has_all_of(ours, theirs) && ours.iter().all(agrees)
            }
            (ours, theirs) => ours.is_blank() && theirs.is_blank() || ours.same_as(theirs),
        }
    }

    /// What to call this sort of value in a message.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::String(_) => "a string",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
            Self::Secret(inner) => inner.type_name(),
            Self::Unknown => "unknown",
            Self::Resource(_) => "a resource",
        }
    }

    /// Compact JSON with sorted keys and secrets in the clear; `None` if any part is unknown.
    pub fn to_json(&self) -> Option<String> {
        let mut json = String::new();
        self.write_json(&mut json).map(|()| json)
    }

    fn write_json(&self, json: &mut String) -> Option<()> {
        let quote = |text: &str| serde_json::to_string(text).ok();
        match self {
            Self::Null => json.push_str("null"),
            Self::Bool(flag) => json.push_str(&flag.to_string()),
            Self::Number(number) => json.push_str(&number.to_string()),
            Self::String(text) => json.push_str(&quote(text)?),
            Self::List(items) => {
                json.push('[');
                for (index, item) in items.iter().enumerate() {
                    json.push_str(if index == 0 { "" } else { "," });
                    item.write_json(json)?;
                }
                json.push(']');
            }
            Self::Map(map) => {
                json.push('{');
                for (index, (key, item)) in map.iter().enumerate() {
                    json.extend([if index == 0 { "" } else { "," }, &quote(key)?, ":"]);
                    item.write_json(json)?;
                }
                json.push('}');
            }
            Self::Secret(inner) => inner.write_json(json)?,
            Self::Unknown => return None,
            Self::Resource(reference) if reference.id.is_null() => {
                json.push_str(&quote(reference.urn.as_str())?)
            }
            Self::Resource(reference) => reference.id.write_json(json)?,
        }
        Some(())
    }
}

impl Properties {
    /// As [`Value::withholding`].
    pub fn withholding(&self, test: &mut impl FnMut(&Value) -> bool) -> Self {
        self.iter().map(|(key, value)| (key.clone(), value.withholding(test))).collect()
    }

    /// Saves memory: each map that `other` has an equal of becomes a clone of that one.
    pub fn share_with(&mut self, other: &Self) {
        if self == other {
            return self.clone_from(other);
        }
        for (key, value) in self.iter_mut() {
            if let (Value::Map(ours), Some(Value::Map(theirs))) = (value, other.get(key)) {
                ours.share_with(theirs);
            }
        }
    }
}

/// The deepest paths at which `old` and `new` differ. A secret is compared whole, so that no path
/// gives away its keys.
pub fn changed_paths(old: &Properties, new: &Properties) -> Vec<PropertyPath> {
    let mut found = Vec::new();
    compare_maps(old, new, &PropertyPath::default(), &mut found);
    found
}

fn compare_maps(
    old: &Properties,
    new: &Properties,
    at: &PropertyPath,
    found: &mut Vec<PropertyPath>,
) {
    for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        compare(old.get(key), new.get(key), || at.join(Segment::Key(key.clone())), found);
    }
}

fn compare(
    old: Option<&Value>,
    new: Option<&Value>,
    at: impl FnOnce() -> PropertyPath,
    found: &mut Vec<PropertyPath>,
) {
    match (old, new) {
        (Some(old), Some(new)) if old.same_as(new) => {}
        (Some(Value::Map(old)), Some(Value::Map(new))) => compare_maps(old, new, &at(), found),
        (Some(Value::List(old)), Some(Value::List(new))) => compare_lists(old, new, &at(), found),
        _ => found.push(at()),
    }
}

fn compare_lists(old: &[Value], new: &[Value], at: &PropertyPath, found: &mut Vec<PropertyPath>) {
    for index in 0..old.len().max(new.len()) {
        compare(old.get(index), new.get(index), || at.join(Segment::Index(index)), found);
    }
}

/// Masks secrets, so that logging a value cannot leak one.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(flag) => flag.fmt(f),
            Self::Number(number) => write!(f, "{number}"),
            Self::String(text) => text.fmt(f),
            Self::List(items) => items.fmt(f),
            Self::Map(map) => map.fmt(f),
            Self::Secret(_) => f.write_str(MASK),
            Self::Unknown => f.write_str("[unknown]"),
            Self::Resource(reference) => reference.fmt(f),
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text)
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<i64> for Value {
    fn from(integer: i64) -> Self {
        Self::Number(integer.into())
    }
}

impl From<serde_json::Value> for Value {
    fn from(json: serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(flag),
            Json::Number(number) => {
                Number::parse(&number.to_string()).map_or(Self::Null, Self::Number)
            }
            Json::String(text) => Self::String(text),
            Json::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Json::Object(map) => {
                Self::Map(map.into_iter().map(|(key, item)| (key, item.into())).collect())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn properties(json: serde_json::Value) -> Properties {
        let Value::Map(map) = json.into() else { panic!("not a map") };
        map
    }

    #[test]
    fn changes_are_found_at_their_deepest_path() {
        let old =
            properties(json!({"same": 1, "tags": {"a": 1, "b": 2}, "ports": [1], "gone": null}));
        let new = properties(json!({"same": 1, "tags": {"a": 1, "b": 3}, "ports": [1, 2]}));
        let paths: Vec<_> = changed_paths(&old, &new).iter().map(ToString::to_string).collect();
        assert_eq!(paths, ["gone", "ports[1]", "tags.b"]);
    }

    #[test]
    fn sharing_changes_no_value_and_keeps_one_copy_of_what_is_equal() {
        let inputs = properties(json!({"tags": {"a": 1}, "rule": {"port": 80}}));
        let written = json!({"tags": {"a": 1}, "rule": {"port": 443}, "id": "x"});
        let mut outputs = properties(written.clone());
        outputs.share_with(&inputs);
        assert_eq!(outputs, properties(written));
        let tag = |of: &Properties| match &of["tags"] {
            Value::Map(tags) => std::ptr::from_ref(&tags["a"]),
            other => panic!("{other:?} is not a map"),
        };
        assert_eq!(tag(&outputs), tag(&inputs));
    }

    #[test]
    fn a_secret_shows_neither_its_keys_nor_its_text() {
        let secret = |json: serde_json::Value| {
            Properties::from([("login".into(), Value::from(json).secret())])
        };
        let (old, new) = (secret(json!({"root": "a"})), secret(json!({"root": "b"})));
        assert_eq!(changed_paths(&old, &new), [PropertyPath::key("login")]);
        assert_eq!(format!("{new:?}"), r#"{"login": [secret]}"#);
    }

    #[test]
    fn a_secret_mark_is_no_change_but_an_unknown_is() {
        assert!(Value::from("a").secret().same_as(&"a".into()));
        assert!(!Value::Unknown.same_as(&Value::Unknown));
    }

    #[test]
    fn json_is_canonical_and_waits_for_unknowns() {
        let value = Value::from(json!({"b": [1.5, "\""], "a": null}));
        assert_eq!(value.to_json().unwrap(), r#"{"a":null,"b":[1.5,"\""]}"#);
        assert_eq!(Value::List(vec![Value::Unknown]).to_json(), None);
    }
}
