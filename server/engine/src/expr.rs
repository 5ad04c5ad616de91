//! Inputs as the program wrote them, before the outputs that they read are known.

use resmon_model::conventions::inside_block;
use resmon_model::{Map, Properties, PropertyPath, Segment, Urn, Value};
use resmon_problem::ExprFault;

pub type Inputs = Map<Expr>;

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    /// Of any depth. A Pulumi program's inputs are all literals.
    Literal(Value),
    List(Vec<Expr>),
    Map(Inputs),
    Secret(Box<Expr>),
    Reference(Reference),
    /// Strings, numbers and booleans, joined into a string.
    Concat(Vec<Expr>),
    Json(Box<Expr>),
    /// A name for this resource, with this prefix or, if that is empty, its logical name.
    GeneratedName(String),
    /// A link that a cycle may cut.
    Deferred {
        value: Box<Expr>,
        initial: Box<Expr>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    pub urn: Urn,
    /// Empty for all outputs.
    pub path: PropertyPath,
    /// A path that does not exist yields null instead of an error.
    pub optional: bool,
}

impl From<Value> for Expr {
    fn from(value: Value) -> Self {
        Self::Literal(value)
    }
}

/// Gives an expression what it cannot compute itself.
pub(crate) trait Environment {
    fn read(&mut self, reference: &Reference) -> Result<Value, EvalError>;
    fn name(&mut self, prefix: &str) -> Result<String, EvalError>;
    fn deferred(&mut self, value: &Expr, initial: &Expr) -> Result<Value, EvalError>;
}

#[derive(Debug)]
pub(crate) enum EvalError {
    /// A path went through a reference to this resource, which has no outputs yet.
    Needs(Urn),
    Invalid(ExprFault),
}

impl Expr {
    pub(crate) fn evaluate(&self, environment: &mut dyn Environment) -> Result<Value, EvalError> {
        let mut each = |items: &[Expr]| {
            items.iter().map(|item| item.evaluate(environment)).collect::<Result<_, _>>()
        };
        Ok(match self {
            Self::Literal(value) => value.clone(),
            Self::List(items) => Value::List(each(items)?),
            Self::Concat(parts) => concat(each(parts)?)?,
            Self::Map(map) => {
                let pairs =
                    map.iter().map(|(key, item)| Ok((key.clone(), item.evaluate(environment)?)));
                Value::Map(pairs.collect::<Result<Properties, _>>()?)
            }
            Self::Secret(inner) => inner.evaluate(environment)?.secret(),
            Self::Reference(reference) => environment.read(reference)?,
            Self::Json(inner) => {
                let value = inner.evaluate(environment)?;
                value.to_json().map_or(Value::Unknown, Value::String).secret_if(value.has_secret())
            }
            Self::GeneratedName(prefix) => environment.name(prefix)?.into(),
            Self::Deferred { value, initial } => environment.deferred(value, initial)?,
        })
    }

    /// Visits each expression that is not a mere container, with its place in the result.
    pub(crate) fn for_each_leaf<'a>(
        &'a self,
        at: &mut PropertyPath,
        visit: &mut impl FnMut(&PropertyPath, &'a Self),
    ) {
        let mut descend = |segment, item: &'a Self, at: &mut PropertyPath| {
            at.0.push(segment);
            item.for_each_leaf(at, visit);
            at.0.pop();
        };
        match self {
            Self::Literal(_) => {}
            Self::List(items) => {
                items.iter().enumerate().for_each(|(n, item)| descend(Segment::Index(n), item, at))
            }
            Self::Map(map) => {
                map.iter().for_each(|(key, item)| descend(Segment::Key(key.clone()), item, at))
            }
            Self::Secret(inner) => inner.for_each_leaf(at, visit),
            leaf => visit(at, leaf),
        }
    }

    /// Every reference in the expression, and whether it is deferred.
    pub(crate) fn references(&self) -> Vec<(&Reference, bool)> {
        let (mut found, mut stack) = (Vec::new(), vec![(self, false)]);
        while let Some((expr, deferred)) = stack.pop() {
            match expr {
                Self::Literal(_) | Self::GeneratedName(_) => {}
                Self::Reference(reference) => found.push((reference, deferred)),
                Self::List(items) | Self::Concat(items) => {
                    stack.extend(items.iter().map(|item| (item, deferred)))
                }
                Self::Map(map) => stack.extend(map.values().map(|item| (item, deferred))),
                Self::Secret(inner) | Self::Json(inner) => stack.push((inner, deferred)),
                Self::Deferred { value, initial } => {
                    stack.extend([(&**value, true), (&**initial, deferred)])
                }
            }
        }
        found
    }

    /// The part of the expression that gives the value at `path`, if that can be told unevaluated.
    fn part(&self, path: &[Segment]) -> Option<Self> {
        match (self, path) {
            (Self::Literal(Value::Null), _) => None,
            (whole, []) => Some(whole.clone()),
            (Self::Secret(inner), _) => Some(Self::Secret(Box::new(inner.part(path)?))),
            (Self::List(items), [Segment::Index(index), rest @ ..]) => {
                items.get(*index)?.part(rest)
            }
            (Self::Map(map), [Segment::Key(key), rest @ ..]) => map.get(key)?.part(rest),
            (Self::Map(_), _) => self.part(inside_block(path)?),
            (Self::Literal(Value::Secret(inner)), _) => {
                Self::Secret(Box::new((**inner).clone().into())).part(path)
            }
            (Self::Literal(Value::List(items)), _) => {
                Self::List(items.iter().cloned().map(Self::from).collect()).part(path)
            }
            (Self::Literal(Value::Map(map)), _) => Self::Map(literals(map.clone())).part(path),
            (Self::Reference(reference), _) => {
                let path = PropertyPath([&reference.path.0, path].concat());
                Some(Self::Reference(Reference { path, ..reference.clone() }))
            }
            _ => None,
        }
    }
}

/// What the program gave for the input at `path`, if it gave anything.
pub(crate) fn given_at(inputs: &Inputs, path: &PropertyPath) -> Option<Expr> {
    inputs.get(path.first_key()?)?.part(&path.0[1..])
}

pub(crate) fn literals(properties: Properties) -> Inputs {
    properties.into_iter().map(|(key, value)| (key, value.into())).collect()
}

fn concat(parts: Vec<Value>) -> Result<Value, EvalError> {
    let (mut joined, mut known) = (String::new(), true);
    for part in &parts {
        match part.revealed() {
            Value::String(text) => joined.push_str(text),
            Value::Number(number) => joined.push_str(&number.to_string()),
            Value::Bool(flag) => joined.push_str(&flag.to_string()),
            Value::Unknown => known = false,
            other => return Err(EvalError::Invalid(ExprFault::NotText(other.type_name()))),
        }
    }
    let value = if known { joined.into() } else { Value::Unknown };
    Ok(value.secret_if(parts.iter().any(Value::has_secret)))
}
