//! What may be shown of a line of the user's program.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Any string may be a password, so a quoted line keeps only keys, and what is in the URN.
pub fn without_literals(code: &str, urn: &str) -> String {
    static LITERAL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(\\.|[^"\\])*"?|'(\\.|[^'\\])*'?|`[^`]*`?"#).expect("the pattern is valid")
    });
    let shown = |found: &Captures| {
        let found = found.get_match();
        let (quote, rest) = found.as_str().split_at(1);
        let known = urn.contains(rest.trim_end_matches(quote))
            || is_key(&code[..found.start()], &code[found.end()..]);
        if known { found.as_str().to_owned() } else { format!("{quote}…{quote}") }
    };
    LITERAL.replace_all(code, shown).into_owned()
}

/// Whether the string between these texts is a key, as in `{"k": v}`, `map["k"]` or `.get("k")`.
fn is_key(before: &str, after: &str) -> bool {
    let ends_value =
        |text: &str| text.ends_with(|c: char| c.is_alphanumeric() || "_)]".contains(c));
    let starts_entry = before.trim_end().chars().last().is_none_or(|c| "{,".contains(c));
    (starts_entry && after.starts_with(':'))
        || (before.strip_suffix('[').is_some_and(ends_value) && after.starts_with(']'))
        || before.ends_with(".get(")
        || before.ends_with(".Get(")
}

#[cfg(test)]
mod tests {
    use super::without_literals;

    #[test]
    fn keys_are_shown_and_values_are_not() {
        for shown in [
            r#"Resource("db", {"size": "…", 'tags': {"a": ["…"]}, "at": net["ids"][0]})"#,
            r#""password": prod ? "…": "…","#,
            r#"if user.get("name", "…") == "…": login("…")"#,
        ] {
            assert_eq!(without_literals(&shown.replace('…', "hunter2"), "urn::db"), shown);
        }
    }
}
