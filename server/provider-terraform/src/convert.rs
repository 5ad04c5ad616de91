//! From what a program wrote to what a provider can read, which is exact about every type and key.
//!
//! Whatever has one meaning is accepted: a number or boolean as a string and the reverse, one map
//! for a list of them, JSON text for a collection. No message quotes a value, which may be secret.

use std::collections::BTreeMap;

use resmon_model::conventions::TYPES_KEY;
use resmon_model::{Number, Properties, PropertyPath, Segment, Value, nearest};
use unicode_normalization::UnicodeNormalization;

use crate::data::Data;
use crate::dynamic::{self, Declared};
use crate::schema::{Attribute, Attributes, Form, Type};

/// Converts properties to an object of type `shape`, or says all that is wrong with them.
pub(crate) fn convert(properties: &Properties, shape: &Type) -> Result<Data, Vec<String>> {
    let types = dynamic::declared(properties).map_err(|problem| vec![problem])?;
    let mut walk = Walk { types, ..Walk::default() };
    let data = walk.object(properties, shape.attributes().unwrap_or(&Attributes::new()));
    if walk.problems.is_empty() { Ok(data) } else { Err(walk.problems) }
}

/// A value that no schema describes.
pub(crate) fn untyped(value: &Value) -> Data {
    Walk::default().untyped(value)
}

/// The rules of the schema that `config` breaks: what must be set, what cannot be, and how often.
pub(crate) fn broken_rules(config: &Data, shape: &Type) -> Vec<String> {
    let mut walk = Walk::default();
    walk.rules(config, shape);
    walk.problems
}

/// Ends the message about a wrong name, with the nearest right one or else a few of them.
pub(crate) fn suggestion<'a>(wrong: &str, names: impl Iterator<Item = &'a String>) -> String {
    let names: Vec<_> = names.map(String::as_str).collect();
    match nearest(wrong, names.iter().copied()) {
        Some(name) => format!(". Did you mean `{name}`?"),
        None if (1..=20).contains(&names.len()) => format!(". Choose from: {}", names.join(", ")),
        None => String::new(),
    }
}

#[derive(Default)]
struct Walk {
    path: PropertyPath,
    problems: Vec<String>,
    types: Declared,
}

impl Walk {
    fn inside<T>(&mut self, step: Segment, work: impl FnOnce(&mut Self) -> T) -> T {
        self.path.0.push(step);
        let result = work(self);
        self.path.0.pop();
        result
    }

    fn complain(&mut self, problem: &str) -> Data {
        self.problems.push(format!("`{}` {problem}", self.path));
        Data::Null
    }

    fn value(&mut self, value: &Value, shape: &Type) -> Data {
        self.fitting(value.revealed(), shape).unwrap_or_else(|| {
            self.complain(&format!("must be {}, not {}", wanted(shape), value.type_name()))
        })
    }

    fn fitting(&mut self, value: &Value, shape: &Type) -> Option<Data> {
        Some(match (value, shape) {
            (_, Type::Dynamic) if self.types.contains_key(&self.path) => {
                let data = self.untyped(value);
                dynamic::fill(data, self.types.get(&self.path))
            }
            (Value::Null, _) => Data::Null,
            (Value::Unknown, _) => Data::Unknown,
            (Value::Resource(it), _) if it.id.is_null() => {
                self.fitting(&it.urn.as_str().into(), shape)?
            }
            (Value::Resource(it), _) => self.fitting(it.id.revealed(), shape)?,
            (_, Type::Dynamic) => dynamic::fill(self.untyped(value), None),
            (Value::String(text), Type::String) => Data::String(normalized(text)),
            (Value::Number(number), Type::String) => Data::String(number.to_string()),
            (Value::Bool(flag), Type::String) => Data::String(flag.to_string()),
            (Value::Number(number), Type::Number) => Data::Number(number.clone()),
            (Value::String(text), Type::Number) => Data::Number(Number::parse(text)?),
            (Value::Bool(flag), Type::Bool) => Data::Bool(*flag),
            (Value::String(text), Type::Bool) => Data::Bool(text.parse().ok()?),
            (Value::String(text), _) if text.trim_start().starts_with(['[', '{']) => {
                self.fitting(&crate::json::parse(text)?, shape)?
            }
            (Value::List(items), Type::List(element)) => {
                Data::List(self.items(items, std::iter::repeat(&**element)))
            }
            (Value::List(items), Type::Set(element)) => {
                Data::Set(distinct(self.items(items, std::iter::repeat(&**element))))
            }
            (Value::List(items), Type::Tuple(elements)) if items.len() == elements.len() => {
                Data::List(self.items(items, elements.iter()))
            }
            (Value::Map(fields), Type::Map(element)) => Data::Map(self.entries(fields, element)),
            (Value::Map(fields), Type::Object(attributes)) => self.object(fields, attributes),
            (Value::Map(fields), Type::List(element) | Type::Set(element)) => {
                let Type::Object(attributes) = &**element else { return None };
                let only = vec![self.object(fields, attributes)];
                if matches!(shape, Type::Set(_)) { Data::Set(only) } else { Data::List(only) }
            }
            _ => return None,
        })
    }

    fn untyped(&mut self, value: &Value) -> Data {
        match value.revealed() {
            Value::Bool(flag) => Data::Bool(*flag),
            Value::Number(number) => Data::Number(number.clone()),
            Value::List(items) => Data::List(items.iter().map(|it| self.untyped(it)).collect()),
            Value::Map(fields) => Data::Map(
                fields.iter().map(|(key, it)| (normalized(key), self.untyped(it))).collect(),
            ),
            other => self.value(other, &Type::String),
        }
    }

    fn items<'a>(&mut self, items: &[Value], shapes: impl Iterator<Item = &'a Type>) -> Vec<Data> {
        let item = |(index, (item, shape))| {
            self.inside(Segment::Index(index), |walk| walk.value(item, shape))
        };
        items.iter().zip(shapes).enumerate().map(item).collect()
    }

    fn entries(&mut self, fields: &Properties, element: &Type) -> BTreeMap<String, Data> {
        let entry = |(key, item): (&String, &Value)| {
            let item = self.inside(Segment::Key(key.clone()), |walk| walk.value(item, element));
            (normalized(key), item)
        };
        fields.iter().map(entry).collect()
    }

    fn object(&mut self, fields: &Properties, attributes: &Attributes) -> Data {
        let is_top = self.path.0.is_empty();
        let is_known = |name: &String| attributes.contains_key(name) || is_top && name == TYPES_KEY;
        for name in fields.keys().filter(|name| !is_known(name)) {
            let problem = format!("is not an attribute{}", suggestion(name, attributes.keys()));
            self.inside(Segment::Key(name.clone()), |walk| walk.complain(&problem));
        }
        Data::object(attributes, |name, attribute| match fields.get(name) {
            Some(value) => self.inside(Segment::Key(name.into()), |it| it.field(value, attribute)),
            // A null may have a type too.
            None if attribute.shape == Type::Dynamic => {
                self.inside(Segment::Key(name.into()), |it| it.field(&Value::Null, attribute))
            }
            None => Data::Null,
        })
    }

    /// Terraform's language cannot write a null or unknown block in a list, and providers count
    /// on that.
    fn field(&mut self, value: &Value, attribute: &Attribute) -> Data {
        let earlier = self.problems.len();
        let data = self.value(value, &attribute.shape);
        if !matches!(attribute.form, Form::Block { .. }) || attribute.shape.element().is_none() {
            data
        } else if data.parts().any(Data::is_null) && self.problems.len() == earlier {
            self.complain("must not hold a null")
        } else if data.parts().any(Data::is_unknown) {
            Data::Unknown
        } else {
            data
        }
    }

    fn rules(&mut self, data: &Data, shape: &Type) {
        match (data, shape, shape.element()) {
            (Data::Map(_), Type::Object(attributes), _) => {
                for (name, attribute) in attributes {
                    let field = data.field(name);
                    self.inside(Segment::Key(name.clone()), |it| it.field_rules(field, attribute));
                }
            }
            (Data::Map(entries), _, Some(element)) => {
                for (key, entry) in entries {
                    self.inside(Segment::Key(key.clone()), |walk| walk.rules(entry, element));
                }
            }
            (_, _, Some(element)) => {
                for (index, item) in data.parts().enumerate() {
                    self.inside(Segment::Index(index), |walk| walk.rules(item, element));
                }
            }
            _ => {}
        }
    }

    fn field_rules(&mut self, data: &Data, attribute: &Attribute) {
        if attribute.required && *data == attribute.absent() {
            self.complain("is required");
            return;
        }
        if attribute.read_only && !data.is_null() {
            self.complain("is an output, and cannot be set");
            return;
        }
        let count = match data {
            // Elements of a set may yet turn out to be the same.
            Data::Set(_) if data.has_unknown() => None,
            Data::List(items) | Data::Set(items) => Some(items.len()),
            _ => None,
        };
        let problem = match (attribute.form, count) {
            (Form::Block { fewest, .. }, Some(count)) if count < fewest => {
                format!("needs at least {fewest} items, and has {count}")
            }
            (Form::Block { most: Some(most), .. }, Some(count)) if count > most => {
                format!("has {count} items, and takes at most {most}")
            }
            (Form::Plain, _) => return,
            _ => return self.rules(data, &attribute.shape),
        };
        self.complain(&problem);
    }
}

fn distinct(items: Vec<Data>) -> Vec<Data> {
    let mut kept = Vec::with_capacity(items.len());
    for item in items {
        if item.has_unknown() || !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

fn wanted(shape: &Type) -> String {
    match shape {
        Type::String => "a string".into(),
        Type::Number => "a number".into(),
        Type::Bool => "true or false".into(),
        Type::List(_) | Type::Set(_) => "a list".into(),
        Type::Tuple(elements) => format!("a list of {}", elements.len()),
        Type::Map(_) | Type::Object(_) | Type::Dynamic => "a map".into(),
    }
}

/// Terraform keeps text in NFC. Most is ASCII, which is far quicker to check than to normalize.
fn normalized(text: &str) -> String {
    if text.is_ascii() { text.to_owned() } else { text.nfc().collect() }
}
