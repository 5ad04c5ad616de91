//! Schemas as text for a terminal.

use resmon_provider_terraform::{Attribute, Catalog, Kind, Schema, Type};

use crate::{Entry, Role, is_single, one_line};

/// Below this, only the names of objects are shown: a few types nest tens of thousands.
const DEEPEST: usize = 6;
const WIDTH: usize = 100;

/// What an attribute is a part of.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Resource,
    Input,
    Output,
}

impl Place {
    fn admits(self, name: &str, attribute: &Attribute) -> bool {
        self != Self::Output && attribute.is_input(name, self == Self::Resource)
    }
}

pub(crate) fn entries(entries: &[Entry]) -> String {
    let section = |entry: &Entry| {
        let (kind, place) = match entry.role {
            Role::Resource => (Kind::Resource, Place::Resource),
            _ => (Kind::DataSource, Place::Input),
        };
        let mut text = format!("{} ({})\n", one_line(&entry.token), kind.noun());
        prose(&entry.schema.description, 0, &mut text);
        text.push('\n');
        attributes(&entry.schema.shape, place, 1, &mut text);
        text
    };
    entries.iter().map(section).collect::<Vec<_>>().join("\n")
}

pub(crate) fn provider(package: &str, settings: &Schema, catalog: &Catalog) -> String {
    let mut text = format!("Settings of {package}:\n");
    attributes(&settings.shape, Place::Input, 1, &mut text);
    for (kind, title) in [(Kind::Resource, "Resource types"), (Kind::DataSource, "Data sources")] {
        text += &format!("\n{title}:\n");
        text.extend(catalog.names(kind).map(|name| format!("  {}\n", one_line(name))));
    }
    let ephemerals: Vec<_> = catalog.names(Kind::Ephemeral).collect();
    let functions = catalog.function_names().collect();
    for (title, names) in [("Ephemeral resources", ephemerals), ("Functions", functions)] {
        if !names.is_empty() {
            text += &format!("\n{title}:\n");
            text.extend(names.iter().map(|name| format!("  {}\n", one_line(name))));
        }
    }
    text
}

/// Lists what is required, then what is optional, and then the outputs.
fn attributes(shape: &Type, place: Place, depth: usize, text: &mut String) {
    let mut all: Vec<_> = shape.attributes().into_iter().flatten().collect();
    all.sort_by_key(|(name, it)| (!it.required, !place.admits(name, it)));
    for (name, attribute) in all {
        let kind = if is_single(attribute) { "object".into() } else { kind(&attribute.shape) };
        let is_input = place.admits(name, attribute);
        let traits = traits(attribute, is_input);
        *text += &format!("{}{}: {kind} ({traits})\n", "  ".repeat(depth), one_line(name));
        prose(&attribute.description, depth + 2, text);
        if depth < DEEPEST {
            let inner = if is_input { Place::Input } else { Place::Output };
            attributes(&attribute.shape, inner, depth + 1, text);
        }
    }
}

fn kind(shape: &Type) -> String {
    match shape {
        Type::String => "string".into(),
        Type::Number => "number".into(),
        Type::Bool => "boolean".into(),
        Type::Dynamic => "any".into(),
        Type::List(element) => format!("list of {}", kind(element)),
        Type::Set(element) => format!("set of {}", kind(element)),
        Type::Map(element) => format!("map of {}", kind(element)),
        Type::Tuple(elements) => {
            format!("[{}]", elements.iter().map(kind).collect::<Vec<_>>().join(", "))
        }
        Type::Object(_) => "object".into(),
    }
}

fn traits(attribute: &Attribute, is_input: bool) -> String {
    let traits = [
        (attribute.required, "required"),
        (!attribute.required && is_input, "optional"),
        (!is_input, "output"),
        (attribute.computed && is_input, "computed if unset"),
        (attribute.sensitive, "secret"),
        (attribute.write_only, "write-only"),
        (attribute.deprecated, "deprecated"),
    ];
    traits.iter().filter_map(|(holds, word)| holds.then_some(*word)).collect::<Vec<_>>().join(", ")
}

fn prose(description: &str, depth: usize, text: &mut String) {
    let indent = "  ".repeat(depth);
    let mut lines: Vec<String> = Vec::new();
    for word in one_line(description).split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < WIDTH => line.extend([" ", word]),
            _ => lines.push(format!("{indent}{word}")),
        }
    }
    text.extend(lines.into_iter().map(|line| line + "\n"));
}
