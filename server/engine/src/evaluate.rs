//! Evaluating a node's expressions against what the pass knows. It only reads.

use std::collections::BTreeMap;

use resmon_model::{
    Kind, Map, Object, Properties, PropertyPath, Segment, Status, Urn, Value, nearest,
};
use resmon_problem::{ExprFault, Problem, Shape};

use crate::base::callbacks::Computations;
use crate::base::cx::Cx;
use crate::base::rules::Rules;
use crate::declared::graph::Graph;
use crate::declared::node::{Node, Outputs};
use crate::delete::approve::DeleteStatus;
use crate::expr::{
    Budget, Computation, Environment, EvalError, Expr, Reference, given_at, literals,
};
use crate::ids::NodeId;
use crate::journal::Journal;
use crate::outputs::wholly_filled;
use crate::program::RegistrationKind;
use crate::seed;

/// How many inputs in a row may be read ahead of their resources.
pub const DEEPEST_PREDICTION: usize = 32;

/// Generated names, by the prefix that the program asked for.
pub type Names = BTreeMap<String, String>;

/// All that an expression can read.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub rules: &'a Rules,
    pub journal: &'a Journal,
    pub graph: &'a Graph,
    pub deletes: &'a dyn DeleteStatus,
    computations: &'a Computations,
    has_foreign_unknowns: bool,
}

/// What to assume of a resource that has not had its step, as happens only in a cycle.
#[derive(Clone, Copy, PartialEq)]
pub enum Assume {
    /// A deferred link has its initial value, and any other read what the program gave.
    Initial,
    /// The same, and so has every other link that was cut.
    Unlinked,
    /// A deferred link is unknown.
    Unknown,
    /// Every read gets what the state holds.
    Stored,
}

pub enum InputError {
    /// A path went through a reference to this resource, which has no outputs yet.
    Needs(Urn),
    Invalid(Problem),
    /// Have the program work this out, and begin again.
    Uncomputed(Computation),
}

/// For an evaluation that its asker can do without. A result that is only late is still waited for.
pub fn if_possible<T>(result: Result<T, InputError>) -> Result<Option<T>, Computation> {
    match result {
        Err(InputError::Uncomputed(computation)) => Err(computation),
        result => Ok(result.ok()),
    }
}

pub struct Evaluator<'a> {
    view: View<'a>,
    node: &'a Node,
    assume: Assume,
    /// The generated names that the object has.
    kept: &'a Names,
    /// The generated names that the expressions have used.
    pub names: Names,
    /// The inputs that are only taken to be as they are stored.
    pub assumed: Vec<String>,
    /// The other nodes whose inputs are being worked out, innermost last.
    predicting: Vec<&'a Node>,
    in_link: bool,
    /// What it evaluates goes to a provider, for a caller who may have no secret.
    withholds: bool,
    budget: Budget,
}

impl<'a> View<'a> {
    pub fn new(cx: &'a Cx, graph: &'a Graph, deletes: &'a dyn DeleteStatus) -> Self {
        Self {
            rules: &cx.rules,
            journal: &cx.journal,
            graph,
            deletes,
            computations: &cx.computations,
            has_foreign_unknowns: cx.has_foreign_unknowns,
        }
    }

    pub fn evaluator(self, id: NodeId, assume: Assume, kept: &'a Names) -> Evaluator<'a> {
        let (node, names, predicting) = (&self.graph[id], Names::new(), Vec::new());
        let budget = Budget::new(self.rules.options().limits);
        let stays_inside =
            matches!(node.registration.kind, RegistrationKind::Component | RegistrationKind::Local);
        let (in_link, withholds) = (false, self.rules.options().withholds_secrets && !stays_inside);
        Evaluator {
            view: self,
            node,
            assume,
            kept,
            names,
            assumed: Vec::new(),
            predicting,
            in_link,
            withholds,
            budget,
        }
    }
}

impl<'a> Evaluator<'a> {
    pub fn inputs(&mut self) -> Result<Properties, InputError> {
        let inputs = &self.node.registration.inputs;
        inputs.iter().map(|(key, expr)| Ok((key.clone(), self.input(key, expr)?))).collect()
    }

    pub fn input(&mut self, name: &str, expr: &Expr) -> Result<Value, InputError> {
        if !self.view.rules.options().withholds_secrets {
            return self.evaluate(name, expr);
        }
        if let Some(stored) = self.unchanged_input(name, expr) {
            return Ok(stored);
        }
        Ok(self.evaluate(name, expr)?.withholding(&mut Value::is_withheld))
    }

    /// The stored input, if that is what the expression gives with its secrets. Its provider has
    /// had that value before, so nothing new can be made of it.
    ///
    /// What the program has made of a withheld secret is unknown. Unless something that the resource
    /// reads is changing, that is taken to be as it was, or every preview would show it replaced.
    fn unchanged_input(&mut self, name: &str, expr: &Expr) -> Option<Value> {
        let stored = self.stored(self.node)?.inputs.get(name)?;
        let withholds = std::mem::replace(&mut self.withholds, false);
        let value = expr.evaluate(self);
        self.withholds = withholds;
        let value = value.ok()?;
        // Without it, nothing that uses this provider could be read or planned.
        let is_credential = self.node.is(Kind::Provider) && value.any(&mut Value::is_withheld);
        let value = value.withholding(&mut Value::is_withheld);
        let is_assumed = value.has_unknown();
        let View { graph, has_foreign_unknowns, .. } = self.view;
        let may_change = || {
            let mut sources = graph.id(self.node.urn()).into_iter().flat_map(|id| graph.needed(id));
            has_foreign_unknowns || sources.any(|(_, it)| it.has_new_unknowns())
        };
        if !(value.has_secret() || stored.has_secret())
            || is_assumed && !is_credential && may_change()
        {
            return None;
        }
        wholly_filled(&value, stored).filter(|it| it.same_as(stored))?;
        self.assumed.extend(is_assumed.then(|| name.to_owned()));
        Some(stored.clone())
    }

    fn evaluate(&mut self, name: &str, expr: &Expr) -> Result<Value, InputError> {
        expr.evaluate(self).map_err(|error| match error {
            EvalError::Needs(urn) => InputError::Needs(urn),
            EvalError::Uncomputed(computation) => InputError::Uncomputed(computation),
            EvalError::ComputationFailed(cause) => {
                InputError::Invalid(Problem::CallbackFailed(cause))
            }
            EvalError::Invalid(fault) => {
                let (input, owner, fault) = (name.into(), self.node.label(), fault.into());
                InputError::Invalid(Problem::InvalidInput { input, owner, fault })
            }
        })
    }

    /// What `source` will have at `path`, going by the input of that name.
    fn predict(&mut self, source: &'a Node, path: &PropertyPath) -> Result<Value, EvalError> {
        let given = match given_at(&source.registration.inputs, path) {
            Some(given) if self.predicting.len() <= DEEPEST_PREDICTION => given,
            _ => return Err(EvalError::Needs(source.urn().clone())),
        };
        self.predicting.push(source);
        let value = given.evaluate(self);
        self.predicting.pop();
        let value = value?;
        // A provider may have turned that input into something else before, and would again.
        if let Some(object) = self.stored(source)
            && let Some(before) = given_at(&literals(object.inputs.clone()), path)
            && before.evaluate(self).is_ok_and(|before| before.same_as(&value))
            && let Some(output) = path.get(&object.outputs)
        {
            return Ok(output.secret_if(value.has_secret()));
        }
        Ok(value)
    }

    /// The same, with `fallback` if that cannot be told.
    fn predict_or(
        &mut self,
        source: &'a Node,
        path: &PropertyPath,
        fallback: Value,
    ) -> Result<Value, EvalError> {
        match self.predict(source, path) {
            result @ (Ok(_) | Err(EvalError::Uncomputed(_))) => result,
            Err(_) => Ok(fallback),
        }
    }

    fn stored(&self, source: &Node) -> Option<&'a Object> {
        let entry = self.view.journal.entry(source.entry?)?;
        (entry.status == Status::Live).then_some(&*entry.object)
    }

    /// Follows a reference's path through an object's outputs, and through any resource in them.
    fn follow(
        &self,
        reference: &Reference,
        object: &'a Object,
        partial: bool,
    ) -> Result<Value, EvalError> {
        let mut at = Position::Object(object, partial);
        let mut secret = false;
        for (depth, segment) in reference.path.0.iter().enumerate() {
            if let Position::Value(value) = at {
                secret |= matches!(value, Value::Secret(_));
                at = match value.revealed() {
                    Value::Unknown => return Ok(Value::Unknown.secret_if(secret)),
                    Value::Resource(other) => {
                        let outputs = self.view.graph.source(&other.urn).and_then(Node::outputs);
                        let Outputs { object, partial } =
                            outputs.ok_or_else(|| EvalError::Needs(other.urn.clone()))?;
                        Position::Object(object, *partial)
                    }
                    plain => Position::Value(plain),
                };
            }
            if let Some(value) = at.child(segment) {
                at = Position::Value(value);
                continue;
            }
            if let Position::Object(object, object_is_partial) = at {
                let wants_id =
                    *segment == Segment::Key("id".into()) && depth + 1 == reference.path.0.len();
                if wants_id && let Some(id) = &object.id {
                    return Ok(Value::from(id.as_str()).secret_if(secret));
                }
                if object_is_partial || wants_id && self.view.rules.is_dry() {
                    return Ok(Value::Unknown);
                }
            }
            if reference.optional {
                return Ok(Value::Null);
            }
            // A survey answers from the state, where an output that the apply will add is missing.
            if partial || self.view.rules.answers_from_state() {
                return Ok(Value::Unknown);
            }
            let (resource, path) = (reference.urn.clone(), reference.path.clone());
            let found = at.shape(segment, secret);
            return Err(EvalError::Invalid(ExprFault::NoSuchPath { resource, path, depth, found }));
        }
        let value = match at {
            Position::Object(_, true) => Value::Unknown,
            Position::Object(object, false) => Value::Map(object.outputs.clone()),
            Position::Value(value) => value.clone().secret_if(secret),
        };
        Ok(if self.withholds { value.withholding(&mut Value::is_secret) } else { value })
    }
}

#[derive(Clone, Copy)]
enum Position<'a> {
    /// With whether its outputs are partial.
    Object(&'a Object, bool),
    Value(&'a Value),
}

impl<'a> Position<'a> {
    fn child(self, segment: &Segment) -> Option<&'a Value> {
        match (self, segment) {
            (Self::Object(object, _), Segment::Key(key)) => object.outputs.get(key),
            (Self::Value(Value::Map(map)), Segment::Key(key)) => map.get(key),
            (Self::Value(Value::List(items)), Segment::Index(index)) => items.get(*index),
            _ => None,
        }
    }

    /// What is here instead of `wanted`.
    fn shape(self, wanted: &Segment, secret: bool) -> Shape {
        let of_map = |map: &Map<Value>| {
            let nearest = match wanted {
                Segment::Key(key) => nearest(key, map.keys().map(String::as_str)).map(String::from),
                _ => None,
            };
            Shape::Map { keys: map.keys().cloned().collect(), nearest }
        };
        match self {
            Self::Value(value) if secret => Shape::Secret(value.type_name()),
            Self::Object(Object { outputs: map, .. }, _) | Self::Value(Value::Map(map)) => {
                of_map(map)
            }
            Self::Value(Value::List(items)) => Shape::List(items.len()),
            Self::Value(value) => Shape::Other(value.type_name()),
        }
    }
}

impl Environment for Evaluator<'_> {
    fn budget(&mut self) -> &mut Budget {
        &mut self.budget
    }

    fn read(&mut self, reference: &Reference) -> Result<Value, EvalError> {
        let needs = || EvalError::Needs(reference.urn.clone());
        let Some(source) = self.view.graph.source(&reference.urn) else {
            return if self.assume == Assume::Unknown { Ok(Value::Unknown) } else { Err(needs()) };
        };
        let Some(outputs) = source.outputs() else {
            return match (self.assume, self.stored(source)) {
                (Assume::Unknown, _) if self.in_link => Ok(Value::Unknown),
                (Assume::Unknown, _) => self.predict_or(source, &reference.path, Value::Unknown),
                (Assume::Stored, Some(object)) => self.follow(reference, object, false),
                (Assume::Stored, None) if self.in_link || source.is_stored() => Err(needs()),
                _ => self.predict(source, &reference.path),
            };
        };
        let value = self.follow(reference, &outputs.object, outputs.partial)?;
        // A configuration takes all of the outputs, and knows which of them it uses.
        let is_part_of_stack = reference.urn.is_stack_outputs() && !reference.path.0.is_empty();
        if is_part_of_stack && !self.view.rules.is_dry() && value.has_unknown() {
            return Err(EvalError::Invalid(ExprFault::Withheld));
        }
        // A preview may not know an output that the first step was rightly sure of.
        let was_predicted = !self.in_link && self.view.graph.is_cut(self.node, source.urn());
        if was_predicted && value.has_unknown() {
            return self.predict_or(source, &reference.path, value);
        }
        Ok(value)
    }

    fn name(&mut self, prefix: &str) -> Result<String, EvalError> {
        let View { journal, deletes, .. } = self.view;
        let owner = self.predicting.last().unwrap_or(&self.node);
        if !owner.is(Kind::Managed) {
            return Err(EvalError::Invalid(ExprFault::NameOfUnmanaged));
        }
        let fresh = || seed::name(journal, owner.urn(), prefix);
        if owner.urn() != self.node.urn() {
            let entry = owner.entry.and_then(|id| journal.entry(id));
            let staying = entry.filter(|it| {
                it.status == Status::Live && !it.tainted && !deletes.is_scheduled(it.id)
            });
            return Ok(staying.and_then(|it| it.names.get(prefix).cloned()).unwrap_or_else(fresh));
        }
        let kept = || self.kept.get(prefix).cloned().unwrap_or_else(fresh);
        Ok(self.names.entry(prefix.into()).or_insert_with(kept).clone())
    }

    fn computed(&mut self, computation: Computation) -> Result<Value, EvalError> {
        match self.view.computations.result(&computation) {
            Some(result) => result.clone().map_err(EvalError::ComputationFailed),
            None => Err(EvalError::Uncomputed(computation)),
        }
    }

    fn deferred(&mut self, value: &Expr, initial: &Expr) -> Result<Value, EvalError> {
        let held_back = |(reference, _): &(&Reference, bool)| match self.assume {
            Assume::Initial => !self.view.graph.has_outputs(&reference.urn),
            Assume::Unlinked => self.view.graph.is_cut(self.node, &reference.urn),
            Assume::Unknown | Assume::Stored => false,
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
