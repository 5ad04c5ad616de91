//! The address of a provider's configuration: `module.a.provider["HOST/NAMESPACE/NAME"].alias["key"]`.

use resmon_model::{InstanceKey, TerraformAddress};
use resmon_provider_terraform::Source;

#[derive(Clone)]
pub struct ProviderAddress {
    /// Empty for the root.
    pub module: String,
    pub source: Source,
    pub alias: Option<String>,
    pub key: InstanceKey,
}

impl ProviderAddress {
    /// Also reads an entry's name, and the `provider.NAME` of Terraform 0.12.
    pub fn parse(text: &str) -> Option<Self> {
        // A module that has providers of its own has no keys, so each of its steps is two words.
        let mut rest = text;
        while let Some(after) = rest.strip_prefix("module.") {
            rest = after.split_once('.')?.1;
        }
        let module = text[..text.len() - rest.len()].trim_end_matches('.');
        if !module.is_empty() {
            TerraformAddress::parse(module)?;
        }
        let (source, rest) = match InstanceKey::take(rest.strip_prefix("provider")?)? {
            (InstanceKey::Text(source), rest) => (source_of(&source)?, rest),
            (InstanceKey::None, rest) => {
                let (name, rest) = word(rest)?;
                (Source::implied(name), rest)
            }
            _ => return None,
        };
        let (alias, rest) = word(rest).map_or((None, rest), |(it, rest)| (Some(it.into()), rest));
        let (key, rest) = InstanceKey::take(rest)?;
        let address = Self { module: module.into(), source, alias, key };
        (rest.is_empty() && address.key != InstanceKey::Any).then_some(address)
    }

    /// As a state file has it.
    pub fn in_full(&self) -> String {
        self.with_source(&self.source.to_string())
    }

    /// What an HCL program calls it, whichever public registry it came from.
    pub fn entry_name(&self) -> String {
        self.with_source(&self.source.short())
    }

    fn with_source(&self, source: &str) -> String {
        let Self { module, alias, key, .. } = self;
        let joint = if module.is_empty() { "" } else { "." };
        let alias = alias.as_ref().map(|alias| format!(".{alias}")).unwrap_or_default();
        format!("{module}{joint}provider[\"{source}\"]{alias}{key}")
    }
}

/// Terraform 0.13 wrote `-` for a namespace that it did not know.
fn source_of(text: &str) -> Option<Source> {
    let source = Source::parse(text)?;
    Some(if source.namespace == "-" { Source::implied(&source.name) } else { source })
}

/// Reads `.WORD`.
fn word(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix('.')?;
    let is_part = |c: char| c.is_alphanumeric() || "_-".contains(c);
    let end = text.find(|c| !is_part(c)).unwrap_or(text.len());
    (end > 0).then(|| text.split_at(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_generation_of_address_gives_an_entrys_name() {
        for (text, name) in [
            (r#"provider["registry.terraform.io/a/b"]"#, r#"provider["a/b"]"#),
            (r#"provider["Example.com/a/b"].c["d.e"]"#, r#"provider["example.com/a/b"].c["d.e"]"#),
            (r#"module.provider.provider["a/b"].c"#, r#"module.provider.provider["a/b"].c"#),
            (r#"provider["registry.terraform.io/-/aws"]"#, r#"provider["hashicorp/aws"]"#),
            ("module.m.provider.aws.west", r#"module.m.provider["hashicorp/aws"].west"#),
            ("provider.terraform", r#"provider["terraform.io/builtin/terraform"]"#),
        ] {
            assert_eq!(ProviderAddress::parse(text).unwrap().entry_name(), name);
        }
        for text in ["", "provider", "aws", r#"provider["a"]"#, "provider[0]", "provider.a.b.c"] {
            assert!(ProviderAddress::parse(text).is_none(), "{text}");
        }
    }
}
