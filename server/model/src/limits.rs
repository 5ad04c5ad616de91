//! How much a daemon takes on, and how values are measured against that.

use crate::{Properties, Value};

/// Each `max_` has a flag of the same name.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub max_resource_bytes: usize,
    pub max_stack_bytes: usize,
    pub max_depth: u16,
    pub max_resources: usize,
    pub max_runs: usize,
    /// What the process can have, in bytes.
    pub memory: usize,
}

/// The limit that a value is beyond. Completes a sentence that starts with what the value is.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Excess {
    #[error("larger than the limit of {0} bytes (--max-resource-bytes)")]
    Bytes(usize),
    #[error("larger than the limit of {0} bytes (--max-stack-bytes)")]
    StackBytes(usize),
    #[error("nested deeper than the limit of {0} (--max-depth)")]
    Depth(u16),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Size {
    /// About the memory that it takes: [`Size::ITEM`] for each item, and its key and text.
    pub bytes: usize,
    /// The most lists and maps around any item.
    pub depth: usize,
}

impl Limits {
    /// So much of each resource does not count against `max_stack_bytes`, since the limit on their
    /// number bounds that.
    pub const STACK_ALLOWANCE: usize = 16 << 10;

    pub const DEFAULT: Self = Self {
        max_resource_bytes: 64 << 20,
        max_stack_bytes: 512 << 20,
        max_depth: 128,
        max_resources: 1_000_000,
        max_runs: 256,
        memory: usize::MAX,
    };

    /// For the inputs or the outputs of one resource.
    pub fn check(&self, size: Size) -> Result<(), Excess> {
        if size.depth > self.max_depth.into() {
            return Err(Excess::Depth(self.max_depth));
        }
        if size.bytes > self.max_resource_bytes {
            return Err(Excess::Bytes(self.max_resource_bytes));
        }
        Ok(())
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl Size {
    pub const ITEM: usize = 32;

    pub fn of(value: &Value) -> Self {
        let mut size = Self::default();
        size.add(value, 0);
        size
    }

    pub fn of_all(properties: &Properties) -> Self {
        let mut size = Self::default();
        size.add_all(properties, 0);
        size
    }

    fn add(&mut self, value: &Value, depth: usize) {
        self.bytes += Self::ITEM;
        self.depth = self.depth.max(depth);
        match value.revealed() {
            Value::String(text) => self.bytes += text.len(),
            Value::Number(number) => self.bytes += number.text_held(),
            Value::List(items) => items.iter().for_each(|item| self.add(item, depth + 1)),
            Value::Map(fields) => self.add_all(fields, depth + 1),
            Value::Resource(reference) => {
                self.bytes += reference.package_version.len();
                self.add(&reference.id, depth);
            }
            Value::Null | Value::Bool(_) | Value::Unknown | Value::Secret(_) => {}
        }
    }

    fn add_all(&mut self, fields: &Properties, depth: usize) {
        for (key, field) in fields {
            self.bytes += key.len();
            self.add(field, depth);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn items_keys_and_text_count_and_secret_marks_do_not() {
        let value = Value::from(json!({"ab": [null, "xyz"], "c": 1}));
        let size = Size { bytes: 5 * Size::ITEM + "abxyzc".len(), depth: 2 };
        assert_eq!([Size::of(&value), Size::of(&value.secret())], [size; 2]);
    }
}
