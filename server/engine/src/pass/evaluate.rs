//! Evaluating a node's expressions against what the pass knows.

use std::collections::BTreeMap;

use resmon_model::{Kind, Object, Properties, PropertyPath, Segment, Status, Urn, Value, nearest};

use super::Pass;
use super::node::{Node, NodeId, Outputs};
use crate::expr::{Environment, EvalError, given_at, literals};
use crate::text::code_list;
use crate::{Expr, PassKind, Reference, seed};

/// How many inputs in a row may be read ahead of their resources.
pub(super) const DEEPEST_GUESS: usize = 32;

pub(super) type Names = BTreeMap<String, String>;

/// What to make of a resource that has not had its step, as happens only in a cycle.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ahead {
    /// A deferred link has its initial value, and any other read what the program gave.
    Initial,
    /// The same, and so has every other link that was cut.
    Unlinked,
    /// A deferred link is unknown.
    Unknown,
    /// Every read gets what the state holds.
    Stored,
}

pub(super) struct Evaluator<'a> {
    pass: &'a Pass,
    node: &'a Node,
    ahead: Ahead,
    /// The generated names that the object has.
    kept: &'a Names,
    /// The generated names that the expressions have used.
    pub names: Names,
    /// The other nodes whose inputs are being worked out, innermost last.
    guests: Vec<&'a Node>,
    in_link: bool,
}

impl Pass {
    pub(super) fn evaluator<'a>(
        &'a self,
        id: NodeId,
        ahead: Ahead,
        kept: &'a Names,
    ) -> Evaluator<'a> {
        Evaluator {
            pass: self,
            node: &self.nodes[id],
            ahead,
            kept,
            names: Names::new(),
            guests: Vec::new(),
            in_link: false,
        }
    }

    /// The node that holds the outputs of `urn`.
    pub(super) fn source(&self, urn: &Urn) -> Option<&Node> {
        match self.nodes.find(urn)? {
            component if component.is(Kind::Component) => self.nodes.find(&self.outputs_urn(urn)),
            node => Some(node),
        }
    }

    /// Whether `node` was let go ahead of `urn`.
    pub(super) fn is_cut(&self, node: &Node, urn: &Urn) -> bool {
        let urn = self.source(urn).map_or(urn, Node::urn);
        node.member.as_ref().is_some_and(|member| member.cut.contains(urn))
    }

    pub(super) fn has_outputs(&self, urn: &Urn) -> bool {
        self.source(urn).is_some_and(|node| node.outputs().is_some())
    }
}

impl<'a> Evaluator<'a> {
    pub fn inputs(&mut self) -> Result<Properties, EvalError> {
        let inputs = &self.node.registration.inputs;
        inputs.iter().map(|(key, expr)| Ok((key.clone(), self.input(key, expr)?))).collect()
    }

    pub fn input(&mut self, name: &str, expr: &Expr) -> Result<Value, EvalError> {
        expr.evaluate(self).map_err(|error| match error {
            EvalError::Invalid(problem) => {
                EvalError::Invalid(format!("`{name}` of {} {problem}", self.node.label()))
            }
            needs => needs,
        })
    }

    /// What `source` will have at `path`, going by the input of that name.
    fn guess(&mut self, source: &'a Node, path: &PropertyPath) -> Result<Value, EvalError> {
        let given = given_at(&source.registration.inputs, path)
            .filter(|_| self.guests.len() <= DEEPEST_GUESS);
        let given = given.ok_or_else(|| EvalError::Needs(source.urn().clone()))?;
        self.guests.push(source);
        let value = given.evaluate(self);
        self.guests.pop();
        let value = value?;
        // A provider may have turned that input into something else before, and would again.
        let Some(object) = self.stored(source) else { return Ok(value) };
        let before = given_at(&literals(object.inputs.clone()), path)
            .and_then(|before| before.evaluate(self).ok());
        let output = path
            .get(&object.outputs)
            .filter(|_| before.is_some_and(|before| before.same_as(&value)));
        Ok(output.map_or(value.clone(), |output| output.secret_if(value.has_secret())))
    }

    fn stored(&self, source: &Node) -> Option<&'a Object> {
        let entry = self.pass.journal.entry(source.entry?)?;
        (entry.status == Status::Live).then_some(&*entry.object)
    }

    /// Follows a reference's path through an object's outputs, and through any resource in them.
    fn follow(
        &self,
        reference: &Reference,
        object: &'a Object,
        partial: bool,
    ) -> Result<Value, EvalError> {
        let mut place = Place::Object(object, partial);
        let mut secret = false;
        for (depth, segment) in reference.path.0.iter().enumerate() {
            if let Place::Value(value) = place {
                secret |= matches!(value, Value::Secret(_));
                place = match value.revealed() {
                    Value::Unknown => return Ok(Value::Unknown.secret_if(secret)),
                    Value::Resource(other) => {
                        let outputs = self.pass.source(&other.urn).and_then(Node::outputs);
                        let Outputs { object, partial } =
                            outputs.ok_or_else(|| EvalError::Needs(other.urn.clone()))?;
                        Place::Object(object, *partial)
                    }
                    plain => Place::Value(plain),
                };
            }
            let found = match (place, segment) {
                (Place::Object(object, _), Segment::Key(key)) => object.outputs.get(key),
                (Place::Value(Value::Map(map)), Segment::Key(key)) => map.get(key),
                (Place::Value(Value::List(items)), Segment::Index(index)) => items.get(*index),
                _ => None,
            };
            let wants_id =
                *segment == Segment::Key("id".into()) && depth + 1 == reference.path.0.len();
            // A survey answers from the state, where an output that the apply will add is missing.
            let survey = self.pass.kind == PassKind::Survey;
            place = match (found, place) {
                (Some(value), _) => Place::Value(value),
                (None, Place::Object(Object { id: Some(id), .. }, _)) if wants_id => {
                    return Ok(Value::from(id.as_str()).secret_if(secret));
                }
                (None, Place::Object(_, true)) => return Ok(Value::Unknown),
                (None, Place::Object(..)) if wants_id && self.pass.is_dry() => {
                    return Ok(Value::Unknown);
                }
                (None, _) if reference.optional => return Ok(Value::Null),
                (None, _) if survey || partial => return Ok(Value::Unknown),
                (None, place) => return Err(no_such_path(reference, depth, place, secret)),
            };
        }
        Ok(match place {
            Place::Object(_, true) => Value::Unknown,
            Place::Object(object, false) => Value::Map(object.outputs.clone()),
            Place::Value(value) => value.clone().secret_if(secret),
        })
    }
}

#[derive(Clone, Copy)]
enum Place<'a> {
    /// With whether its outputs are partial.
    Object(&'a Object, bool),
    Value(&'a Value),
}

fn no_such_path(reference: &Reference, depth: usize, place: Place<'_>, secret: bool) -> EvalError {
    let name = reference.urn.name();
    let holder = match depth {
        0 => name.to_owned(),
        _ => format!("`{}`", PropertyPath(reference.path.0[..depth].to_vec())),
    };
    let found = match place {
        Place::Value(value) if secret => format!("{holder} is {}, and secret", value.type_name()),
        Place::Object(Object { outputs: map, .. }, _) | Place::Value(Value::Map(map))
            if !map.is_empty() =>
        {
            let near = match &reference.path.0[depth] {
                Segment::Key(key) => nearest(key, map.keys().map(String::as_str)),
                _ => None,
            };
            let keys = map.keys().map(|key| format!("`{key}`")).collect::<Vec<_>>();
            let keys = if keys.len() <= 100 { keys.join(", ") } else { code_list(map.keys()) };
            format!(
                "{holder} has {keys}{}",
                near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default()
            )
        }
        Place::Object(..) | Place::Value(Value::Map(_)) => format!("{holder} has no keys"),
        Place::Value(Value::List(items)) => format!("{holder} is a list of {}", items.len()),
        Place::Value(value) => format!("{holder} is {}", value.type_name()),
    };
    EvalError::Invalid(format!(
        "reads `{}` of {name}, which does not exist: {found}",
        reference.path
    ))
}

impl Environment for Evaluator<'_> {
    fn read(&mut self, reference: &Reference) -> Result<Value, EvalError> {
        let needs = || EvalError::Needs(reference.urn.clone());
        let Some(source) = self.pass.source(&reference.urn) else {
            return if self.ahead == Ahead::Unknown { Ok(Value::Unknown) } else { Err(needs()) };
        };
        let Some(outputs) = source.outputs() else {
            return match (self.ahead, self.stored(source)) {
                (Ahead::Unknown, _) if self.in_link => Ok(Value::Unknown),
                (Ahead::Stored, Some(object)) => self.follow(reference, object, false),
                (Ahead::Stored, None) if self.in_link || source.is_stored() => Err(needs()),
                (Ahead::Unknown, _) => self.guess(source, &reference.path).or(Ok(Value::Unknown)),
                _ => self.guess(source, &reference.path),
            };
        };
        let value = self.follow(reference, &outputs.object, outputs.partial)?;
        // A preview may not know an output that the first step was rightly sure of.
        let was_guessed = !self.in_link && self.pass.is_cut(self.node, source.urn());
        match was_guessed && value.has_unknown() {
            true => self.guess(source, &reference.path).or(Ok(value)),
            false => Ok(value),
        }
    }

    fn name(&mut self, prefix: &str) -> Result<String, EvalError> {
        let owner = self.guests.last().unwrap_or(&self.node);
        if !owner.is(Kind::Managed) {
            return Err(EvalError::Invalid(
                "asks for a generated name, which only a managed resource has".into(),
            ));
        }
        let fresh = || seed::name(&self.pass.journal, owner.urn(), prefix);
        if owner.urn() != self.node.urn() {
            let entry = owner.entry.and_then(|id| self.pass.journal.entry(id));
            let staying = entry.filter(|it| {
                it.status == Status::Live && !it.tainted && !self.pass.deletes.dooms(it.id)
            });
            return Ok(staying
                .and_then(|entry| entry.names.get(prefix).cloned())
                .unwrap_or_else(fresh));
        }
        Ok(self
            .names
            .entry(prefix.into())
            .or_insert_with(|| self.kept.get(prefix).cloned().unwrap_or_else(fresh))
            .clone())
    }

    fn deferred(&mut self, value: &Expr, initial: &Expr) -> Result<Value, EvalError> {
        let held_back = |(reference, _): &(&Reference, bool)| match self.ahead {
            Ahead::Initial => !self.pass.has_outputs(&reference.urn),
            Ahead::Unlinked => self.pass.is_cut(self.node, &reference.urn),
            Ahead::Unknown | Ahead::Stored => false,
        };
        if value.references().iter().any(held_back) {
            return initial.evaluate(self);
        }
        let outer = std::mem::replace(&mut self.in_link, true);
        let value = value.evaluate(self);
        self.in_link = outer;
        value
    }
}
