//! Expressions from a program.

use std::collections::BTreeMap;

use resmon_engine::{Expr, Inputs, Reference};
use resmon_model::{Number, PropertyPath, Segment, StackName, Value};
use resmon_proto::v1::expression::Kind;
use resmon_proto::v1::{self, path_segment};
use resmon_service::Error;

use super::{Result, invalid, names};

/// Only so much of a path is shown, as it may be the nesting that is wrong.
const SHOWN_SEGMENTS: usize = 8;

pub struct Expressions<'a> {
    pub stack: &'a StackName,
    pub max_depth: usize,
}

/// An error, with the way to it from the inside out.
struct Fault {
    error: Error,
    way_out: Vec<Segment>,
}

type Converted<T> = std::result::Result<T, Fault>;

impl Expressions<'_> {
    pub fn one(&self, expression: v1::Expression) -> Result<Expr> {
        Ok(self.convert(expression, 0)?)
    }

    pub fn named(&self, entries: BTreeMap<String, v1::Expression>) -> Result<Inputs> {
        Ok(self.entries(entries, 0)?)
    }

    /// `depth` counts the expressions around this one.
    fn convert(&self, expression: v1::Expression, depth: usize) -> Converted<Expr> {
        if depth > self.max_depth {
            let limit = self.max_depth;
            let message = format!("nested more than {limit} deep, the daemon's --max-depth");
            return Err(Error::over_limit(message).into());
        }
        let inner = |inner: Box<v1::Expression>| self.convert(*inner, depth + 1).map(Box::new);
        Ok(match expression.kind {
            Some(Kind::List(list)) => fold_list(self.items(list.items, depth + 1)?),
            Some(Kind::Map(map)) => fold_map(self.entries(map.entries, depth + 1)?),
            Some(Kind::Concat(list)) => Expr::Concat(self.items(list.items, depth + 1)?),
            Some(Kind::Json(value)) => Expr::Json(inner(value)?),
            Some(Kind::Secret(value)) => match *inner(value)? {
                Expr::Literal(value) => value.secret().into(),
                other => Expr::Secret(other.into()),
            },
            Some(Kind::Deferred(link)) => Expr::Deferred {
                value: inner(link.value.ok_or_else(|| invalid("`deferred` has no value"))?)?,
                initial: link.initial.map_or_else(|| Ok(Box::new(Value::Null.into())), inner)?,
            },
            Some(Kind::Computed(it)) => {
                Expr::Computed { key: it.key, arguments: self.items(it.arguments, depth + 1)? }
            }
            leaf => self.leaf(leaf)?,
        })
    }

    fn leaf(&self, kind: Option<Kind>) -> Result<Expr> {
        let number = |number: Option<Number>, problem| {
            number.map(Value::Number).ok_or_else(|| invalid(problem))
        };
        Ok(Expr::Literal(match kind {
            Some(Kind::NullValue(_)) => Value::Null,
            Some(Kind::Unknown(_)) => Value::Unknown,
            Some(Kind::BoolValue(flag)) => flag.into(),
            Some(Kind::IntValue(integer)) => integer.into(),
            Some(Kind::StringValue(text)) => text.into(),
            Some(Kind::FloatValue(it)) => number(Number::from_f64(it), "a number must be finite")?,
            Some(Kind::DecimalValue(it)) => number(Number::parse(&it), "not a JSON number")?,
            Some(Kind::GeneratedName(name)) => return Ok(Expr::GeneratedName(name.prefix)),
            Some(Kind::Reference(reference)) => {
                return self.reference(reference).map(Expr::Reference);
            }
            _ => return Err(invalid("the expression has no kind that this daemon knows")),
        }))
    }

    pub fn reference(&self, reference: v1::Reference) -> Result<Reference> {
        let segment = |segment: v1::PathSegment| match segment.kind {
            Some(path_segment::Kind::Key(key)) => Ok(Segment::Key(key)),
            Some(path_segment::Kind::Index(index)) => Ok(Segment::Index(index as usize)),
            None => Err(invalid("a segment of the reference's path has neither key nor index")),
        };
        Ok(Reference {
            urn: names::address(self.stack, &reference.resource)?,
            path: PropertyPath(reference.path.into_iter().map(segment).collect::<Result<_>>()?),
            optional: reference.optional,
        })
    }

    fn items(&self, items: Vec<v1::Expression>, depth: usize) -> Converted<Vec<Expr>> {
        let mut converted = Vec::with_capacity(items.len());
        for (index, item) in items.into_iter().enumerate() {
            converted.push(self.convert(item, depth).map_err(|it| it.at(Segment::Index(index)))?);
        }
        Ok(converted)
    }

    fn entries(&self, map: BTreeMap<String, v1::Expression>, depth: usize) -> Converted<Inputs> {
        let mut converted = Vec::with_capacity(map.len());
        for (key, item) in map {
            let item = self.convert(item, depth).map_err(|it| it.at(Segment::Key(key.clone())))?;
            converted.push((key, item));
        }
        Ok(Inputs::from_iter(converted))
    }
}

/// Plain data becomes one literal, so that the engine never has to walk it.
fn fold_list(items: Vec<Expr>) -> Expr {
    if items.iter().all(|item| matches!(item, Expr::Literal(_))) {
        return Value::List(items.into_iter().filter_map(literal).collect()).into();
    }
    Expr::List(items)
}

fn fold_map(entries: Inputs) -> Expr {
    if entries.values().all(|item| matches!(item, Expr::Literal(_))) {
        let values = entries.into_iter().filter_map(|(key, item)| Some((key, literal(item)?)));
        return Value::Map(values.collect()).into();
    }
    Expr::Map(entries)
}

fn literal(expression: Expr) -> Option<Value> {
    match expression {
        Expr::Literal(value) => Some(value),
        _ => None,
    }
}

impl Fault {
    fn at(mut self, segment: Segment) -> Self {
        self.way_out.push(segment);
        self
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { error, way_out: Vec::new() }
    }
}

impl From<Fault> for Error {
    fn from(Fault { error, way_out }: Fault) -> Self {
        if way_out.is_empty() {
            return error;
        }
        let more = if way_out.len() > SHOWN_SEGMENTS { "..." } else { "" };
        let path = PropertyPath(way_out.into_iter().rev().take(SHOWN_SEGMENTS).collect());
        Self::new(error.kind, format!("`{path}{more}`: {error}"))
    }
}
