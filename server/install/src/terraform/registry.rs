//! The provider registry protocol, which OpenTofu's and Terraform's registries both speak.

use std::path::Path;

use reqwest::Url;
use serde::Deserialize;

use super::{Source, signature};
use crate::web::{Archive, Web, follow};
use crate::{Error, Version, Wanted, platform, version};

/// One provider's corner of a registry.
pub(super) struct Registry {
    web: Web,
    base: Url,
    title: String,
}

#[derive(Deserialize)]
struct Services {
    #[serde(rename = "providers.v1")]
    providers: String,
}

#[derive(Deserialize)]
struct Releases {
    versions: Vec<Release>,
}

#[derive(Deserialize)]
struct Release {
    version: String,
    protocols: Option<Vec<String>>,
    platforms: Option<Vec<Platform>>,
}

#[derive(Deserialize)]
struct Platform {
    os: String,
    arch: String,
}

#[derive(Deserialize)]
struct Package {
    filename: String,
    download_url: String,
    shasums_url: Option<String>,
    shasums_signature_url: Option<String>,
    signing_keys: Option<Keys>,
}

#[derive(Deserialize)]
struct Keys {
    gpg_public_keys: Option<Vec<Key>>,
}

#[derive(Deserialize)]
struct Key {
    ascii_armor: String,
}

impl Registry {
    pub(super) async fn discover(url: &Url, source: &Source) -> Result<Self, Error> {
        let web = Web::new(url)?;
        let directory = follow(url, "/.well-known/terraform.json")?;
        let services: Services = web.json(&directory).await?;
        let title = format!("{}/{}", source.namespace, source.name);
        let link = format!("{}/{title}/", services.providers.trim_end_matches('/'));
        Ok(Self { web, base: follow(&directory, &link)?, title })
    }

    /// The newest version that is wanted and runs here.
    pub(super) async fn newest(&self, wanted: &Wanted) -> Result<Version, Error> {
        let title = &self.title;
        let releases: Releases = match self.web.json(&follow(&self.base, "versions")?).await {
            Err(Error::NotFound(_)) => Err(Error::NotFound(format!(
                "the registry has no provider {title}. If someone else publishes it, write \
                 `NAMESPACE/NAME`"
            ))),
            answer => answer,
        }?;
        let usable = releases.versions.iter().filter(|release| release.runs_here());
        let mut versions: Vec<_> = usable.filter_map(|it| version::exact(&it.version)).collect();
        versions.sort_by(|a, b| b.cmp(a));
        versions.iter().find(|version| wanted.admits(version)).cloned().ok_or_else(|| {
            let newest: Vec<_> = versions.iter().take(5).map(ToString::to_string).collect();
            let offer = match &newest[..] {
                [] => String::new(),
                some => format!(". The newest are {}", some.join(", ")),
            };
            let platform = super::platform_name();
            Error::NotFound(format!("{title} has no version `{wanted}` for {platform}{offer}"))
        })
    }

    /// Fetches an archive, which must match the publisher's signed checksum and the `pinned` one.
    pub(super) async fn download(
        &self,
        version: &Version,
        pinned: Option<&str>,
        folder: &Path,
    ) -> Result<Archive, Error> {
        let (os, arch) = platform();
        let url = follow(&self.base, &format!("{version}/download/{os}/{arch}"))?;
        let package: Package = self.web.json(&url).await?;
        let signed = self.signed_checksum(&url, &package).await?;
        if signed.is_none() && pinned.is_none() {
            return Err(Error::Untrusted(format!(
                "the registry has no signature for {} {version}. To trust it anyway, give the \
                 SHA-256 of {:?} with `--checksum`",
                self.title, package.filename
            )));
        }
        let archive = self.web.archive(&follow(&url, &package.download_url)?, folder).await?;
        for checksum in signed.as_deref().into_iter().chain(pinned) {
            archive.verify(checksum)?;
        }
        Ok(archive)
    }

    /// `None` if the publisher has given the registry no key.
    async fn signed_checksum(&self, url: &Url, package: &Package) -> Result<Option<String>, Error> {
        let keys = package.signing_keys.iter().flat_map(|keys| &keys.gpg_public_keys).flatten();
        let keys: Vec<_> = keys.map(|key| key.ascii_armor.as_str()).collect();
        let (Some(list), Some(signature), [_, ..]) =
            (&package.shasums_url, &package.shasums_signature_url, &keys[..])
        else {
            return Ok(None);
        };
        let list = self.web.bytes(&follow(url, list)?).await?;
        let signature = self.web.bytes(&follow(url, signature)?).await?;
        let Self { title, .. } = self;
        if !signature::holds(&signature, &list, &keys) {
            return Err(Error::Untrusted(format!(
                "the signature on the checksums of {title} was not made with its publisher's key, \
                 or they have been changed since"
            )));
        }
        let checksum = String::from_utf8_lossy(&list).lines().find_map(|line| {
            let (checksum, name) = line.split_once(' ')?;
            (name.trim_start_matches([' ', '*']) == package.filename).then(|| checksum.to_owned())
        });
        checksum.map(Some).ok_or_else(|| {
            Error::Untrusted(format!("{title} has no signed checksum for {:?}", package.filename))
        })
    }
}

impl Release {
    /// A registry need not say which protocols and platforms a release has.
    fn runs_here(&self) -> bool {
        let protocols = self.protocols.as_deref().unwrap_or_default();
        let platforms = self.platforms.as_deref().unwrap_or_default();
        let spoken = |protocol: &String| matches!(protocol.split('.').next(), Some("5" | "6"));
        let ours = |built: &Platform| (built.os.as_str(), built.arch.as_str()) == platform();
        (protocols.is_empty() || protocols.iter().any(spoken))
            && (platforms.is_empty() || platforms.iter().any(ours))
    }
}
