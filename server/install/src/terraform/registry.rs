//! The provider registry protocol, which OpenTofu's and Terraform's registries both speak.

use reqwest::Url;
use serde::Deserialize;

use super::offer::{Content, Offer, Trust};
use super::{Source, signature};
use crate::web::{Login, Web, follow, host_url, is_loopback, parse_url, shown};
use crate::{Error, Listener, Version, platform, version};

const DIRECTORY: &str = "/.well-known/terraform.json";

/// One provider's corner of a registry.
pub(super) struct Registry<'a> {
    web: Web<'a>,
    base: Url,
    source: Source,
}

#[derive(Deserialize)]
struct Services {
    #[serde(rename = "providers.v1")]
    providers: Option<String>,
}

#[derive(Deserialize)]
struct Releases {
    versions: Vec<Release>,
    warnings: Option<Vec<String>>,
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
    shasum: Option<String>,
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

/// Where a host lists its services. One on this machine may do without HTTPS.
pub(super) async fn directory_of(host: &str, listener: Listener<'_>) -> Result<Url, Error> {
    let url = follow(&host_url(host)?, DIRECTORY)?;
    if is_loopback(&url) && !Web::new(&url, Login::default(), listener)?.is_understood(&url).await {
        return parse_url(&format!("https://{host}{DIRECTORY}"));
    }
    Ok(url)
}

/// Where a server may list them: under its URL's path, or else at its root.
pub(super) fn directories_of(folder: &Url) -> Result<Vec<Url>, Error> {
    let mut urls = vec![follow(folder, &DIRECTORY[1..])?, follow(folder, DIRECTORY)?];
    urls.dedup();
    Ok(urls)
}

impl<'a> Registry<'a> {
    pub(super) async fn discover(
        directory: &Url,
        source: &Source,
        login: Login,
        listener: Listener<'a>,
    ) -> Result<Self, Error> {
        let services: Services =
            Web::new(directory, login.clone(), listener)?.json(directory).await?;
        let link = services.providers.ok_or_else(|| {
            Error::NotFound(format!("{} lists no registry of providers", shown(directory)))
        })?;
        let service = follow(directory, &link)?;
        if directory.scheme() == "https" && service.scheme() != "https" {
            let (directory, service) = (shown(directory), shown(&service));
            return Err(Error::Untrusted(format!("{directory} leads to {service}, without HTTPS")));
        }
        Self::at(&service, source, login, listener)
    }

    pub(super) fn at(
        service: &Url,
        source: &Source,
        login: Login,
        listener: Listener<'a>,
    ) -> Result<Self, Error> {
        let path = service.path().trim_end_matches('/');
        let mut base = service.clone();
        base.set_path(&format!("{path}/{}/{}/", source.namespace, source.name));
        Ok(Self { web: Web::new(&base, login, listener)?, base, source: source.clone() })
    }

    /// Those that run here.
    pub(super) async fn versions(&self) -> Result<Vec<Version>, Error> {
        let Source { namespace, name, .. } = &self.source;
        let releases: Releases = match self.web.json(&follow(&self.base, "versions")?).await {
            Err(Error::NotFound(_)) => Err(Error::NotFound(format!(
                "the registry has no provider {namespace}/{name}. If someone else publishes it, \
                 give its source as `NAMESPACE/NAME`"
            ))),
            answer => answer,
        }?;
        for warning in releases.warnings.iter().flatten() {
            self.web.warn(format!("the registry says of {namespace}/{name}: {warning}"));
        }
        let usable = releases.versions.iter().filter(|release| release.runs_here());
        Ok(usable.filter_map(|release| version::exact(&release.version)).collect())
    }

    pub(super) async fn offer(&self, version: &Version) -> Result<Offer<'_>, Error> {
        let (os, arch) = platform();
        let url = follow(&self.base, &format!("{version}/download/{os}/{arch}"))?;
        let package: Package = self.web.json(&url).await?;
        let (list, trust) = self.checksums(&url, &package).await?;
        let listed = list.iter().find(|(_, name)| *name == package.filename).map(|(sum, _)| sum);
        let stated = package.shasum.as_ref().filter(|sum| !sum.is_empty());
        let (title, file) = (self.source.short(), &package.filename);
        if trust == Trust::Signed && listed.is_none() {
            return Err(Error::Untrusted(format!("{title} has no signed checksum for {file:?}")));
        }
        if listed.zip(stated).is_some_and(|(listed, stated)| !listed.eq_ignore_ascii_case(stated)) {
            return Err(Error::Untrusted(format!(
                "the registry's checksum for {file:?} is not the one in its publisher's list"
            )));
        }
        let as_hash = |sum: &String| format!("zh:{}", sum.to_lowercase());
        let expected = Vec::from_iter(listed.or(stated).map(as_hash));
        Ok(Offer {
            source: self.source.clone(),
            version: version.clone(),
            content: Content::Download(&self.web, follow(&url, &package.download_url)?),
            trust: if expected.is_empty() { Trust::Unchecked } else { trust },
            published: list.iter().map(|(sum, _)| as_hash(sum)).chain(expected.clone()).collect(),
            expected,
        })
    }

    /// The publisher's checksums, each with its file's name.
    async fn checksums(
        &self,
        url: &Url,
        package: &Package,
    ) -> Result<(Vec<(String, String)>, Trust), Error> {
        let keys = package.signing_keys.iter().flat_map(|keys| &keys.gpg_public_keys).flatten();
        let keys: Vec<_> = keys.map(|key| key.ascii_armor.as_str()).collect();
        let fetch = async |link: &Option<String>| match link.as_deref() {
            None | Some("") => Ok(None),
            Some(link) => self.web.bytes(&follow(url, link)?).await.map(Some),
        };
        if keys.is_empty() {
            return match fetch(&package.shasums_url).await {
                Ok(None) | Err(Error::NotFound(_)) => Ok((Vec::new(), Trust::Unsigned)),
                list => Ok((parse_list(&list?.unwrap_or_default()), Trust::Unsigned)),
            };
        }
        let list = fetch(&package.shasums_url).await?;
        let Some((list, signature)) = list.zip(fetch(&package.shasums_signature_url).await?) else {
            return Ok((Vec::new(), Trust::Unchecked));
        };
        if !signature::holds(&signature, &list, &keys)? {
            return Err(Error::Untrusted(format!(
                "the signature on the checksums of {} was not made with its publisher's key, or \
                 they have been changed since",
                self.source.short()
            )));
        }
        Ok((parse_list(&list), Trust::Signed))
    }
}

fn parse_list(list: &[u8]) -> Vec<(String, String)> {
    let entry = |line: &str| {
        let (sum, name) = line.split_once(' ')?;
        let is_sum = sum.len() == 64 && sum.bytes().all(|digit| digit.is_ascii_hexdigit());
        is_sum.then(|| (sum.into(), name.trim_start_matches([' ', '*']).into()))
    };
    String::from_utf8_lossy(list).lines().filter_map(entry).collect()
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
