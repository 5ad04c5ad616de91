//! Values, and the names and paths that go with them.
//!
//! A value is a flat list of nodes. Nested messages would meet prost's limit on depth, and have
//! their lengths counted again at every level.

use std::vec::IntoIter;

use resmon_model::{Number, Properties, PropertyPath, ResourceRef, Segment, Urn, Value};

use super::Stored;
use super::stored::node::Kind;
use super::stored::{self, Node, Nothing, segment};

impl Stored for Value {
    type Message = Vec<Node>;

    fn to_message(&self) -> Vec<Node> {
        let mut nodes = Vec::new();
        if *self != Self::Null {
            write("", self, &mut nodes);
        }
        nodes
    }

    fn from_message(nodes: Vec<Node>) -> Option<Self> {
        if nodes.is_empty() {
            return Some(Self::Null);
        }
        let mut nodes = nodes.into_iter();
        let (_, value) = read_next(&mut nodes)?;
        nodes.next().is_none().then_some(value)
    }
}

impl Stored for Properties {
    type Message = Vec<Node>;

    fn to_message(&self) -> Vec<Node> {
        write_properties(self, &Self::new())
    }

    fn from_message(nodes: Vec<Node>) -> Option<Self> {
        read_properties(nodes, &Self::new())
    }
}

/// A property that `inputs` has too takes one node, which says so.
pub fn write_properties(properties: &Properties, inputs: &Properties) -> Vec<Node> {
    let mut nodes = Vec::with_capacity(properties.len());
    for (key, value) in properties {
        if inputs.get(key) == Some(value) {
            nodes.push(Node { key: key.clone(), kind: Some(Kind::AsInput(Nothing {})) });
        } else {
            write(key, value, &mut nodes);
        }
    }
    nodes
}

pub fn read_properties(nodes: Vec<Node>, inputs: &Properties) -> Option<Properties> {
    let (mut nodes, mut properties) = (nodes.into_iter(), Vec::new());
    while let Some(Node { key, kind }) = nodes.next() {
        let value = match kind? {
            Kind::AsInput(_) => inputs.get(&key)?.clone(),
            kind => read(kind, &mut nodes)?,
        };
        properties.push((key, value));
    }
    Some(Properties::from_iter(properties))
}

fn write(key: &str, value: &Value, nodes: &mut Vec<Node>) {
    nodes.push(Node { key: key.into(), kind: Some(kind_of(value)) });
    match value {
        Value::List(items) => {
            for item in items {
                write("", item, nodes);
            }
        }
        Value::Map(map) => {
            for (key, member) in map.iter() {
                write(key, member, nodes);
            }
        }
        Value::Secret(inner) => write("", inner, nodes),
        Value::Resource(reference) => write("", &reference.id, nodes),
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) | Value::Unknown => {}
    }
}

fn kind_of(value: &Value) -> Kind {
    match value {
        Value::Null => Kind::Null(Nothing {}),
        Value::Bool(flag) => Kind::Flag(*flag),
        Value::Number(number) => match (number.as_i64(), number.as_exact_float()) {
            (Some(integer), _) => Kind::Integer(integer),
            (None, Some(float)) => Kind::Float(float),
            (None, None) => Kind::Decimal(number.to_string()),
        },
        Value::String(text) => Kind::Text(text.clone()),
        Value::List(items) => Kind::List(items.len() as u64),
        Value::Map(map) => Kind::Map(map.len() as u64),
        Value::Secret(_) => Kind::Secret(Nothing {}),
        Value::Unknown => Kind::Unknown(Nothing {}),
        Value::Resource(reference) => {
            let ResourceRef { urn, id: _, package_version } = &**reference;
            let (urn, package_version) = (urn.to_message(), package_version.clone());
            Kind::Resource(stored::Reference { urn, package_version })
        }
    }
}

fn read_next(nodes: &mut IntoIter<Node>) -> Option<(String, Value)> {
    let Node { key, kind } = nodes.next()?;
    Some((key, read(kind?, nodes)?))
}

/// The value that starts with a node of this kind, and goes on in `rest`.
fn read(kind: Kind, rest: &mut IntoIter<Node>) -> Option<Value> {
    Some(match kind {
        Kind::Null(_) => Value::Null,
        Kind::Flag(flag) => Value::Bool(flag),
        Kind::Integer(integer) => Value::from(integer),
        Kind::Float(float) => Value::Number(Number::from_f64(float)?),
        Kind::Decimal(text) => Value::Number(Number::parse(&text)?),
        Kind::Text(text) => Value::String(text),
        Kind::List(count) => Value::List(read_many(count, rest, |(_, item)| item)?),
        Kind::Map(count) => Value::Map(Properties::from_iter(read_many(count, rest, |it| it)?)),
        Kind::Secret(_) => Value::Secret(Box::new(read_next(rest)?.1)),
        Kind::Unknown(_) => Value::Unknown,
        Kind::Resource(stored::Reference { urn, package_version }) => {
            let (urn, id) = (Urn::from_message(urn)?, read_next(rest)?.1);
            Value::Resource(Box::new(ResourceRef { urn, id, package_version }))
        }
        Kind::AsInput(_) => return None,
    })
}

fn read_many<T>(
    count: u64,
    rest: &mut IntoIter<Node>,
    keep: fn((String, Value)) -> T,
) -> Option<Vec<T>> {
    // Every item takes a node, which bounds what a wrong count can allocate.
    let mut items = Vec::with_capacity(rest.len().min(count.try_into().ok()?));
    for _ in 0..count {
        items.push(keep(read_next(rest)?));
    }
    Some(items)
}

impl Stored for Urn {
    type Message = String;

    fn to_message(&self) -> String {
        self.as_str().into()
    }

    fn from_message(text: String) -> Option<Self> {
        Self::parse(&text).ok()
    }
}

impl Stored for PropertyPath {
    type Message = stored::Path;

    fn to_message(&self) -> stored::Path {
        stored::Path { segments: self.0.to_message() }
    }

    fn from_message(path: stored::Path) -> Option<Self> {
        Stored::from_message(path.segments).map(Self)
    }
}

impl Stored for Segment {
    type Message = stored::Segment;

    fn to_message(&self) -> stored::Segment {
        let kind = match self {
            Self::Key(key) => segment::Kind::Key(key.clone()),
            Self::Index(index) => segment::Kind::Index(*index as u64),
            Self::Any => segment::Kind::Any(Nothing {}),
        };
        stored::Segment { kind: Some(kind) }
    }

    fn from_message(segment: stored::Segment) -> Option<Self> {
        Some(match segment.kind? {
            segment::Kind::Key(key) => Self::Key(key),
            segment::Kind::Index(index) => Self::Index(index.try_into().ok()?),
            segment::Kind::Any(_) => Self::Any,
        })
    }
}
