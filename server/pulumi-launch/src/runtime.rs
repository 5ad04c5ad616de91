use std::collections::BTreeMap;

use resmon_yaml::Field;

/// The `runtime` of a `Pulumi.yaml` or `PulumiPlugin.yaml`: a name, or a name and options.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Runtime {
    pub name: String,
    /// Scalars of every kind, as text.
    pub options: BTreeMap<String, String>,
}

impl Runtime {
    pub fn read(field: Field) -> resmon_yaml::Result<Self> {
        let mut options = BTreeMap::new();
        if let Some(name) = field.node.text() {
            return Ok(Self { name: name.into(), options });
        }
        for Field { name, node, .. } in field.read("options", Field::entries)?.unwrap_or_default() {
            if !node.is_null() {
                options
                    .insert(name.into(), node.text().map_or_else(|| node.to_json(), String::from));
            }
        }
        Ok(Self { name: field.require("name")?.text()?.into(), options })
    }

    pub(crate) fn option(&self, name: &str) -> Option<&str> {
        self.options.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Whether the option is false, in any of YAML's spellings.
    pub(crate) fn turns_off(&self, name: &str) -> bool {
        let value = self.option(name).unwrap_or_default().to_lowercase();
        matches!(value.as_str(), "false" | "no" | "n" | "off")
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use resmon_yaml::Document;

    use super::*;

    fn read(text: &str) -> Runtime {
        Runtime::read(Document::parse(Path::new("f.yaml"), text).unwrap().top()).unwrap()
    }

    #[test]
    fn quoted_and_bare_options_read_the_same() {
        let bare = read("{name: nodejs, options: {typescript: false, tsconfig: }}");
        assert_eq!(bare, read("{name: nodejs, options: {typescript: 'false'}}"));
        assert_eq!(bare.option("typescript"), Some("false"));
        assert_eq!(read("go"), read("name: go"));
    }

    #[test]
    fn an_option_is_off_however_false_is_spelt() {
        let runtime = read("{name: nodejs, options: {a: false, b: False, c: no, d: true}}");
        let off = ["a", "b", "c", "d", "e"].map(|name| runtime.turns_off(name));
        assert_eq!(off, [true, true, true, false, false]);
    }
}
