use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use crate::Value;
use crate::quoting::Spellings;

/// What stands where a secret would.
pub const MASK: &str = "[secret]";
/// Masking anything shorter would garble messages, and the gaps would give the secret away.
const SHORTEST: usize = 4;

/// Masks known secrets in free text, such as a provider's error or a program's log.
#[derive(Default)]
pub struct Redactor {
    secrets: HashSet<Arc<str>>,
    spellings: Spellings,
}

impl Redactor {
    /// Remembers every secret inside `value`.
    pub fn learn(&mut self, value: &Value) {
        value.any(&mut |part| {
            if let Value::Secret(secret) = part {
                self.learn_leaves(secret);
            }
            false
        });
    }

    fn learn_leaves(&mut self, secret: &Value) {
        secret.any(&mut |leaf| {
            match leaf {
                Value::String(text) => self.learn_text(text),
                Value::Number(number) => self.learn_text(&number.to_string()),
                _ => {}
            }
            false
        });
    }

    pub fn learn_text(&mut self, secret: &str) {
        if secret.len() >= SHORTEST && !self.secrets.contains(secret) {
            let secret = Arc::from(secret);
            self.spellings.add_quotings(&secret);
            // Output arrives line by line, so a key of many lines never shows up whole.
            self.spellings.add_lines(&secret);
            self.secrets.insert(secret);
        }
    }

    pub fn redact<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        if self.secrets.is_empty() || text.is_empty() {
            return text.into();
        }
        let mut spans = Vec::new();
        self.spellings.find(text, |place| {
            spans.push((place.start, place.end));
            false
        });
        if spans.is_empty() {
            return text.into();
        }
        spans.sort_unstable();
        let (mut masked, mut done) = (String::new(), 0);
        for (start, end) in spans {
            if start >= done {
                masked.extend([&text[done..start], MASK]);
            }
            done = done.max(end);
        }
        (masked + &text[done..]).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_however_it_is_quoted() {
        let mut redactor = Redactor::default();
        redactor.learn(&Value::List(vec!["plain".into(), Value::from("it's \"é\" <1>").secret()]));
        for quoted in [
            r#"it's "é" <1>"#,
            r#"it's \"\u00e9\" <1>"#,
            r#"it''s "é" <1>"#,
            "it%27s+%22%C3%A9%22+%3C1%3E",
        ] {
            assert_eq!(redactor.redact(&format!("plain {quoted}!")), "plain [secret]!");
        }
    }

    #[test]
    fn a_key_is_masked_line_by_line_and_whole_whatever_was_searched_before() {
        let (mut redactor, key) = (Redactor::default(), "a long first line\n  last line\nend");
        redactor.learn_text(key);
        assert_eq!(redactor.redact("last line"), MASK);
        assert_eq!(redactor.redact("a long first line"), MASK);
        assert_eq!(redactor.redact(&key.replace('\n', "\\n")), MASK);
    }

    #[test]
    fn overlapping_secrets_leave_nothing_showing() {
        let mut redactor = Redactor::default();
        redactor.learn_text("abcdef");
        assert_eq!(redactor.redact("<abcdefghi>"), "<[secret]ghi>");
        redactor.learn_text("defghi");
        assert_eq!(redactor.redact("<abcdefghi>"), "<[secret]>");
    }
}
