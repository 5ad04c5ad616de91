//! Pulumi's resource plugins, laid out as Pulumi lays them out, so that both tools share them.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use reqwest::Url;
use resmon_model::{LockedProvider, ProviderLock};
use serde::Deserialize;

use crate::unpack::{self, Staged};
use crate::web::{Archive, Login, Web, follow, host_url, parse_url};
use crate::{
    At, Error, Installation, Listener, Plugin, Request, Version, plain_name, platform, variable,
    version,
};

const GITHUB_API: &str = "api.github.com";
/// Where Pulumi keeps its own plugins besides GitHub, which limits anonymous requests.
const FALLBACK_FOLDER: &str = "https://get.pulumi.com/releases/plugins";
const OVERRIDES: &str = "PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES";

/// Fetches a plugin into Pulumi's `home`.
pub async fn install(
    home: &Path,
    request: &Request,
    listener: Listener<'_>,
) -> Result<Installation, Error> {
    let name = request.source.as_str();
    if !plain_name(name) {
        return Err(Error::Request(format!("{name:?} is not the name of a Pulumi package")));
    }
    let usual = format!("github://{GITHUB_API}/pulumi/pulumi-{name}");
    let url = overridden(request.url.as_ref().unwrap_or(&usual), name)?.or(request.url.clone());
    let origin = Origin::parse(url.as_ref().unwrap_or(&usual), name)?;
    let version = match &request.version {
        Some(text) => version::exact(text).ok_or_else(|| {
            Error::Request(format!("{text:?} is not a version: write it like `4.18.0`"))
        })?,
        None => origin.newest(name, listener).await?,
    };
    let folder = home.join(format!("plugins/resource-{name}-v{version}"));
    let plugin =
        Plugin { package: name.into(), version: Some(version.clone()), path: folder.clone() };
    if is_complete(&folder) {
        return Ok(Installation { plugin, fresh: false });
    }

    let archive = match origin.download(name, &version, home, listener).await {
        Err(error) if url.is_none() => {
            let fallback = Origin::Folder(FALLBACK_FOLDER.into());
            fallback.download(name, &version, home, listener).await.map_err(|_| error)
        }
        outcome => outcome,
    }?;
    if let Some(checksum) = &request.checksum {
        archive.verify(checksum)?;
    }
    let staged = Staged::new(home, archive.file, unpack::tar_gz)?;
    prepare(staged.path(), name)?;
    replace_unfinished(staged, &folder)?;
    Ok(Installation { plugin, fresh: true })
}

/// The hash of a plugin's binary for `resmon.lock`, with this platform before it. `None` for a plugin
/// that runs from its source. `cache` is resmon's home.
pub fn hash(cache: &Path, folder: &Path, name: &str) -> Result<Option<String>, Error> {
    let (binary, (os, arch)) = (folder.join(format!("pulumi-resource-{name}")), platform());
    if !binary.is_file() {
        return Ok(None);
    }
    Ok(Some(format!("{os}_{arch} {}", crate::terraform::hash::of_binary(cache, &binary)?[0])))
}

/// Fails if the lock has hashes for this platform, and the plugin has none of them.
pub fn verify(cache: &Path, folder: &Path, locked: &LockedProvider) -> Result<(), String> {
    let (os, arch) = platform();
    if !locked.hashes.iter().any(|hash| hash.starts_with(&format!("{os}_{arch} "))) {
        return Ok(());
    }
    match hash(cache, folder, &locked.package).map_err(|error| error.to_string())? {
        Some(hash) if locked.hashes.contains(&hash) => Ok(()),
        _ => Err(format!(
            "the plugin in {} matches none of the checksums in {}. Remove that folder, and run \
             `resmon install`",
            folder.display(),
            ProviderLock::FILE
        )),
    }
}

/// The first of the user's `PATTERN=URL` pairs that matches. The URL may name the pattern's groups.
fn overridden(url: &str, name: &str) -> Result<Option<String>, Error> {
    // Pulumi matches a GitHub source with its repository spelled out.
    let url = match url.strip_prefix("github://").map(|rest| rest.trim_end_matches('/')) {
        Some(rest) if rest.matches('/').count() == 1 => format!("github://{rest}/pulumi-{name}"),
        _ => url.into(),
    };
    for pair in variable(OVERRIDES).iter().flat_map(|list| list.split(',')) {
        let parsed = pair.split_once('=').and_then(|(from, to)| Some((Regex::new(from).ok()?, to)));
        let (pattern, replacement) = parsed.ok_or_else(|| {
            Error::Request(format!("{OVERRIDES} must be a list of REGEX=URL, with commas between"))
        })?;
        let Some(groups) = pattern.captures(&url) else { continue };
        // The regex crate's own expansion would drop such placeholders as ${VERSION}.
        let mut replacement = replacement.to_owned();
        for (number, name) in
            pattern.capture_names().enumerate().collect::<Vec<_>>().into_iter().rev()
        {
            let text = groups.get(number).map_or("", |group| group.as_str());
            replacement = replacement.replace(&format!("${number}"), text);
            if let Some(name) = name {
                replacement = replacement.replace(&format!("${{{name}}}"), text);
            }
        }
        return Ok(Some(replacement));
    }
    Ok(None)
}

/// The finished installs under Pulumi's `home`. Each path is a plugin's folder.
pub fn installed(home: &Path) -> Vec<Plugin> {
    let plugin = |entry: fs::DirEntry| {
        let file_name = entry.file_name();
        let rest = file_name.to_str()?.strip_prefix("resource-")?;
        // Both a name and a version may hold `-v`.
        let (name, version) = rest
            .match_indices("-v")
            .find_map(|(at, _)| Some((&rest[..at], version::exact(&rest[at + 1..])?)))?;
        let plugin = Plugin { package: name.into(), version: Some(version), path: entry.path() };
        is_complete(&plugin.path).then_some(plugin)
    };
    let entries = fs::read_dir(home.join("plugins")).into_iter().flatten().flatten();
    let mut plugins: Vec<_> = entries.filter_map(plugin).collect();
    plugins.sort();
    plugins
}

/// Pulumi unpacks in place, and keeps this file beside the folder until it is done.
fn partial_marker(folder: &Path) -> PathBuf {
    folder.with_added_extension("partial")
}

/// Marks it as unfinished first, so that no run takes what an interruption leaves.
pub fn remove(folder: &Path) -> std::io::Result<()> {
    fs::write(partial_marker(folder), "")?;
    fs::remove_dir_all(folder)?;
    fs::remove_file(partial_marker(folder))
}

fn is_complete(folder: &Path) -> bool {
    folder.is_dir() && !partial_marker(folder).exists()
}

fn prepare(folder: &Path, name: &str) -> Result<(), Error> {
    let binary = folder.join(format!("pulumi-resource-{name}"));
    if binary.is_file() {
        unpack::make_executable(&binary)
    } else if folder.join("PulumiPlugin.yaml").is_file() {
        Ok(())
    } else {
        Err(Error::Untrusted(format!(
            "the archive holds neither pulumi-resource-{name} nor PulumiPlugin.yaml"
        )))
    }
}

fn replace_unfinished(staged: Staged, folder: &Path) -> Result<(), Error> {
    let marker = partial_marker(folder);
    if !marker.exists() {
        return staged.publish(folder);
    }
    if folder.exists() {
        fs::remove_dir_all(folder).at(folder)?;
    }
    staged.publish(folder)?;
    fs::remove_file(&marker).at(&marker)
}

/// Where a plugin is published: what its `pluginDownloadURL` says.
enum Origin {
    /// A folder's URL, which may hold placeholders.
    Folder(String),
    /// Such a folder of GitLab's, which may want a token.
    GitLab(String),
    GitHub {
        /// The API's URL for a repository's releases.
        releases: Url,
        /// Where github.com serves public files, with no rate limit.
        direct: Option<String>,
    },
}

#[derive(Deserialize)]
struct Release {
    tag_name: String,
    #[serde(default)]
    assets: Vec<Asset>,
}

#[derive(Deserialize)]
struct Asset {
    name: String,
    url: String,
}

impl Origin {
    fn parse(text: &str, name: &str) -> Result<Self, Error> {
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        let github = |host, owner, repository: &str| {
            let releases = format!("repos/{owner}/{repository}/releases/");
            let direct = (host == GITHUB_API).then(|| {
                format!("https://github.com/{owner}/{repository}/releases/download/v${{VERSION}}")
            });
            Ok(Self::GitHub { releases: follow(&host_url(host)?, &releases)?, direct })
        };
        match (scheme, &rest.trim_end_matches('/').split('/').collect::<Vec<_>>()[..]) {
            ("http" | "https", _) => Ok(Self::Folder(text.trim_end_matches('/').into())),
            ("github", &[host, owner]) => github(host, owner, &format!("pulumi-{name}")),
            ("github", &[host, owner, repository]) => github(host, owner, repository),
            ("gitlab", &[host, project]) => Ok(Self::GitLab(format!(
                "{}api/v4/projects/{project}/releases/v${{VERSION}}/downloads",
                host_url(host)?
            ))),
            _ => Err(Error::Request(format!(
                "cannot download from {text:?}: write `https://HOST/FOLDER`, \
                 `github://API_HOST/OWNER[/REPOSITORY]` or `gitlab://HOST/PROJECT_ID`"
            ))),
        }
    }

    async fn newest(&self, name: &str, listener: Listener<'_>) -> Result<Version, Error> {
        let unnamed = || {
            Error::Request(format!(
                "cannot tell the newest {name}: give a version, as in `resmon plugin install {name} VERSION`"
            ))
        };
        let Self::GitHub { releases, .. } = self else { return Err(unnamed()) };
        let web = Web::new(releases, login("GITHUB_TOKEN"), listener)?;
        let release: Release = web.json(&follow(releases, "latest")?).await?;
        version::exact(&release.tag_name).ok_or_else(unnamed)
    }

    async fn download(
        &self,
        name: &str,
        version: &Version,
        home: &Path,
        listener: Listener<'_>,
    ) -> Result<Archive, Error> {
        let (os, arch) = platform();
        let file = format!("pulumi-resource-{name}-v{version}-{os}-{arch}.tar.gz");
        let from_folder = async |template: &str, login| {
            let folder = (template.replace("${NAME}", name))
                .replace("${VERSION}", &version.to_string())
                .replace("${OS}", os)
                .replace("${ARCH}", arch);
            let url = parse_url(&format!("{folder}/{file}"))?;
            Web::new(&url, login, listener)?.archive(&url, home).await
        };
        match self {
            Self::Folder(template) => from_folder(template, Login::default()).await,
            Self::GitLab(template) => from_folder(template, login("GITLAB_TOKEN")).await,
            Self::GitHub { releases, direct } => {
                if let Some(template) = direct
                    && let Ok(archive) = from_folder(template, Login::default()).await
                {
                    return Ok(archive);
                }
                let web = Web::new(releases, login("GITHUB_TOKEN"), listener)?;
                let url = follow(releases, &format!("tags/v{version}"))?;
                let release: Release = web.json(&url).await?;
                let asset = release.assets.iter().find(|asset| asset.name == file);
                let asset = asset.ok_or_else(|| {
                    Error::NotFound(format!("release v{version} of {name} has no file {file}"))
                })?;
                web.archive(&follow(&url, &asset.url)?, home).await
            }
        }
    }
}

fn login(name: &str) -> Login {
    Login { token: variable(name), variable: name.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_github_itself_has_a_way_around_its_api() {
        let direct = |url| match Origin::parse(url, "vpc").unwrap() {
            Origin::GitHub { direct, .. } => direct,
            _ => panic!("{url} is not GitHub's"),
        };
        let folder = "https://github.com/shop/pulumi-vpc/releases/download/v${VERSION}";
        assert_eq!(direct("github://api.github.com/shop").as_deref(), Some(folder));
        assert_eq!(direct("github://git.example.com/shop"), None);
    }
}
