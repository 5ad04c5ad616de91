//! Terraform's addresses, such as `module.net["a"].aws_subnet.this[0]`. A resource of an HCL program
//! has its address as its name.
//!
//! `client-sdk/hcl` writes the same text. Were the two to differ by a character, an imported object
//! would look dropped, so both are held to `client-sdk/hcl/testdata/addresses.json`.

use std::fmt::{self, Write};

use crate::Urn;

/// The address of a module, a resource, or an instance of either.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TerraformAddress {
    pub modules: Vec<ModuleStep>,
    pub resource: Option<ResourceStep>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ModuleStep {
    pub name: String,
    pub key: InstanceKey,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ResourceStep {
    pub mode: ResourceMode,
    pub type_name: String,
    pub name: String,
    pub key: InstanceKey,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum ResourceMode {
    Data,
    Ephemeral,
    Managed,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum InstanceKey {
    #[default]
    None,
    Index(u64),
    Text(String),
    /// `[*]`, in a pattern: any key, or none.
    Any,
}

impl TerraformAddress {
    pub fn parse(text: &str) -> Option<Self> {
        let (mut address, mut rest) = (Self::default(), text);
        while let Some(after) = rest.strip_prefix("module.") {
            let (name, after) = identifier(after)?;
            let (key, after) = InstanceKey::take(after)?;
            address.modules.push(ModuleStep { name: name.into(), key });
            if after.is_empty() {
                return Some(address);
            }
            rest = after.strip_prefix('.')?;
        }
        let (mode, rest) = match rest.split_once('.')? {
            ("data", after) => (ResourceMode::Data, after),
            ("ephemeral", after) => (ResourceMode::Ephemeral, after),
            _ => (ResourceMode::Managed, rest),
        };
        let (type_name, rest) = identifier(rest)?;
        let (name, rest) = identifier(rest.strip_prefix('.')?)?;
        let (key, rest) = InstanceKey::take(rest)?;
        let (type_name, name) = (type_name.into(), name.into());
        address.resource = Some(ResourceStep { mode, type_name, name, key });
        rest.is_empty().then_some(address)
    }

    /// The address that a resource is named by, if it is.
    pub fn of(urn: &Urn) -> Option<Self> {
        if !urn.type_token().starts_with("tf-") {
            return None;
        }
        let address = Self::parse(urn.name())?;
        let type_name = urn.type_token().rsplit(':').next()?;
        (address.resource.as_ref()?.type_name == type_name).then_some(address)
    }

    /// Whether `instance` is this or is inside it. As in Terraform, a last step with no key stands
    /// for all its instances.
    pub fn contains(&self, instance: &Self) -> bool {
        let fits = |ours: &InstanceKey, theirs: &InstanceKey, is_last: bool| {
            ours == theirs || *ours == InstanceKey::Any || is_last && *ours == InstanceKey::None
        };
        let depth = self.modules.len();
        let mut steps = self.modules.iter().zip(&instance.modules).enumerate();
        let modules_fit = depth <= instance.modules.len()
            && steps.all(|(index, (ours, theirs))| {
                let is_last = self.resource.is_none() && index + 1 == depth;
                ours.name == theirs.name && fits(&ours.key, &theirs.key, is_last)
            });
        match (&self.resource, &instance.resource) {
            (None, _) => modules_fit,
            (Some(_), None) => false,
            (Some(ours), Some(theirs)) => {
                modules_fit
                    && depth == instance.modules.len()
                    && (ours.mode, &ours.type_name) == (theirs.mode, &theirs.type_name)
                    && ours.name == theirs.name
                    && fits(&ours.key, &theirs.key, true)
            }
        }
    }

    /// The module that it is in, or is. Empty for the root.
    pub fn module(&self) -> String {
        Self { modules: self.modules.clone(), resource: None }.to_string()
    }
}

fn identifier(text: &str) -> Option<(&str, &str)> {
    let is_part = |c: char| !c.is_ascii() || c.is_ascii_alphanumeric() || "_-".contains(c);
    let end = text.find(|c| !is_part(c)).unwrap_or(text.len());
    (end > 0).then(|| text.split_at(end))
}

impl InstanceKey {
    /// Reads the key that `text` starts with, if any, and returns the rest.
    pub fn take(text: &str) -> Option<(Self, &str)> {
        let Some(inside) = text.strip_prefix('[') else { return Some((Self::None, text)) };
        if let Some(quoted) = inside.strip_prefix('"') {
            let (key, rest) = unquote(quoted)?;
            return Some((Self::Text(key), rest.strip_prefix(']')?));
        }
        let (key, rest) = inside.split_once(']')?;
        Some((if key == "*" { Self::Any } else { Self::Index(key.parse().ok()?) }, rest))
    }
}

/// Reads up to the closing quote.
fn unquote(mut rest: &str) -> Option<(String, &str)> {
    let mut text = String::new();
    loop {
        if rest.starts_with("$${") || rest.starts_with("%%{") {
            text.push_str(&rest[1..3]);
            rest = &rest[3..];
            continue;
        }
        let mut letters = rest.chars();
        let letter = match letters.next()? {
            '"' => return Some((text, letters.as_str())),
            '\\' => match letters.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                same @ ('"' | '\\') => same,
                size @ ('u' | 'U') => {
                    let digits: String =
                        letters.by_ref().take(if size == 'u' { 4 } else { 8 }).collect();
                    char::from_u32(u32::from_str_radix(&digits, 16).ok()?)?
                }
                _ => return None,
            },
            plain => plain,
        };
        text.push(letter);
        rest = letters.as_str();
    }
}

impl fmt::Display for InstanceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self {
            Self::None => return Ok(()),
            Self::Index(index) => return write!(f, "[{index}]"),
            Self::Any => return f.write_str("[*]"),
            Self::Text(text) => text,
        };
        f.write_str("[\"")?;
        for (at, letter) in text.char_indices() {
            match letter {
                '\n' => f.write_str("\\n")?,
                '\r' => f.write_str("\\r")?,
                '\t' => f.write_str("\\t")?,
                '"' | '\\' => write!(f, "\\{letter}")?,
                '$' | '%' if text[at + 1..].starts_with('{') => write!(f, "{letter}{letter}")?,
                _ if letter.is_control() => write!(f, "\\u{:04x}", u32::from(letter))?,
                _ => f.write_char(letter)?,
            }
        }
        f.write_str("\"]")
    }
}

impl fmt::Display for TerraformAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut joint = "";
        for ModuleStep { name, key } in &self.modules {
            write!(f, "{joint}module.{name}{key}")?;
            joint = ".";
        }
        let Some(ResourceStep { mode, type_name, name, key }) = &self.resource else {
            return Ok(());
        };
        let mode = match mode {
            ResourceMode::Data => "data.",
            ResourceMode::Ephemeral => "ephemeral.",
            ResourceMode::Managed => "",
        };
        write!(f, "{joint}{mode}{type_name}.{name}{key}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_written_as_the_hcl_program_writes_them() {
        let cases = include_str!("../../../client-sdk/hcl/testdata/addresses.json");
        let cases: Vec<(String, String)> = serde_json::from_str(cases).unwrap();
        for (key, written) in cases {
            let key = InstanceKey::Text(key);
            assert_eq!(key.to_string(), written);
            assert_eq!(InstanceKey::take(&written), Some((key, "")));
        }
    }

    #[test]
    fn an_address_contains_what_terraform_would_target() {
        let parse = |text| TerraformAddress::parse(text).unwrap();
        let instance = parse(r#"module.a["x.y"].module.b.null_resource.c[1]"#);
        for (pattern, contains) in [
            ("module.a", true),
            (r#"module.a["x.y"]"#, true),
            (r#"module.a["x*"]"#, false),
            ("module.a.module.b", false),
            ("module.a[*].module.b[*].null_resource.c", true),
            ("module.a[*].module.b.null_resource.c[1]", true),
            (r#"module.a[*].module.b.null_resource.c["1"]"#, false),
            ("module.a[*].null_resource.c", false),
            ("module.a[*].module.b.data.null_resource.c", false),
            ("null_resource.c", false),
        ] {
            assert_eq!(parse(pattern).to_string(), pattern);
            assert_eq!(parse(pattern).contains(&instance), contains, "{pattern}");
        }
        for text in ["", "web", "a.b.c", "module.a.", "a.b[", "a.b[x]", r#"a.b["\q"]"#] {
            assert_eq!(TerraformAddress::parse(text), None, "{text}");
        }
    }
}
