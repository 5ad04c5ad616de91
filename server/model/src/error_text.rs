//! Reading a provider's error, which is prose.

use std::collections::BTreeSet;

use crate::{Properties, Urn, Value};

/// The texts among `inputs` that a message has as whole words, in lower case.
pub fn quoted_inputs(message: &str, inputs: &Properties) -> BTreeSet<String> {
    let (message, mut quoted) = (message.to_lowercase(), BTreeSet::new());
    let is_edge =
        |next: Option<char>| !next.is_some_and(|c| c.is_alphanumeric() || "-_".contains(c));
    let is_quoted = |text: &str| {
        let whole = |(at, _): (usize, &str)| {
            is_edge(message[..at].chars().next_back())
                && is_edge(message[at + text.len()..].chars().next())
        };
        !text.is_empty() && message.match_indices(text).any(whole)
    };
    for input in inputs.values() {
        input.any(&mut |part| {
            if let Value::String(text) = part {
                quoted.extend(Some(text.to_lowercase()).filter(|text| is_quoted(text)));
            }
            false
        });
    }
    quoted
}

/// A message without the resource's own names that are `misleading`. A resource called "quota" must
/// not turn each of its errors into one about a quota.
pub fn without_names(message: &str, urn: &Urn, misleading: impl Fn(&str) -> bool) -> String {
    let short_type = urn.type_token().rsplit(':').next().unwrap_or_default();
    let names = [urn.as_str(), urn.type_token(), short_type, urn.name()].into_iter();
    names.filter(|name| misleading(name)).fold(message.into(), |text, name| text.replace(name, ""))
}
