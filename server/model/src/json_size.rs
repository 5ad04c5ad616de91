//! What reading a JSON document would take, found before it is read.

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct JsonSize {
    /// About how many members its lists and maps have.
    pub items: usize,
    /// The bytes in its strings.
    pub text: usize,
    bytes: usize,
}

impl JsonSize {
    /// The memory that an item takes beside its text.
    pub const ITEM: usize = 96;

    /// The document need not be valid.
    pub fn of(document: &str) -> Self {
        let mut size = Self { bytes: document.len(), ..Self::default() };
        let (mut in_string, mut escaped) = (false, false);
        for &byte in document.as_bytes() {
            size.text += usize::from(in_string);
            match byte {
                _ if escaped => escaped = false,
                b'\\' => escaped = true,
                b'"' => in_string = !in_string,
                b',' | b'[' | b'{' if !in_string => size.items += 1,
                _ => {}
            }
        }
        size
    }

    /// Roughly the most memory that it takes at once: as it is, parsed, and on its way to a store.
    pub fn memory(self) -> usize {
        self.bytes + 3 * self.text + Self::ITEM * self.items
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn punctuation_in_a_string_is_no_item() {
        assert_eq!(JsonSize::of(r#"{"a,\"[": [1, 2, "\\"], "b": 3}"#).items, 5);
    }
}
