//! Secrets in every spelling that may turn up in a text.
//!
//! Spelling out a large secret costs many times its size, and most texts are too short to hold it.
//! So that is put off until a text is long enough.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::search::Needles;

/// A shorter line of a secret, such as a brace, is no secret by itself.
const SHORTEST_LINE: usize = 8;
/// All but the unreserved characters of RFC 3986.
const ESCAPED_IN_URLS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Default)]
pub(crate) struct Spellings {
    /// By the length of the shortest text that could show each.
    put_off: BTreeMap<usize, Vec<PutOff>>,
    needles: Needles,
}

enum PutOff {
    Quotings(Arc<str>),
    /// Its lines whose length rounds down to the power of two that it is listed under.
    Lines(Arc<str>),
}

impl Spellings {
    pub fn add_quotings(&mut self, secret: &Arc<str>) {
        self.put_off.entry(secret.len()).or_default().push(PutOff::Quotings(secret.clone()));
    }

    pub fn add_lines(&mut self, secret: &Arc<str>) {
        for length in lines(secret).map(rounded_length).collect::<HashSet<_>>() {
            self.put_off.entry(length).or_default().push(PutOff::Lines(secret.clone()));
        }
    }

    /// As [`Needles::find`].
    pub fn find(&mut self, text: &str, stop: impl FnMut(Range<usize>) -> bool) -> bool {
        while let Some(due) = self.put_off.first_entry().filter(|it| *it.key() <= text.len()) {
            let (length, secrets) = due.remove_entry();
            for secret in secrets {
                let spellings = match secret {
                    PutOff::Quotings(secret) => quotings(&secret),
                    PutOff::Lines(secret) => {
                        let due = lines(&secret).filter(|line| rounded_length(line) == length);
                        due.map(String::from).collect()
                    }
                };
                spellings.into_iter().for_each(|spelling| self.needles.insert(spelling));
            }
        }
        self.needles.find(text, stop)
    }
}

fn lines(secret: &str) -> impl Iterator<Item = &str> {
    secret.lines().map(str::trim).filter(|line| (SHORTEST_LINE..secret.len()).contains(&line.len()))
}

fn rounded_length(line: &str) -> usize {
    1 << line.len().ilog2()
}

/// The ways in which programs and servers quote text back. None is shorter than the text.
fn quotings(secret: &str) -> HashSet<String> {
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
