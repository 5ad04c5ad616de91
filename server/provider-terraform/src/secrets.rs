//! Secret marks. A provider neither takes nor returns them, so they are put back on what it says.

use resmon_model::{Echoes, Properties, PropertyPath, Segment, Value};

use crate::schema::{Attribute, Attributes, Type};

/// Anything shorter is a stand-in such as `test`, and masking that would garble messages.
const SHORTEST_CREDENTIAL: usize = 12;

/// Marks the settings that are named like credentials. Terraform never shows or stores a provider's
/// settings, so many schemas do not call them sensitive.
pub(crate) fn mark_credentials(name: &str, value: &mut Value) {
    let endings = ["credentials", "key", "password", "secret", "token"];
    match value {
        Value::String(text) if text.len() >= SHORTEST_CREDENTIAL => {
            *value = std::mem::take(value).secret_if(endings.iter().any(|it| name.ends_with(it)));
        }
        Value::List(items) => items.iter_mut().for_each(|item| mark_credentials(name, item)),
        Value::Map(map) => map.iter_mut().for_each(|(name, item)| mark_credentials(name, item)),
        _ => {}
    }
}

/// Marks what the schema calls sensitive or write-only, and returns the paths of the latter.
/// The properties may have any of the shapes that [`crate::convert`] accepts.
pub(crate) fn mark_sensitive(properties: &mut Properties, shape: &Type) -> Vec<PropertyPath> {
    let mut write_only = Vec::new();
    if let Type::Object(attributes) = shape {
        mark_fields(properties, attributes, &PropertyPath::default(), &mut write_only);
    }
    write_only
}

fn mark_fields(
    fields: &mut Properties,
    attributes: &Attributes,
    at: &PropertyPath,
    write_only: &mut Vec<PropertyPath>,
) {
    for (name, value) in fields.iter_mut().filter(|(_, value)| !value.is_null()) {
        let Some(attribute) = attributes.get(name) else { continue };
        let at = at.join(Segment::Key(name.clone()));
        if attribute.write_only {
            write_only.push(at);
        } else {
            mark_inside(value, &attribute.shape, &at, write_only);
        }
        // The marks inside it stay, since Terraform's state lists those as well.
        if is_hidden(attribute) {
            *value = std::mem::take(value).secret();
        }
    }
}

fn mark_inside(
    value: &mut Value,
    shape: &Type,
    at: &PropertyPath,
    write_only: &mut Vec<PropertyPath>,
) {
    if !shape.any_attribute(is_hidden) {
        return;
    }
    match (&mut *value, shape) {
        (Value::Secret(inner), _) => {
            mark_inside(inner, shape, at, write_only);
            *value = value.without_secrets().secret();
        }
        (Value::Map(fields), Type::Object(attributes)) => {
            mark_fields(fields, attributes, at, write_only);
        }
        (Value::Map(entries), Type::Map(element)) => {
            for (key, entry) in entries.iter_mut() {
                mark_inside(entry, element, &at.join(Segment::Key(key.clone())), write_only);
            }
        }
        (Value::Map(_), Type::List(element) | Type::Set(element)) => {
            mark_inside(value, element, at, write_only);
        }
        (Value::List(items), Type::List(element) | Type::Set(element)) => {
            for (index, item) in items.iter_mut().enumerate() {
                mark_inside(item, element, &at.join(Segment::Index(index)), write_only);
            }
        }
        // JSON text cannot be marked in part.
        (Value::String(_), _) => {
            if shape.any_attribute(|attribute| attribute.write_only) {
                write_only.push(at.clone());
            }
            hide(value);
        }
        _ => {}
    }
}

fn is_hidden(attribute: &Attribute) -> bool {
    attribute.sensitive || attribute.write_only
}

fn hide(value: &mut Value) {
    if !value.is_null() {
        *value = value.without_secrets().secret();
    }
}

/// What an object's outputs must not give away.
#[derive(Default)]
pub(crate) struct Secrets<'a> {
    /// Each output is secret where one of these is.
    patterns: Vec<&'a Properties>,
    echoes: Echoes,
}

impl<'a> Secrets<'a> {
    /// Adds inputs, whose secrets are also recognized where a provider has copied them.
    pub fn with_inputs(mut self, inputs: &'a Properties) -> Self {
        self.echoes.learn(inputs);
        self.with_outputs(inputs)
    }

    pub fn with_outputs(mut self, outputs: &'a Properties) -> Self {
        self.patterns.push(outputs);
        self
    }

    /// Adds the outputs that stand in for inputs, because changes to those are ignored.
    pub fn with_kept(mut self, outputs: &'a Properties, ignored: &[PropertyPath]) -> Self {
        for (name, output) in outputs.iter() {
            if ignored.iter().any(|path| path.overlaps(&PropertyPath::key(name))) {
                self.echoes.learn(&Properties::from([(name.clone(), output.clone())]));
            }
        }
        self
    }

    pub fn mark(&self, mut outputs: Properties, shape: &Type) -> Properties {
        mark_sensitive(&mut outputs, shape);
        for (name, output) in outputs.iter_mut() {
            let shape = shape.attribute(name).map_or(&Type::Dynamic, |it| &it.shape);
            for pattern in self.patterns.iter().filter_map(|pattern| pattern.get(name)) {
                mark_like(output, pattern, shape);
            }
            self.mark_echoes(output);
        }
        outputs
    }

    fn mark_echoes(&self, output: &mut Value) {
        match output {
            Value::String(text) if self.echoes.shows_in(text) => hide(output),
            Value::List(items) => items.iter_mut().for_each(|item| self.mark_echoes(item)),
            Value::Map(fields) => fields.values_mut().for_each(|field| self.mark_echoes(field)),
            _ => {}
        }
    }
}

/// Marks `output` where `pattern` is secret. Where the two cannot be lined up, it marks the whole.
fn mark_like(output: &mut Value, pattern: &Value, shape: &Type) {
    if !pattern.has_secret() {
        return;
    }
    let element = shape.element().unwrap_or(&Type::Dynamic);
    match (&mut *output, pattern) {
        (Value::Secret(_), _) => {}
        (Value::Map(fields), Value::Map(patterns)) => {
            for (key, field) in fields.iter_mut() {
                let shape = shape.attribute(key).map_or(element, |attribute| &attribute.shape);
                if let Some(pattern) = patterns.get(key) {
                    mark_like(field, pattern, shape);
                }
            }
        }
        (Value::List(items), Value::Map(_)) => {
            items.iter_mut().for_each(|item| mark_like(item, pattern, element));
        }
        // A set comes back in any order, so any pattern may be any element's.
        (Value::List(items), Value::List(patterns)) if !line_up(items, patterns, shape) => {
            for item in items {
                patterns.iter().for_each(|pattern| mark_like(item, pattern, element));
            }
        }
        (Value::List(items), Value::List(patterns)) => {
            items.iter_mut().zip(patterns).for_each(|(item, it)| mark_like(item, it, element));
        }
        _ => hide(output),
    }
}

fn line_up(items: &[Value], patterns: &[Value], shape: &Type) -> bool {
    let unchanged = || items.iter().zip(patterns).all(|(item, pattern)| item.same_as(pattern));
    items.len() == patterns.len() && (!matches!(shape, Type::Set(_)) || unchanged())
}

/// A provider's path as the program would write it: it leaves out the index where `inputs` have one
/// map for a list, and stops at a secret, whose keys are secret too.
pub(crate) fn as_written(
    path: &PropertyPath,
    inputs: &Properties,
    outputs: &Properties,
) -> PropertyPath {
    let is_secret =
        |path: &PropertyPath, within| matches!(path.get(within), Some(Value::Secret(_)));
    let (mut written, mut full) = (PropertyPath::default(), PropertyPath::default());
    for step in &path.0 {
        if is_secret(&written, inputs) || is_secret(&full, outputs) {
            break;
        }
        full.0.push(step.clone());
        if !matches!((step, written.get(inputs)), (Segment::Index(_), Some(Value::Map(_)))) {
            written.0.push(step.clone());
        }
    }
    written
}
