//! Inputs as the program wrote them, before the outputs that they read are known.

use std::collections::BTreeMap;

use resmon_model::{PropertyPath, Urn, Value};

pub type Inputs = BTreeMap<String, Expr>;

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
