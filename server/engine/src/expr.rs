//! Inputs as the program wrote them, before the outputs that they read are known.

use resmon_model::conventions::inside_block;
use resmon_model::{Excess, Limits, Map, Properties, PropertyPath, Segment, Size, Urn, Value};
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
    /// A pure function that the program evaluates.
    Computed {
        key: u64,
        arguments: Vec<Expr>,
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

/// An [`Expr::Computed`], with the values of its arguments.
#[derive(Clone, Debug, PartialEq)]
pub struct Computation {
    pub key: u64,
    pub arguments: Vec<Value>,
}

impl From<Value> for Expr {
    fn from(value: Value) -> Self {
        Self::Literal(value)
    }
}

/// Gives an expression what it cannot compute itself.
pub(crate) trait Environment {
    fn budget(&mut self) -> &mut Budget;
    fn read(&mut self, reference: &Reference) -> Result<Value, EvalError>;
    fn name(&mut self, prefix: &str) -> Result<String, EvalError>;
    fn deferred(&mut self, value: &Expr, initial: &Expr) -> Result<Value, EvalError>;
    fn computed(&mut self, computation: Computation) -> Result<Value, EvalError>;
}

#[derive(Debug)]
pub(crate) enum EvalError {
    /// A path went through a reference to this resource, which has no outputs yet.
    Needs(Urn),
    Invalid(ExprFault),
    /// The program has yet to give this result.
    Uncomputed(Computation),
    /// The program could not, for this cause.
    ComputationFailed(String),
}

impl From<Excess> for EvalError {
    fn from(excess: Excess) -> Self {
        Self::Invalid(ExprFault::Beyond(excess))
    }
}

/// What one resource's expressions have taken. It is spent as they go, since a short one can ask
/// for more than there is memory for.
pub(crate) struct Budget {
    limits: Limits,
    /// Its depth is that of the expression in hand.
    spent: Size,
}

impl Budget {
    pub fn new(limits: Limits) -> Self {
        Self { limits, spent: Size::default() }
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Excess> {
        self.spent.bytes += bytes;
        self.limits.check(self.spent)
    }

    /// Pays for what is inside a value that an expression has taken whole.
    fn copy(&mut self, value: Value) -> Result<Value, Excess> {
        let size = Size::of(&value);
        self.spent.bytes += size.bytes - Size::ITEM;
        // The expression itself is no level of nesting.
        let depth = self.spent.depth - 1 + size.depth;
        self.limits.check(Size { depth, ..self.spent }).map(|()| value)
    }
}

impl Expr {
    pub(crate) fn evaluate(&self, environment: &mut dyn Environment) -> Result<Value, EvalError> {
        environment.budget().spend(Size::ITEM)?;
        environment.budget().spent.depth += 1;
        let value = self.compute(environment);
        environment.budget().spent.depth -= 1;
        value
    }

    fn compute(&self, environment: &mut dyn Environment) -> Result<Value, EvalError> {
        let mut each = |items: &[Expr]| {
            items.iter().map(|item| item.evaluate(environment)).collect::<Result<_, _>>()
        };
        Ok(match self {
            Self::Literal(value) => environment.budget().copy(value.clone())?,
            Self::List(items) => Value::List(each(items)?),
            Self::Concat(parts) => concat(each(parts)?)?,
            Self::Map(map) => {
                let pairs = map.iter().map(|(key, item)| {
                    environment.budget().spend(key.len())?;
                    Ok((key.clone(), item.evaluate(environment)?))
                });
                Value::Map(pairs.collect::<Result<Properties, EvalError>>()?)
            }
            Self::Secret(inner) => inner.evaluate(environment)?.secret(),
            Self::Reference(reference) => {
                let value = environment.read(reference)?;
                environment.budget().copy(value)?
            }
            Self::Json(inner) => {
                let value = inner.evaluate(environment)?;
                let json = value.to_json().map_or(Value::Unknown, Value::String);
                let escapes = Size::of(&json).bytes.saturating_sub(Size::of(&value).bytes);
                environment.budget().spend(escapes)?;
                json.secret_if(value.has_secret())
            }
            Self::GeneratedName(prefix) => environment.name(prefix)?.into(),
            Self::Deferred { value, initial } => environment.deferred(value, initial)?,
            Self::Computed { key, arguments } => {
                let arguments = each(arguments)?;
                let value = environment.computed(Computation { key: *key, arguments })?;
                environment.budget().copy(value)?
            }
        })
    }

    /// The size of what the program has spelled out.
    pub(crate) fn literal_bytes(&self) -> usize {
        match self {
            Self::Literal(value) => Size::of(value).bytes,
            Self::List(items) | Self::Concat(items) | Self::Computed { arguments: items, .. } => {
                items.iter().map(Self::literal_bytes).sum()
            }
            Self::Map(map) => map.iter().map(|(key, item)| key.len() + item.literal_bytes()).sum(),
            Self::Secret(inner) | Self::Json(inner) => inner.literal_bytes(),
            Self::Deferred { value, initial } => value.literal_bytes() + initial.literal_bytes(),
            Self::Reference(_) | Self::GeneratedName(_) => Size::ITEM,
        }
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
    pub fn references(&self) -> Vec<(&Reference, bool)> {
        let (mut found, mut stack) = (Vec::new(), vec![(self, false)]);
        while let Some((expr, deferred)) = stack.pop() {
            match expr {
                Self::Literal(_) | Self::GeneratedName(_) => {}
                Self::Reference(reference) => found.push((reference, deferred)),
                Self::List(items)
                | Self::Concat(items)
                | Self::Computed { arguments: items, .. } => {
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
