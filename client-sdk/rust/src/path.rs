//! Paths into a value, written `rules[0].port` or `tags["a.b"]`.

use std::fmt;

#[derive(Debug, PartialEq)]
pub(crate) enum Segment {
    Key(String),
    Index(usize),
    /// `*`, which only options take.
    Any,
}

pub(crate) fn parse(path: &str) -> Result<Vec<Segment>, String> {
    segments(path).map_err(|problem| {
        format!(
            "`{path}` is not a property path: {problem}. \
             Write it like `rules[0].port` or `tags[\"a.b\"]`"
        )
    })
}

fn segments(path: &str) -> Result<Vec<Segment>, &'static str> {
    let (first, mut rest) = segment(path)?;
    let mut segments = vec![first];
    while !rest.is_empty() {
        if !rest.starts_with(['.', '[']) {
            return Err("`.` or `[` must follow `]`");
        }
        let (next, after) = segment(rest.strip_prefix('.').unwrap_or(rest))?;
        segments.push(next);
        rest = after;
    }
    Ok(segments)
}

/// The segment that `text` starts with, and what follows it.
fn segment(text: &str) -> Result<(Segment, &str), &'static str> {
    const UNCLOSED: &str = "a `]` is missing";
    let Some(inside) = text.strip_prefix('[') else {
        return match text.split_at(text.find(['.', '[']).unwrap_or(text.len())) {
            ("", _) => Err("a name is missing"),
            ("*", rest) => Ok((Segment::Any, rest)),
            (key, rest) => Ok((Segment::Key(key.into()), rest)),
        };
    };
    if inside.starts_with('"') {
        let mut strings = serde_json::Deserializer::from_str(inside).into_iter::<String>();
        let key = strings.next().and_then(Result::ok).ok_or("a quoted key is malformed")?;
        let rest = inside[strings.byte_offset()..].strip_prefix(']').ok_or(UNCLOSED)?;
        return Ok((Segment::Key(key), rest));
    }
    match inside.split_once(']').ok_or(UNCLOSED)? {
        ("*", rest) => Ok((Segment::Any, rest)),
        (index, rest) => {
            let index = index.parse().map_err(|_| "brackets hold an index, `*` or a quoted key")?;
            Ok((Segment::Index(index), rest))
        }
    }
}

/// As a path of its own.
impl fmt::Display for Segment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = |c: char| c.is_alphanumeric() || "_-#".contains(c);
        match self {
            Self::Key(key) if !key.is_empty() && key.chars().all(plain) => f.write_str(key),
            Self::Key(key) => write!(f, "[{}]", serde_json::Value::from(key.as_str())),
            Self::Index(index) => write!(f, "[{index}]"),
            Self::Any => f.write_str("[*]"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_split_into_keys_and_indices() {
        for (path, expected) in [
            ("id", "id"),
            ("rules[0].port", "rules [0] port"),
            (r#"tags["a.b]\""].c"#, r#"tags ["a.b]\""] c"#),
            ("[1].[2]", "[1] [2]"),
            ("a.*[*]", "a [*] [*]"),
        ] {
            let segments: Vec<_> = parse(path).unwrap().iter().map(Segment::to_string).collect();
            assert_eq!(segments.join(" "), expected);
        }
    }

    #[test]
    fn a_malformed_path_says_what_is_wrong() {
        for (path, problem) in [
            ("", "a name is missing"),
            (".a", "a name is missing"),
            ("a..b", "a name is missing"),
            ("a[0", "a `]` is missing"),
            ("a[0]b", "`.` or `[` must follow `]`"),
            ("a[b]", "brackets hold an index, `*` or a quoted key"),
            (r#"a["b]"#, "a quoted key is malformed"),
        ] {
            assert_eq!(segments(path), Err(problem), "{path}");
        }
    }
}
