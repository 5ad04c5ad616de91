//! Values as a provider sees them: complete, typed and without secret marks.

use std::collections::BTreeMap;
use std::sync::Arc;

use resmon_model::{Number, Properties, Segment, Value};

use crate::schema::{Attribute, Attributes, Type};

/// Has no `Debug` outside tests, since it holds secrets in the clear.
#[derive(Clone, Default)]
#[cfg_attr(test, derive(Debug))]
pub(crate) enum Data {
    #[default]
    Null,
    Unknown,
    Bool(bool),
    Number(Number),
    String(String),
    /// A list or a tuple.
    List(Vec<Data>),
    Set(Vec<Data>),
    /// A map or an object.
    Map(BTreeMap<String, Data>),
    /// What fills a dynamic slot: a type, and a value of it.
    Typed(Arc<Type>, Box<Data>),
}

impl Data {
    /// An object with every one of `attributes`, where a null block is an absent one.
    pub fn object(attributes: &Attributes, mut fill: impl FnMut(&str, &Attribute) -> Self) -> Self {
        let field = |(name, attribute): (&String, &Attribute)| match fill(name, attribute) {
            Self::Null => (name.clone(), attribute.absent()),
            value => (name.clone(), value),
        };
        Self::Map(attributes.iter().map(field).collect())
    }

    /// The value inside a dynamic slot, or else this one.
    pub fn bare(&self) -> &Self {
        match self {
            Self::Typed(_, inner) => inner.bare(),
            plain => plain,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.bare(), Self::Null)
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.bare(), Self::Unknown)
    }

    pub fn has_unknown(&self) -> bool {
        self.is_unknown() || self.parts().any(Self::has_unknown)
    }

    /// Whether this is null, or an empty string or collection.
    pub fn is_blank(&self) -> bool {
        match self.bare() {
            Self::Null => true,
            Self::String(text) => text.is_empty(),
            Self::List(_) | Self::Set(_) | Self::Map(_) => self.parts().next().is_none(),
            _ => false,
        }
    }

    /// The elements or fields directly inside.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        let (items, fields) = match self.bare() {
            Self::List(items) | Self::Set(items) => (&items[..], None),
            Self::Map(fields) => (&[][..], Some(fields.values())),
            _ => (&[][..], None),
        };
        items.iter().chain(fields.into_iter().flatten())
    }

    /// Calls `visit` on each element or field directly inside.
    pub fn edit_parts(&mut self, visit: &mut dyn FnMut(Segment, &mut Self)) {
        match self {
            Self::Typed(_, inner) => inner.edit_parts(visit),
            Self::List(items) | Self::Set(items) => {
                items.iter_mut().enumerate().for_each(|(at, it)| visit(Segment::Index(at), it));
            }
            Self::Map(fields) => {
                fields.iter_mut().for_each(|(key, it)| visit(Segment::Key(key.clone()), it));
            }
            _ => {}
        }
    }

    /// A field. What is missing is null, and a part of an unknown is unknown.
    pub fn field(&self, key: &str) -> &Self {
        match self.bare() {
            Self::Map(fields) => fields.get(key).unwrap_or(&Self::Null),
            Self::Unknown => &Self::Unknown,
            _ => &Self::Null,
        }
    }

    /// Like [`Data::field`], for any step. A set's elements have no places.
    pub fn get(&self, step: &Segment) -> &Self {
        match (self.bare(), step) {
            (_, Segment::Key(key)) => self.field(key),
            (Self::List(items), Segment::Index(index)) => items.get(*index).unwrap_or(&Self::Null),
            (Self::Unknown, _) => &Self::Unknown,
            _ => &Self::Null,
        }
    }

    pub fn at(&self, path: &[Segment]) -> &Self {
        path.iter().fold(self, Self::get)
    }

    pub fn set_field(&mut self, key: &str, value: Self) {
        if let Self::Map(fields) = self {
            fields.insert(key.into(), value);
        }
    }

    pub fn null_unknowns(&mut self) {
        match self {
            Self::Unknown => *self = Self::Null,
            Self::Typed(_, inner) => inner.null_unknowns(),
            _ => self.edit_parts(&mut |_, part| part.null_unknowns()),
        }
    }

    pub fn null_write_only(&mut self, shape: &Type) {
        if shape.attributes().is_none() {
            return;
        }
        self.edit_parts(&mut |step, part| match (shape, step) {
            (Type::Object(attributes), Segment::Key(name)) => match attributes.get(&name) {
                Some(attribute) if attribute.write_only => *part = Self::Null,
                Some(attribute) => part.null_write_only(&attribute.shape),
                None => {}
            },
            _ => {
                if let Some(element) = shape.element() {
                    part.null_write_only(element);
                }
            }
        });
    }

    pub fn to_value(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Unknown => Value::Unknown,
            Self::Bool(flag) => Value::Bool(*flag),
            Self::Number(number) => Value::Number(number.clone()),
            Self::String(text) => Value::String(text.clone()),
            Self::List(_) | Self::Set(_) => Value::List(self.parts().map(Self::to_value).collect()),
            Self::Map(_) => Value::Map(self.to_properties()),
            Self::Typed(_, inner) => inner.to_value(),
        }
    }

    pub fn to_properties(&self) -> Properties {
        let Self::Map(fields) = self else { return Properties::new() };
        fields.iter().map(|(key, field)| (key.clone(), field.to_value())).collect()
    }
}

/// Sets have no order, the types in dynamic slots do not count, and two unknowns are equal.
impl PartialEq for Data {
    fn eq(&self, other: &Self) -> bool {
        match (self.bare(), other.bare()) {
            (Self::Null, Self::Null) | (Self::Unknown, Self::Unknown) => true,
            (Self::Bool(ours), Self::Bool(theirs)) => ours == theirs,
            (Self::Number(ours), Self::Number(theirs)) => ours == theirs,
            (Self::String(ours), Self::String(theirs)) => ours == theirs,
            (Self::Map(ours), Self::Map(theirs)) => ours == theirs,
            (Self::List(ours), Self::List(theirs)) => ours == theirs,
            (Self::List(ours) | Self::Set(ours), Self::List(theirs) | Self::Set(theirs)) => {
                let mut unused: Vec<_> = theirs.iter().rev().collect();
                let mut pair_off = |item| {
                    let partner = unused.iter().rposition(|theirs| *theirs == item);
                    partner.map(|index| unused.remove(index)).is_some()
                };
                ours.len() == theirs.len() && ours.iter().all(&mut pair_off)
            }
            _ => false,
        }
    }
}
