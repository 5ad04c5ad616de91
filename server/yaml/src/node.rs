use std::collections::HashMap;
use std::fmt::Write;

/// Where something stands in its file. The default is for a node that no file holds yet.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub line: usize,
    /// Byte offsets.
    pub start: usize,
    pub end: usize,
    /// A collection written with one line for each member.
    pub block: bool,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub data: Data,
    pub(crate) place: Place,
}

#[derive(Clone, Debug)]
pub enum Data {
    /// With its text as written, so that `1.10` does not become `1.1`.
    Scalar(Scalar, String),
    List(Vec<Node>),
    Map(Vec<Entry>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Null,
    Bool,
    Number,
    String,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    pub value: Node,
    /// The key's place.
    pub(crate) place: Place,
}

impl Scalar {
    /// What an unquoted scalar is. Only JSON's numbers count, so `007` and `0x1f` stay text.
    pub fn of(text: &str) -> Self {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => Self::Bool,
            _ if text == text.trim() && text.parse::<serde_json::Number>().is_ok() => Self::Number,
            _ => Self::String,
        }
    }
}

impl From<Data> for Node {
    fn from(data: Data) -> Self {
        Self { data, place: Place::default() }
    }
}

impl Node {
    pub fn null() -> Self {
        Data::Scalar(Scalar::Null, String::new()).into()
    }

    pub fn string(text: impl Into<String>) -> Self {
        Data::Scalar(Scalar::String, text.into()).into()
    }

    pub fn map_of(key: &str, value: Self) -> Self {
        Data::Map(vec![Entry { key: key.into(), value, place: Place::default() }]).into()
    }

    pub fn is_null(&self) -> bool {
        matches!(self.data, Data::Scalar(Scalar::Null, _))
    }

    pub fn text(&self) -> Option<&str> {
        match &self.data {
            Data::Scalar(Scalar::Null, _) => Some(""),
            Data::Scalar(_, text) => Some(text),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        let Data::Map(entries) = &self.data else { return None };
        entries.iter().find(|entry| entry.key == key).map(|entry| &entry.value)
    }

    /// The value under `key`, added as null if it is missing. `None` if this cannot be a map.
    pub fn entry(&mut self, key: &str) -> Option<&mut Self> {
        if self.is_null() {
            self.data = Data::Map(Vec::new());
        }
        let Data::Map(entries) = &mut self.data else { return None };
        let index = entries.iter().position(|entry| entry.key == key).unwrap_or(entries.len());
        if index == entries.len() {
            entries.push(Entry { key: key.into(), value: Self::null(), place: Place::default() });
        }
        Some(&mut entries[index].value)
    }

    /// The item at `index`, added as null if it is the next. `None` if there can be no such item.
    pub fn item(&mut self, index: usize) -> Option<&mut Self> {
        if self.is_null() {
            self.data = Data::List(Vec::new());
        }
        let Data::List(items) = &mut self.data else { return None };
        if index == items.len() {
            items.push(Self::null());
        }
        items.get_mut(index)
    }

    /// Compact JSON, spelt as Pulumi spells it: providers' stored settings hold this text, and an
    /// imported stack must show no change.
    pub fn to_json(&self) -> String {
        match &self.data {
            Data::Scalar(Scalar::Null, _) => "null".into(),
            Data::Scalar(Scalar::Bool, text) => text.to_lowercase(),
            Data::Scalar(Scalar::Number, text) => text.clone(),
            Data::Scalar(Scalar::String, text) => json_string(text),
            Data::List(items) => {
                format!("[{}]", items.iter().map(Self::to_json).collect::<Vec<_>>().join(","))
            }
            Data::Map(entries) => {
                let mut sorted: Vec<_> = entries.iter().collect();
                sorted.sort_by_key(|entry| &entry.key);
                let pair = |entry: &Entry| json_string(&entry.key) + ":" + &entry.value.to_json();
                format!("{{{}}}", sorted.into_iter().map(pair).collect::<Vec<_>>().join(","))
            }
        }
    }

    pub(crate) fn to_indented_json(&self, depth: usize) -> String {
        let inner = |node: &Self| node.to_indented_json(depth + 1);
        let (open, members, close): (_, Vec<_>, _) = match &self.data {
            Data::List(items) if !items.is_empty() => ('[', items.iter().map(inner).collect(), ']'),
            Data::Map(entries) if !entries.is_empty() => {
                let pair = |it: &Entry| format!("{}: {}", json_string(&it.key), inner(&it.value));
                ('{', entries.iter().map(pair).collect(), '}')
            }
            _ => return self.to_json(),
        };
        let indent = "    ".repeat(depth);
        format!(
            "{open}\n{indent}    {}\n{indent}{close}",
            members.join(&format!(",\n{indent}    "))
        )
    }
}

pub(crate) fn by_key(entries: &[Entry]) -> HashMap<&str, &Node> {
    entries.iter().map(|entry| (entry.key.as_str(), &entry.value)).collect()
}

fn json_string(text: &str) -> String {
    let mut json = String::new();
    for c in serde_json::Value::from(text).to_string().chars() {
        if matches!(c, '<' | '>' | '&' | '\u{2028}' | '\u{2029}') {
            let _ = write!(json, "\\u{:04x}", u32::from(c));
        } else {
            json.push(c);
        }
    }
    json
}

/// Nodes are equal if they mean the same, wherever and in whatever order they are written.
impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        match (&self.data, &other.data) {
            (Data::Scalar(ours, _), Data::Scalar(theirs, _)) => {
                ours == theirs && self.text() == other.text()
            }
            (Data::List(ours), Data::List(theirs)) => ours == theirs,
            (Data::Map(ours), Data::Map(theirs)) => {
                ours.len() == theirs.len() && by_key(ours) == by_key(theirs)
            }
            _ => false,
        }
    }
}
