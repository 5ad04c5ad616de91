//! The things that a plugin's resource manages by itself, such as the contents of a Terraform module.
//!
//! Pulumi stores each as a resource of its own. They can only change or go with their owner, so
//! resmon keeps them in its private notes.

use std::collections::BTreeMap;

use resmon_model::Properties;
use serde::{Deserialize, Serialize};

use crate::values::{Author, Raw, Reader, ValueError, Writer};

/// By type and name.
pub type Views = BTreeMap<(String, String), View>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct View {
    pub inputs: Properties,
    pub outputs: Properties,
}

/// This is a stored format.
#[derive(Serialize, Deserialize)]
struct Notes<V> {
    views: Vec<Stored<V>>,
}

#[derive(Serialize, Deserialize)]
struct Stored<V> {
    r#type: String,
    name: String,
    inputs: BTreeMap<String, V>,
    outputs: BTreeMap<String, V>,
}

pub fn to_private(views: &Views) -> Vec<u8> {
    let mut writer = Writer::new(None);
    let stored = |((r#type, name), view): (&(String, String), &View)| {
        let (inputs, outputs) =
            (writer.properties(&view.inputs).ok()?, writer.properties(&view.outputs).ok()?);
        Some(Stored { r#type: r#type.clone(), name: name.clone(), inputs, outputs })
    };
    match Vec::from_iter(views.iter().filter_map(stored)) {
        views if views.is_empty() => Vec::new(),
        views => serde_json::to_vec(&Notes { views }).unwrap_or_default(),
    }
}

/// Empty if the notes are of another kind.
pub fn from_private(private: &[u8]) -> Views {
    let Ok(Notes::<Raw> { views }) = serde_json::from_slice(private) else { return Views::new() };
    let no_key = || Err(ValueError::Damaged("a view's secret is encrypted"));
    let mut reader = Reader::new(Box::new(no_key), usize::MAX, usize::MAX);
    let mut properties = |raw: BTreeMap<String, Raw>| -> Option<Properties> {
        raw.into_iter()
            .map(|(key, raw)| Some((key, reader.value(&raw, Author::Resmon).ok()?)))
            .collect()
    };
    let view = |it: Stored<Raw>| {
        Some((
            (it.r#type, it.name),
            View { inputs: properties(it.inputs)?, outputs: properties(it.outputs)? },
        ))
    };
    views.into_iter().filter_map(view).collect()
}
