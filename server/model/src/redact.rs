use std::borrow::Cow;
use std::collections::HashSet;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use crate::Value;

/// What stands where a secret would.
pub const MASK: &str = "[secret]";
/// Masking anything shorter would garble messages, and the gaps would give the secret away.
const SHORTEST: usize = 4;

/// Masks known secrets in free text, such as a provider's error or a program's log.
#[derive(Default)]
pub struct Redactor {
    secrets: HashSet<String>,
    /// Learnt since the last redaction.
    fresh: Vec<String>,
    /// Each with its secrets, and over twice the size of the next, so that a secret is compiled
    /// a logarithmic number of times.
    matchers: Vec<(Vec<String>, Option<AhoCorasick>)>,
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
        self.compile_fresh();
        let mut spans = Vec::new();
        for (_, matcher) in &self.matchers {
            let Some(matcher) = matcher else { return MASK.into() };
            spans.extend(
                matcher.find_overlapping_iter(text).map(|found| (found.start(), found.end())),
            );
        }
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

    fn compile_fresh(&mut self) {
        let mut secrets = std::mem::take(&mut self.fresh);
        if secrets.is_empty() {
            return;
        }
        while let Some((smaller, _)) =
            self.matchers.pop_if(|(last, _)| last.len() <= 2 * secrets.len())
        {
            secrets.extend(smaller);
        }
        let patterns = secrets.iter().flat_map(|secret| spellings(secret));
        let matcher =
            AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(patterns).ok();
        self.matchers.push((secrets, matcher));
    }
}

/// The ways in which programs and servers quote text back.
fn spellings(secret: &str) -> HashSet<String> {
    let json = |text: &str| {
        let quoted = serde_json::Value::from(text).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    let percent = |byte: u8| match byte {
        b'-' | b'.' | b'_' | b'~' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => {
            char::from(byte).to_string()
        }
        _ => format!("%{byte:02X}"),
    };
    let ascii = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    let url: String = secret.bytes().map(percent).collect();
    let whole = [
        secret.to_owned(),
        json(secret),
        json(&json(secret)),
        json(secret).encode_utf16().map(ascii).collect(),
        json(secret).replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026"),
        json(secret).replace("\\\"", "\""),
        json(secret).replace("\\\"", "\"").replace('\'', "\\'"),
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
        STANDARD_NO_PAD.encode(secret),
    ];
    // Output arrives line by line, so a key of many lines never shows up whole.
    let lines =
        secret.lines().map(str::trim).filter(|line| line.len() >= 2 * SHORTEST).map(str::to_owned);
    whole.into_iter().chain(lines).collect()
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
