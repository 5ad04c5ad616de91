//! A provider's source address, which tells one publisher's from another's of the same name.

use std::ffi::OsStr;
use std::fmt;
use std::path::Path;

use resmon_install::terraform::PACKAGE_PREFIX;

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
        let is_plain = |part: &str| {
            !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
        };
        let is_valid = host.split(['.', ':']).chain([namespace, name]).all(is_plain);
        is_valid.then(|| Self { host: host.into(), namespace: namespace.into(), name: name.into() })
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

    /// What a binary's folders say, if they are laid out as a mirror's.
    pub(crate) fn of_binary(package: &str, binary: &Path) -> Option<Self> {
        let folders: Vec<_> = binary.iter().map(OsStr::to_string_lossy).collect();
        let [.., host, namespace, name, _version, _platform, _file] = &folders[..] else {
            return None;
        };
        let is_host = host.contains(['.', ':']) || host == "localhost";
        Self::parse(&format!("{host}/{namespace}/{name}"))
            .filter(|source| is_host && source.package() == package)
    }

    pub fn package(&self) -> String {
        format!("{PACKAGE_PREFIX}{}", self.name)
    }

    pub fn is_public(&self) -> bool {
        PUBLIC_HOSTS.contains(&self.host.as_str())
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
