use std::fmt;
use std::str::FromStr;

use crate::{Properties, Value};

/// A place inside properties, written `rules[0].port`, `tags["a.b"]` or `rules[*].port`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PropertyPath(pub Vec<Segment>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Segment {
    Key(String),
    Index(usize),
    /// Every key or index. Only options take one; a reference names a single place.
    Any,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error(
    "`{path}` is not a property path: {problem}. Write it like `rules[0].port` or `tags[\"a.b\"]`"
)]
pub struct PathError {
    path: String,
    problem: &'static str,
}

impl PropertyPath {
    pub fn key(key: impl Into<String>) -> Self {
        Self(vec![Segment::Key(key.into())])
    }

    pub fn join(&self, segment: Segment) -> Self {
        Self(self.0.iter().cloned().chain([segment]).collect())
    }

    /// The top-level property that the path starts in.
    pub fn first_key(&self) -> Option<&str> {
        match self.0.first() {
            Some(Segment::Key(key)) => Some(key),
            _ => None,
        }
    }

    /// Whether one of the two places is, or lies inside, the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        let agree =
            |(a, b): (&Segment, &Segment)| a == b || *a == Segment::Any || *b == Segment::Any;
        self.0.iter().zip(&other.0).all(agree)
    }

    /// The value here, marked secret if the path went through a secret.
    pub fn get(&self, properties: &Properties) -> Option<Value> {
        let mut value = properties.get(self.first_key()?)?;
        let mut secret = false;
        for segment in &self.0[1..] {
            secret |= matches!(value, Value::Secret(_));
            value = match (value.revealed(), segment) {
                (Value::Map(map), Segment::Key(key)) => map.get(key)?,
                (Value::List(items), Segment::Index(index)) => items.get(*index)?,
                (Value::Unknown, _) => return Some(Value::Unknown),
                _ => return None,
            };
        }
        Some(value.clone().secret_if(secret))
    }

    /// Puts `value` here, or removes what is here. Missing maps on the way are made; returns
    /// false, having changed nothing, if anything else is in the way.
    pub fn set(&self, properties: &mut Properties, value: Option<Value>) -> bool {
        let mut root = Value::Map(std::mem::take(properties));
        let done = set(&mut root, &self.0, value);
        if let Value::Map(map) = root {
            *properties = map;
        }
        done
    }

    /// The paths without wildcards that this one stands for in `properties`.
    pub fn expand(&self, properties: &Properties) -> Vec<Self> {
        let mut found = vec![Self::default()];
        for segment in &self.0 {
            let step = |path: &Self| match segment {
                Segment::Any => path.children(properties),
                exact => vec![path.join(exact.clone())],
            };
            found = found.iter().flat_map(step).collect();
        }
        found
    }

    fn children(&self, properties: &Properties) -> Vec<Self> {
        let keys =
            |map: &Properties| map.keys().map(|key| self.join(Segment::Key(key.clone()))).collect();
        if self.0.is_empty() {
            return keys(properties);
        }
        match self.get(properties).as_ref().map(Value::revealed) {
            Some(Value::Map(map)) => keys(map),
            Some(Value::List(items)) => {
                (0..items.len()).map(|index| self.join(Segment::Index(index))).collect()
            }
            _ => Vec::new(),
        }
    }
}

fn set(holder: &mut Value, path: &[Segment], value: Option<Value>) -> bool {
    match (holder, path) {
        (Value::Secret(inner), _) => set(inner, path, value),
        (Value::Map(map), [Segment::Key(key)]) => {
            match value {
                Some(value) => map.insert(key.clone(), value),
                None => map.remove(key),
            };
            true
        }
        (Value::Map(map), [Segment::Key(key), rest @ ..]) => match map.get_mut(key) {
            Some(inner) => set(inner, rest, value),
            None if value.is_none() => true,
            None => {
                let mut inner = Value::Map(Properties::new());
                set(&mut inner, rest, value) && map.insert(key.clone(), inner).is_none()
            }
        },
        (Value::List(items), [Segment::Index(index), rest @ ..]) => {
            match (items.get_mut(*index), value) {
                (Some(item), Some(value)) if rest.is_empty() => {
                    *item = value;
                    true
                }
                (Some(item), value) => set(item, rest, value),
                (None, value) => value.is_none(),
            }
        }
        _ => false,
    }
}

impl FromStr for PropertyPath {
    type Err = PathError;

    fn from_str(text: &str) -> Result<Self, PathError> {
        let error = |problem| PathError { path: text.into(), problem };
        let mut segments = Vec::new();
        let mut rest = text;
        while !rest.is_empty() || segments.is_empty() {
            let dotted = if segments.is_empty() { None } else { rest.strip_prefix('.') };
            let (segment, after) = match (dotted.unwrap_or(rest).strip_prefix('['), dotted) {
                (Some(inside), _) => bracketed(inside),
                (None, Some(key)) => bare(key),
                (None, None) if segments.is_empty() => bare(rest),
                (None, None) => Err("`.` or `[` must follow `]`"),
            }
            .map_err(error)?;
            segments.push(segment);
            rest = after;
        }
        Ok(Self(segments))
    }
}

fn bare(text: &str) -> Result<(Segment, &str), &'static str> {
    match text.split_at(text.find(['.', '[']).unwrap_or(text.len())) {
        ("", _) => Err("a name is missing"),
        ("*", rest) => Ok((Segment::Any, rest)),
        (key, rest) => Ok((Segment::Key(key.into()), rest)),
    }
}

fn bracketed(text: &str) -> Result<(Segment, &str), &'static str> {
    if text.starts_with('"') {
        let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
        let key = strings.next().and_then(Result::ok).ok_or("a quoted key is malformed")?;
        let rest = text[strings.byte_offset()..].strip_prefix(']').ok_or("a `]` is missing")?;
        return Ok((Segment::Key(key), rest));
    }
    match text.split_once(']').ok_or("a `]` is missing")? {
        ("*", rest) => Ok((Segment::Any, rest)),
        (index, rest) => {
            let index = index.parse().map_err(|_| "brackets hold an index, `*` or a quoted key")?;
            Ok((Segment::Index(index), rest))
        }
    }
}

impl fmt::Display for PropertyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = |key: &str| {
            !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-#".contains(c))
        };
        for (position, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Key(key) if !plain(key) => {
                    write!(f, "[{}]", serde_json::Value::from(key.as_str()))?
                }
                Segment::Key(key) if position == 0 => f.write_str(key)?,
                Segment::Key(key) => write!(f, ".{key}")?,
                Segment::Index(index) => write!(f, "[{index}]")?,
                Segment::Any => f.write_str("[*]")?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn path(text: &str) -> PropertyPath {
        text.parse().unwrap()
    }

    fn sample() -> Properties {
        let Value::Map(map) = json!({"rules": [{"port": 1}, {"port": 2}], "name": "a"}).into()
        else {
            panic!()
        };
        map
    }

    #[test]
    fn whatever_parses_prints_as_the_same_path() {
        let pieces = ["a", "é", ".", "[", "]", "\"", "\\", "*", "0", " ", "[\"", "\"]"];
        let mut random = fastrand::Rng::with_seed(1);
        let mut parsed = 0;
        for _ in 0..20_000 {
            let text: String =
                (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            if let Ok(read) = text.parse::<PropertyPath>() {
                assert_eq!(read.to_string().parse().as_ref(), Ok(&read), "{text}");
                parsed += 1;
            }
        }
        assert!(parsed > 1000);
    }

    #[test]
    fn malformed_paths_are_refused() {
        for text in ["", ".a", "a.", "a..b", "a[", "a[x]", "a[0]b", "a[\"b]"] {
            assert!(text.parse::<PropertyPath>().is_err(), "{text}");
        }
    }

    #[test]
    fn wildcards_expand_to_what_exists() {
        assert_eq!(
            path("rules[*].port").expand(&sample()),
            [path("rules[0].port"), path("rules[1].port")]
        );
        assert!(path("rules[*]").overlaps(&path("rules[1].port")));
        assert!(!path("rules[0]").overlaps(&path("rules[1].port")));
    }

    #[test]
    fn setting_makes_maps_but_not_list_items() {
        let mut properties = sample();
        assert!(!path("rules[5].port").set(&mut properties, Some(true.into())));
        assert!(!path("name.first").set(&mut properties, Some(true.into())));
        assert_eq!(properties, sample());
        assert!(path("tags.team").set(&mut properties, Some("db".into())));
        assert_eq!(path("tags.team").get(&properties), Some("db".into()));
    }

    #[test]
    fn a_part_of_a_secret_is_secret() {
        let properties = Properties::from([("login".into(), Value::Map(sample()).secret())]);
        assert_eq!(path("login.name").get(&properties), Some(Value::from("a").secret()));
    }
}
