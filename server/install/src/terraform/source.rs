//! A provider's source address, which tells one publisher's from another's of the same name.

use std::ffi::OsStr;
use std::fmt;
use std::path::Path;

use super::{PACKAGE_PREFIX, layout};
use crate::{Error, Plugin, plain_name};

/// They serve the same providers.
const PUBLIC_HOSTS: [&str; 2] = [Source::DEFAULT_HOST, "registry.terraform.io"];

/// `HOST/NAMESPACE/NAME`, in lower case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    pub host: String,
    pub namespace: String,
    pub name: String,
}

impl Source {
    pub const DEFAULT_HOST: &str = "registry.opentofu.org";

    /// The host may be left out.
    pub fn parse(text: &str) -> Option<Self> {
        let lowercase = text.to_lowercase();
        let (host, namespace, name) = match lowercase.split('/').collect::<Vec<_>>()[..] {
            [namespace, name] => (Self::DEFAULT_HOST, namespace, name),
            [host, namespace, name] => (host, namespace, name),
            _ => return None,
        };
        let is_valid = host.split(['.', ':']).chain([namespace, name]).all(plain_name);
        is_valid.then(|| Self { host: host.into(), namespace: namespace.into(), name: name.into() })
    }

    /// As [`Source::parse`], where a package or a bare name will also do.
    pub(super) fn named(text: &str) -> Result<Self, Error> {
        let full = if text.contains('/') { text.into() } else { Self::implied(text).to_string() };
        Self::parse(&full).ok_or_else(|| {
            Error::Request(format!(
                "{text:?} does not name a provider: write `tf-NAME`, `NAMESPACE/NAME` or \
                 `HOST/NAMESPACE/NAME`"
            ))
        })
    }

    pub fn built_in() -> Self {
        Self { host: "terraform.io".into(), namespace: "builtin".into(), name: "terraform".into() }
    }

    /// What Terraform takes a provider to be if nothing says.
    pub fn implied(package: &str) -> Self {
        match package.strip_prefix(PACKAGE_PREFIX).unwrap_or(package) {
            "terraform" => Self::built_in(),
            name => Self {
                host: Self::DEFAULT_HOST.into(),
                namespace: "hashicorp".into(),
                name: name.into(),
            },
        }
    }

    /// What the folders of a binary or an archive say, if they are laid out as a mirror's.
    pub fn of_binary(package: &str, binary: &Path) -> Option<Self> {
        let levels = if layout::is_packed(binary) { 1 } else { 3 };
        let folders: Vec<_> =
            binary.ancestors().nth(levels)?.iter().map(OsStr::to_string_lossy).collect();
        let [.., host, namespace, name] = &folders[..] else { return None };
        let is_host = host.contains(['.', ':']) || host == "localhost";
        Self::parse(&format!("{host}/{namespace}/{name}"))
            .filter(|source| is_host && source.package() == package)
    }

    /// Whether the plugin is this publisher's. `None` if its folders do not say.
    pub fn published(&self, plugin: &Plugin) -> Option<bool> {
        Self::of_binary(&plugin.package, &plugin.path).map(|theirs| theirs.short() == self.short())
    }

    pub fn package(&self) -> String {
        format!("{PACKAGE_PREFIX}{}", self.name)
    }

    pub fn is_public(&self) -> bool {
        PUBLIC_HOSTS.contains(&self.host.as_str())
    }

    /// This source, and then the same under the other public host.
    pub(super) fn spellings(&self) -> Vec<Self> {
        let others = PUBLIC_HOSTS.into_iter().filter(|host| self.is_public() && *host != self.host);
        let others = others.map(|host| Self { host: host.into(), ..self.clone() });
        [self.clone()].into_iter().chain(others).collect()
    }

    /// Without a public host. Two sources with the same short form are one provider.
    pub fn short(&self) -> String {
        if self.is_public() {
            format!("{}/{}", self.namespace, self.name)
        } else {
            self.to_string()
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.host, self.namespace, self.name)
    }
}
