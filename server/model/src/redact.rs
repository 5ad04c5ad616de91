use std::borrow::Cow;
use std::collections::HashSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::Value;
use crate::search::Needles;

/// What stands where a secret would.
pub const MASK: &str = "[secret]";
/// Masking anything shorter would garble messages, and the gaps would give the secret away.
const SHORTEST: usize = 4;
/// All but the unreserved characters of RFC 3986.
const ESCAPED_IN_URLS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Masks known secrets in free text, such as a provider's error or a program's log.
#[derive(Default)]
pub struct Redactor {
    secrets: HashSet<String>,
    /// Learnt since the last redaction.
    fresh: Vec<String>,
    spellings: Needles,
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
            self.secrets.insert(secret.into());
            self.fresh.push(secret.into());
        }
    }

    pub fn redact<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        if self.secrets.is_empty() || text.is_empty() {
            return text.into();
        }
        for secret in std::mem::take(&mut self.fresh) {
            for spelling in spellings(&secret) {
                self.spellings.insert(spelling);
            }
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

fn spellings(secret: &str) -> HashSet<String> {
    // Output arrives line by line, so a key of many lines never shows up whole.
    let lines =
        secret.lines().map(str::trim).filter(|line| line.len() >= 2 * SHORTEST).map(str::to_owned);
    quotings(secret).into_iter().chain(lines).collect()
}

/// The ways in which programs and servers quote text back.
pub(crate) fn quotings(secret: &str) -> HashSet<String> {
    let json = |text: &str| {
        let quoted = serde_json::Value::from(text).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    let url = utf8_percent_encode(secret, ESCAPED_IN_URLS).to_string();
    let (mut ascii, escaped) = (String::new(), json(secret));
    for unit in escaped.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => ascii.push(byte.into()),
            _ => ascii.push_str(&format!("\\u{unit:04x}")),
        }
    }
    HashSet::from([
        secret.to_owned(),
        json(&escaped),
        ascii,
        escaped.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026"),
        escaped.replace("\\\"", "\""),
        escaped.replace("\\\"", "\"").replace('\'', "\\'"),
        secret.replace('\'', "''"),
        secret.replace('"', "\"\""),
        secret.replace('\'', "'\\''"),
        secret
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
            .replace('"', "&quot;"),
        url.replace("%20", "+"),
        url,
        escaped,
        STANDARD_NO_PAD.encode(secret),
    ])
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
    fn overlapping_secrets_leave_nothing_showing() {
        let mut redactor = Redactor::default();
        redactor.learn_text("abcdef");
        assert_eq!(redactor.redact("<abcdefghi>"), "<[secret]ghi>");
        redactor.learn_text("defghi");
        assert_eq!(redactor.redact("<abcdefghi>"), "<[secret]>");
    }
}
