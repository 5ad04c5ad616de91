//! Which version of a provider is to run, and which has.

use serde::{Deserialize, Serialize};

use crate::{Properties, Urn, Value};

const FORMAT: u32 = 1;

/// `resmon.lock`. A package has several entries if stacks ask for different versions of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProviderLock(pub Vec<LockedProvider>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockedProvider {
    pub package: String,
    /// A Terraform provider's address, or a Pulumi plugin's download URL if it has its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    pub version: String,
    #[serde(default)]
    pub hashes: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Document {
    format: u32,
    providers: Vec<LockedProvider>,
}

impl ProviderLock {
    pub const FILE: &str = "resmon.lock";

    /// The error names the cause and the way out.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let unreadable = |cause: String| {
            let file = Self::FILE;
            format!(
                "cannot read {file}: {cause}. Mend it, take it from version control again, or remove it and run `resmon install`"
            )
        };
        let text = crate::decode_file(bytes).map_err(|cause| unreadable(cause.to_string()))?;
        if text.lines().any(|line| line.starts_with("<<<<<<<")) {
            let file = Self::FILE;
            return Err(format!(
                "{file} has a merge conflict: keep one side, and run `resmon install`"
            ));
        }
        match serde_json::from_str(&text).map_err(|cause| unreadable(cause.to_string()))? {
            Document { format: FORMAT, providers } => Ok(Self(providers)),
            _ => Err(format!("{} is from a newer resmon: upgrade resmon", Self::FILE)),
        }
    }

    pub fn to_text(&self) -> String {
        let mut providers = self.0.clone();
        providers.sort();
        providers.dedup();
        serde_json::to_string_pretty(&Document { format: FORMAT, providers }).unwrap_or_default()
            + "\n"
    }

    pub fn of<'a>(&'a self, package: &'a str) -> impl Iterator<Item = &'a LockedProvider> {
        self.0.iter().filter(move |locked| locked.package == package)
    }
}

/// What a provider's settings say of its version.
pub fn version_asked(settings: &Properties) -> Option<&str> {
    settings.get("version").and_then(Value::as_str).filter(|text| !text.is_empty())
}

/// Where a [`Header`](crate::Header) has a provider's version: under its package, and then a space
/// and the version that it asks for, if it does. Providers with the same key run the same binary.
pub fn version_key(provider: &Urn, settings: &Properties) -> String {
    match version_asked(settings) {
        Some(asked) => format!("{} {asked}", provider.package()),
        None => provider.package().into(),
    }
}
