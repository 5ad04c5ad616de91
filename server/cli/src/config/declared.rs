//! The `config` of a project file: defaults and types for every stack.

use resmon_model::Segment;
use resmon_yaml::{Data, Field, Node, Result};

use super::{Key, full_key};

const KEYS: [&str; 6] = ["type", "items", "default", "value", "secret", "description"];

#[derive(Debug)]
pub struct Declaration {
    /// With its namespace.
    pub written: String,
    /// The same, up to where a path begins.
    pub key: String,
    /// The place inside that key's value, if it is not the whole.
    pub path: Vec<Segment>,
    pub default: Option<Node>,
    pub secret: bool,
    pub kind: Option<Type>,
}

#[derive(Debug)]
pub enum Type {
    String,
    Integer,
    Number,
    Boolean,
    Array(Option<Box<Type>>),
    Object,
}

impl Declaration {
    pub fn read_all(config: Field, project: &str) -> Result<Vec<Self>> {
        config.entries()?.into_iter().map(|field| Self::read(field, project)).collect()
    }

    /// Pulumi takes a key such as `db.size` for a path.
    pub fn read_paths(config: Field, project: &str) -> Result<Vec<Self>> {
        let read = |field: Field| {
            let whole = Self::read(field, project)?;
            Ok(match Key::path(&whole.key, project) {
                Ok(Key { name, path, .. }) => Self { key: name, path, ..whole },
                Err(_) => whole,
            })
        };
        config.entries()?.into_iter().map(read).collect()
    }

    fn read(field: Field, project: &str) -> Result<Self> {
        let key = full_key(field.name, project).map_err(|failure| field.error(failure.message))?;
        if !matches!(field.node.data, Data::Map(_)) {
            let default = Some(field.node.clone()).filter(|node| !node.is_null());
            return Ok(Self {
                written: key.clone(),
                key,
                path: Vec::new(),
                default,
                secret: false,
                kind: None,
            });
        }
        field.allow(&KEYS).map_err(|error| error.hint("a map as a value goes under `value`"))?;
        let default = match (field.get("default")?, field.get("value")?) {
            (Some(_), Some(value)) => {
                return Err(value.error("give `default` or `value`, not both"));
            }
            (default, value) => default.or(value),
        };
        let kind = Type::read(field)?;
        if let (Some(kind), Some(default)) = (&kind, default)
            && !kind.admits(default.node)
        {
            return Err(default.must_be(kind.description()));
        }
        let secret = field.read("secret", Field::flag)?.unwrap_or_default();
        Ok(Self {
            written: key.clone(),
            key,
            path: Vec::new(),
            default: default.map(|default| default.node.clone()),
            secret,
            kind,
        })
    }
}

impl Type {
    fn read(holder: Field) -> Result<Option<Self>> {
        let Some(field) = holder.get("type")? else { return Ok(None) };
        Ok(Some(match field.text()? {
            "string" => Self::String,
            "integer" => Self::Integer,
            "number" => Self::Number,
            "boolean" => Self::Boolean,
            "array" => Self::Array(holder.read("items", Self::read)?.flatten().map(Box::new)),
            "object" => Self::Object,
            _ => return Err(field.must_be("string, integer, number, boolean, array or object")),
        }))
    }

    /// A scalar is judged by its text, since a program gets nothing else: `"5"` is an integer.
    pub fn admits(&self, node: &Node) -> bool {
        let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap_or_default();
        match (self, &node.data) {
            (Self::String, Data::Scalar(..)) | (Self::Object, Data::Map(_)) => true,
            (Self::Integer, Data::Scalar(_, text)) => text.parse::<i64>().is_ok(),
            (Self::Number, Data::Scalar(_, text)) => text.parse().is_ok_and(f64::is_finite),
            (Self::Boolean, Data::Scalar(_, text)) => text.to_lowercase().parse::<bool>().is_ok(),
            (Self::Array(_), Data::Scalar(_, text)) => json(text).is_array(),
            (Self::Object, Data::Scalar(_, text)) => json(text).is_object(),
            (Self::Array(kind), Data::List(items)) => {
                kind.as_ref().is_none_or(|kind| items.iter().all(|item| kind.admits(item)))
            }
            _ => false,
        }
    }

    pub fn description(&self) -> &'static str {
        match self {
            Self::String => "a string",
            Self::Integer => "an integer",
            Self::Number => "a number",
            Self::Boolean => "true or false",
            Self::Array(None) => "a list",
            Self::Array(Some(_)) => "a list of the declared type of items",
            Self::Object => "a map",
        }
    }
}
