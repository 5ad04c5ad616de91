//! Small pieces for table tests.

use resmon_model::{Entry, EntryId, Kind, Object, Properties, PropertyPath, StackName, Urn};

use crate::expr::{Expr, Inputs, Reference};
use crate::program::{Registration, RegistrationKind};

pub fn stack() -> StackName {
    StackName::new("shop", "dev").unwrap()
}

pub fn urn(name: &str) -> Urn {
    stack().urn(None, "cloud:index:Thing", name).unwrap()
}

pub fn properties(pairs: &[(&str, &str)]) -> Properties {
    pairs.iter().map(|(key, value)| ((*key).to_owned(), (*value).into())).collect()
}

/// A live object whose id is its name.
pub fn entry(id: u64, name: &str) -> Entry {
    let values = properties(&[("name", name)]);
    let object =
        Object { id: Some(name.into()), inputs: values.clone(), outputs: values, private: vec![] };
    Entry::new(EntryId(id), urn(name), Kind::Managed, object)
}

pub fn registration(name: &str, inputs: &[(&str, Expr)]) -> Registration {
    let inputs: Inputs = inputs.iter().map(|(key, it)| ((*key).to_owned(), it.clone())).collect();
    Registration::new(urn(name), RegistrationKind::Managed, inputs)
}

pub fn read(name: &str, output: &str) -> Expr {
    Expr::Reference(Reference { urn: urn(name), path: PropertyPath::key(output), optional: false })
}
