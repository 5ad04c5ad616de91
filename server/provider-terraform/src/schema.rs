//! The shapes of a provider's values.
//!
//! Terraform describes a value in three ways: by type, by nested attributes and by blocks. Here all
//! three are a [`Type`], so that one walk serves them all, and [`Form`] keeps the difference.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use prost::Message;
use resmon_model::Segment;
use resmon_proto_terraform::{self as wire, Nesting, v5, v6};

use crate::data::Data;
use crate::plugin::Protocol;

/// A resource type, a data source or a provider's settings.
#[derive(Debug)]
pub struct Schema {
    pub version: i64,
    /// Always an object.
    pub shape: Type,
    pub description: String,
    pub(crate) identity: Option<IdentitySchema>,
    /// Whether the type is on the older SDK, once a plan has told.
    pub(crate) legacy: OnceLock<bool>,
}

#[derive(Debug)]
pub(crate) struct IdentitySchema {
    pub version: i64,
    pub shape: Type,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Type {
    String,
    Number,
    Bool,
    /// Anything: each value brings its own type.
    #[default]
    Dynamic,
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    Tuple(Vec<Type>),
    Object(Attributes),
}

pub(crate) type Attributes = BTreeMap<String, Attribute>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attribute {
    pub shape: Type,
    pub form: Form,
    pub required: bool,
    /// The provider fills it in if the program does not.
    pub computed: bool,
    /// Only the provider fills it in.
    pub read_only: bool,
    pub sensitive: bool,
    /// It is sent to the provider, and kept in no plan or state.
    pub write_only: bool,
    pub deprecated: bool,
    pub description: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Form {
    /// One value, whose parts have no rules of their own.
    #[default]
    Plain,
    /// Objects whose attributes have rules of their own.
    Nested,
    /// Like `Nested`, but a collection of them is empty rather than null.
    Block { fewest: usize, most: Option<usize> },
    /// One block, which is an object of nulls rather than null.
    Group,
}

impl Attribute {
    pub fn plain(shape: Type) -> Self {
        Self { shape, ..Self::default() }
    }

    /// What stands for this attribute when it is left out.
    pub(crate) fn absent(&self) -> Data {
        match (self.form, &self.shape) {
            (Form::Block { .. }, Type::List(_)) => Data::List(Vec::new()),
            (Form::Block { .. }, Type::Set(_)) => Data::Set(Vec::new()),
            (Form::Block { .. }, Type::Map(_)) => Data::Map(BTreeMap::new()),
            (Form::Group, Type::Object(attributes)) => Data::object(attributes, |_, _| Data::Null),
            _ => Data::Null,
        }
    }

    /// Whether a program may set it. Most providers call `id` optional, and then refuse it.
    pub fn is_input(&self, name: &str, top_level: bool) -> bool {
        !(self.read_only || (top_level && name == "id" && self.computed))
    }
}

impl Type {
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        match self {
            Self::Object(attributes) => attributes.get(name),
            _ => None,
        }
    }

    /// The attribute that `path` ends at.
    pub fn attribute_at(&self, path: &[Segment]) -> Option<&Attribute> {
        match (path, self.element()) {
            ([_, rest @ ..], Some(element)) => element.attribute_at(rest),
            ([Segment::Key(name)], None) => self.attribute(name),
            ([Segment::Key(name), rest @ ..], None) => {
                self.attribute(name)?.shape.attribute_at(rest)
            }
            _ => None,
        }
    }

    /// The type of a list's, set's or map's elements.
    pub fn element(&self) -> Option<&Self> {
        match self {
            Self::List(element) | Self::Set(element) | Self::Map(element) => Some(element),
            _ => None,
        }
    }

    /// The attributes of an object, or of the objects in a collection.
    pub fn attributes(&self) -> Option<&Attributes> {
        match self {
            Self::Object(attributes) => Some(attributes),
            other => other.element()?.attributes(),
        }
    }

    /// Whether an attribute at any depth passes `test`.
    pub fn any_attribute(&self, test: fn(&Attribute) -> bool) -> bool {
        let mut attributes = self.attributes().into_iter().flat_map(BTreeMap::values);
        attributes.any(|attribute| test(attribute) || attribute.shape.any_attribute(test))
    }
}

impl Schema {
    pub(crate) fn decode(
        encoded: &[u8],
        protocol: Protocol,
        identity: Option<&wire::IdentitySchema>,
    ) -> Result<Self, String> {
        let schema = wire::Schema::decode(encoded).map_err(|error| error.to_string())?;
        let mut root = schema.block.unwrap_or_default();
        Ok(Self {
            version: schema.version,
            description: std::mem::take(&mut root.description),
            shape: block(root, protocol)?,
            identity: identity.map(identity_schema).transpose()?,
            legacy: OnceLock::new(),
        })
    }
}

fn identity_schema(schema: &wire::IdentitySchema) -> Result<IdentitySchema, String> {
    let mut attributes = Attributes::new();
    for part in &schema.attributes {
        attributes.insert(part.name.clone(), Attribute::plain(Type::parse(&part.type_json)?));
    }
    Ok(IdentitySchema { version: schema.version, shape: Type::Object(attributes) })
}

fn block(block: wire::Block, protocol: Protocol) -> Result<Type, String> {
    let mut attributes = Attributes::new();
    for encoded in &block.attributes {
        let decoded = match protocol {
            Protocol::V5 => v5::Attribute::decode(&encoded[..]).map(as_v6),
            Protocol::V6 => v6::Attribute::decode(&encoded[..]),
        };
        attributes.extend([attribute(decoded.map_err(|error| error.to_string())?)?]);
    }
    for inner in block.blocks {
        attributes.extend([inner_block(inner, protocol)?]);
    }
    Ok(Type::Object(attributes))
}

fn inner_block(inner: wire::InnerBlock, protocol: Protocol) -> Result<(String, Attribute), String> {
    let nesting = inner.nesting();
    let count = |limit: i64| usize::try_from(limit).ok().filter(|limit| *limit > 0);
    let form = match nesting {
        Nesting::Group => Form::Group,
        _ => Form::Block { fewest: count(inner.fewest).unwrap_or(0), most: count(inner.most) },
    };
    let mut content = inner.block.unwrap_or_default();
    let attribute = Attribute {
        form,
        required: inner.fewest > 0,
        deprecated: content.deprecated,
        description: std::mem::take(&mut content.description),
        shape: nest(block(content, protocol)?, nesting)?,
        ..Attribute::default()
    };
    Ok((inner.name, attribute))
}

fn attribute(wire: v6::Attribute) -> Result<(String, Attribute), String> {
    let (shape, form) = match wire.inner {
        None => (Type::parse(&wire.type_json)?, Form::Plain),
        Some(inner) => {
            let nesting = inner.nesting();
            let attributes = inner.attributes.into_iter().map(attribute);
            (nest(Type::Object(attributes.collect::<Result<_, _>>()?), nesting)?, Form::Nested)
        }
    };
    let attribute = Attribute {
        shape,
        form,
        required: wire.required,
        computed: wire.computed,
        read_only: wire.computed && !wire.optional,
        sensitive: wire.sensitive,
        write_only: wire.write_only,
        deprecated: wire.deprecated,
        description: wire.description,
    };
    Ok((wire.name, attribute))
}

fn nest(object: Type, nesting: Nesting) -> Result<Type, String> {
    match nesting {
        Nesting::Single | Nesting::Group => Ok(object),
        Nesting::List => Ok(Type::List(object.into())),
        Nesting::Set => Ok(Type::Set(object.into())),
        Nesting::Map => Ok(Type::Map(object.into())),
        Nesting::Unspecified => Err("objects are nested in an unknown way".into()),
    }
}

fn as_v6(old: v5::Attribute) -> v6::Attribute {
    v6::Attribute {
        name: old.name,
        type_json: old.type_json,
        description: old.description,
        required: old.required,
        optional: old.optional,
        computed: old.computed,
        sensitive: old.sensitive,
        deprecated: old.deprecated,
        write_only: old.write_only,
        inner: None,
    }
}
