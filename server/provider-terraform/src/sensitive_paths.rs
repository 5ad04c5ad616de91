//! The paths that Terraform would call sensitive in an object's state.
//!
//! It plans an update if they are not just those of the configuration and the schema. So they come
//! from the inputs: an output is also secret here if it merely repeats a secret, or once was one.

use std::collections::BTreeMap;

use resmon_model::{Object, PropertyPath, Segment, Value};

use crate::record::Notes;
use crate::schema::Type;

/// Terraform tells an object's attribute from a map's key.
#[derive(Clone, Debug, PartialEq)]
pub enum PathStep {
    Attribute(String),
    Key(String),
    Index(usize),
}

#[derive(Default)]
pub struct SensitivePaths {
    pub paths: Vec<Vec<PathStep>>,
    /// One of them goes through a value whose type is not known.
    pub is_guessed: bool,
}

impl SensitivePaths {
    /// `shape` is that of the object's type, if its schema is at hand.
    pub fn of(object: &Object, shape: Option<&Type>) -> Self {
        let slots = Notes::from_bytes(&object.private).unwrap_or_default().types;
        let mut walk = Walk { slots, ..Walk::default() };
        // An import has no inputs yet, and keeps its marks on its outputs.
        let marked = if object.inputs.is_empty() { &object.outputs } else { &object.inputs };
        for (name, output) in &object.outputs {
            let attribute = shape.and_then(|shape| shape.attribute(name));
            let part = Part {
                value: output,
                // Inputs leave out what is null.
                marks: marked.get(name).or(output.is_null().then_some(output)),
                shape: attribute.map(|it| &it.shape),
                is_sensitive: attribute.is_some_and(|it| it.sensitive),
            };
            walk.visit(PathStep::Attribute(name.clone()), &part);
        }
        walk.found
    }
}

#[derive(Default)]
struct Walk {
    slots: BTreeMap<String, String>,
    at: Vec<PathStep>,
    found: SensitivePaths,
}

struct Part<'a> {
    value: &'a Value,
    marks: Option<&'a Value>,
    shape: Option<&'a Type>,
    is_sensitive: bool,
}

impl Walk {
    fn visit(&mut self, step: PathStep, part: &Part) {
        self.at.push(step);
        let slot = match part.shape {
            None | Some(Type::Dynamic) => self.slot(),
            _ => None,
        };
        let shape = slot.as_ref().or(part.shape);
        let mut is_marked = part.is_sensitive || matches!(part.marks, Some(Value::Secret(_)));
        let earlier = self.found.paths.len();
        self.visit_inside(part.value.revealed(), part.marks.map(Value::revealed), shape);
        let has_marks_inside = self.found.paths.len() > earlier;
        self.found.is_guessed |= has_marks_inside && shape.is_none();
        // A set's elements have no places, so it takes their marks.
        if matches!(shape, Some(Type::Set(_))) {
            is_marked |= has_marks_inside || part.marks.is_some_and(Value::has_secret);
            self.found.paths.truncate(earlier);
        }
        if is_marked {
            self.found.paths.insert(earlier, self.at.clone());
        }
        self.at.pop();
    }

    fn visit_inside(&mut self, value: &Value, marks: Option<&Value>, shape: Option<&Type>) {
        let element = shape.and_then(Type::element);
        match value {
            Value::Map(fields) => {
                // What is in a list is most often a block.
                let is_object = match shape {
                    Some(shape) => matches!(shape, Type::Object(_)),
                    None => matches!(self.at.last(), Some(PathStep::Index(_))),
                };
                let step = if is_object { PathStep::Attribute } else { PathStep::Key };
                for (key, value) in fields {
                    let attribute = shape.and_then(|shape| shape.attribute(key));
                    let part = Part {
                        value,
                        marks: if let Some(Value::Map(marks)) = marks {
                            marks.get(key)
                        } else {
                            None
                        },
                        shape: attribute.map(|it| &it.shape).or(element),
                        is_sensitive: attribute.is_some_and(|it| it.sensitive),
                    };
                    self.visit(step(key.clone()), &part);
                }
            }
            Value::List(items) => {
                for (index, value) in items.iter().enumerate() {
                    let marks = match marks {
                        Some(Value::List(marks)) => marks.get(index),
                        // One map may stand for a list of blocks.
                        other => other.filter(|_| index == 0),
                    };
                    let shape = match shape {
                        Some(Type::Tuple(elements)) => elements.get(index),
                        _ => element,
                    };
                    let part = Part { value, marks, shape, is_sensitive: false };
                    self.visit(PathStep::Index(index), &part);
                }
            }
            _ => {}
        }
    }

    /// The type of what fills the dynamic slot here, if this is one.
    fn slot(&self) -> Option<Type> {
        if self.slots.is_empty() {
            return None;
        }
        let segment = |step: &PathStep| match step {
            PathStep::Attribute(key) | PathStep::Key(key) => Segment::Key(key.clone()),
            PathStep::Index(index) => Segment::Index(*index),
        };
        let path = PropertyPath(self.at.iter().map(segment).collect());
        Type::parse(self.slots.get(&path.to_string())?.as_bytes()).ok()
    }
}
