//! Finds, fetches and verifies provider binaries. An install is all there or not there at all.

mod locked;
pub mod pulumi;
pub mod terraform;
mod unpack;
mod version;
mod web;

use std::io;
use std::path::{Path, PathBuf};

pub use locked::locked;
pub use semver::Version;
pub use version::Wanted;

/// A bound on a download and on what it unpacks to. The AWS provider takes 1.3 GiB.
const LARGEST_PLUGIN: u64 = 8 << 30;

/// What to install.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// A Pulumi package, or a Terraform provider: `tf-NAME`, `NAMESPACE/NAME` or
    /// `HOST/NAMESPACE/NAME`.
    pub source: String,
    /// The newest if `None`. A Terraform provider's may be a constraint, as [`Wanted`] describes.
    pub version: Option<String>,
    /// A Terraform registry or mirror, or a Pulumi plugin's `pluginDownloadURL`.
    pub url: Option<String>,
    /// The archive's SHA-256, in hex.
    pub checksum: Option<String>,
}

/// A plugin on disk.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Plugin {
    /// As in type tokens: `tf-aws` is Terraform's and `aws` is Pulumi's.
    pub package: String,
    pub version: Option<Version>,
    pub path: PathBuf,
}

#[derive(Clone, Debug)]
pub struct Installation {
    pub plugin: Plugin,
    /// False if it was there already.
    pub fresh: bool,
}

/// What an install tells its user on the way.
#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    Warning(String),
    /// Sent as a download starts, and then every few seconds. Sizes are in bytes.
    Progress {
        url: String,
        received: u64,
        size: Option<u64>,
    },
}

pub type Listener<'a> = &'a (dyn Fn(Notice) + Sync);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Request(String),
    #[error("{0}")]
    NotFound(String),
    #[error("cannot fetch {url}: {problem}")]
    Download { url: String, problem: String },
    #[error("nothing was installed: {0}")]
    Untrusted(String),
    #[error("cannot read {}: {problem}", path.display())]
    Unreadable { path: PathBuf, problem: io::Error },
    #[error("cannot write to {}: {problem}", path.display())]
    Disk { path: PathBuf, problem: io::Error },
}

/// Adds the path to a failed write.
trait At<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|problem| Error::Disk { path: path.into(), problem })
    }
}

/// This machine's system and processor, as Go names them.
pub fn platform() -> (&'static str, &'static str) {
    let os = match std::env::consts::OS {
        "macos" => "darwin",
        same => same,
    };
    let arch = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "x86" => "386",
        "aarch64" => "arm64",
        same => same,
    };
    (os, arch)
}

/// An environment variable. An empty one counts as unset.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Whether `name` is safe in a path and in a URL.
fn plain_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}
