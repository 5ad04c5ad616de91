use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

/// The `runtime` of a `Pulumi.yaml` or `PulumiPlugin.yaml`: a name, or a name and options.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Written")]
pub struct Runtime {
    pub name: String,
    /// Scalars of every kind, as text.
    pub options: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`runtime` is a name, or a map with `name` and `options`")]
enum Written {
    Name(String),
    Full { name: String, options: Option<BTreeMap<String, Value>> },
}

impl From<Written> for Runtime {
    fn from(written: Written) -> Self {
        let (name, options) = match written {
            Written::Name(name) => (name, None),
            Written::Full { name, options } => (name, options),
        };
        let as_text = |(key, value)| match value {
            Value::Null => None,
            Value::String(text) => Some((key, text)),
            other => Some((key, other.to_string())),
        };
        Self { name, options: options.into_iter().flatten().filter_map(as_text).collect() }
    }
}

impl Runtime {
    pub(crate) fn option(&self, name: &str) -> Option<&str> {
        self.options.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_and_bare_options_read_the_same() {
        let read = |text| serde_saphyr::from_str::<Runtime>(text).unwrap();
        let bare = read("{name: nodejs, options: {typescript: false, tsconfig: }}");
        assert_eq!(bare, read("{name: nodejs, options: {typescript: 'false'}}"));
        assert_eq!(bare.option("typescript"), Some("false"));
        assert_eq!(read("go"), read("name: go"));
    }
}
