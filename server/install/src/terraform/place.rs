//! The places that a provider may come from, and which versions they have.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use reqwest::Url;
use serde::Deserialize;

use super::mirror::Mirror;
use super::offer::{Content, Offer, Trust};
use super::registry::{self, Registry};
use super::{Source, layout};
use crate::web::{Login, parse_url};
use crate::{Error, Listener, Plugin, Version, variable};

/// As `resmon-hcl` reads it from the CLI config file.
#[derive(Clone, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Place {
    Folder {
        location: PathBuf,
    },
    Mirror {
        location: String,
        token: Option<String>,
    },
    /// With no location, the provider's host is asked for it.
    Registry {
        location: Option<String>,
        token: Option<String>,
    },
}

/// What one place has of one provider.
pub(super) struct Catalog<'a> {
    source: Source,
    pub(super) versions: Vec<Version>,
    keeper: Keeper<'a>,
}

enum Keeper<'a> {
    Folder(Vec<Plugin>),
    Mirror(Mirror<'a>),
    Registry(Registry<'a>),
}

impl<'a> Catalog<'a> {
    /// Fails with [`Error::NotFound`] if the place lacks the provider.
    pub(super) async fn open(
        place: &Place,
        source: &Source,
        listener: Listener<'a>,
    ) -> Result<Self, Error> {
        match place {
            Place::Folder { location } => Self::of_folder(location, source),
            Place::Mirror { location, token } => {
                let url = folder_url(location)?;
                Self::of_mirror(&url, source, login(&host_of(&url), token), listener).await
            }
            Place::Registry { location: Some(link), token } => {
                let login = login(&source.host, token);
                Self::of_registry(Registry::at(&parse_url(link)?, source, login, listener)?, source)
                    .await
            }
            Place::Registry { location: None, token } => {
                let directory = registry::directory_of(&source.host, listener).await?;
                let login = login(&source.host, token);
                Self::of_registry(
                    Registry::discover(&directory, source, login, listener).await?,
                    source,
                )
                .await
            }
        }
    }

    /// `server` is a registry, a network mirror or a folder. With none, it is the source's host.
    pub(super) async fn of_server(
        server: Option<&str>,
        source: &Source,
        listener: Listener<'a>,
    ) -> Result<Self, Error> {
        let Some(server) = server else {
            return Self::open(&Place::Registry { location: None, token: None }, source, listener)
                .await;
        };
        let path = Path::new(server.strip_prefix("file://").unwrap_or(server));
        if path.is_dir() {
            return Self::of_folder(path, source);
        }
        let url = folder_url(server)?;
        let login = login(&host_of(&url), &None);
        let mut failure = None;
        for directory in registry::directories_of(&url)? {
            match Registry::discover(&directory, source, login.clone(), listener).await {
                Ok(registry) => return Self::of_registry(registry, source).await,
                Err(Error::NotFound(_)) => {}
                // A mirror in a bucket answers for a missing file that it is forbidden.
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        Self::of_mirror(&url, source, login, listener).await.map_err(|error| {
            match (failure, error) {
                (Some(failure), _) => failure,
                (None, Error::NotFound(why)) => {
                    Error::NotFound(format!("{why}, and is no registry"))
                }
                (None, other) => other,
            }
        })
    }

    fn of_folder(mirror: &Path, source: &Source) -> Result<Self, Error> {
        let folders = source.spellings().into_iter().rev().map(|it| mirror.join(it.to_string()));
        let mut plugins: Vec<_> =
            folders.flat_map(|folder| layout::providers_in(&folder)).collect();
        plugins.retain(|plugin| source.published(plugin) == Some(true));
        if plugins.is_empty() {
            let (mirror, name, platform) =
                (mirror.display(), source.short(), layout::platform_name());
            return Err(Error::NotFound(format!(
                "the mirror {mirror} has no {name} for {platform}"
            )));
        }
        let versions = plugins.iter().filter_map(|plugin| plugin.version.clone()).collect();
        Ok(Self { source: source.clone(), versions, keeper: Keeper::Folder(plugins) })
    }

    async fn of_mirror(
        url: &Url,
        source: &Source,
        login: Login,
        listener: Listener<'a>,
    ) -> Result<Self, Error> {
        let (mirror, versions) = Mirror::open(url, source, login, listener).await?;
        Ok(Self { source: source.clone(), versions, keeper: Keeper::Mirror(mirror) })
    }

    async fn of_registry(registry: Registry<'a>, source: &Source) -> Result<Self, Error> {
        let versions = registry.versions().await?;
        Ok(Self { source: source.clone(), versions, keeper: Keeper::Registry(registry) })
    }

    pub(super) async fn offer(&self, version: &Version) -> Result<Offer<'_>, Error> {
        let plugins = match &self.keeper {
            Keeper::Registry(registry) => return registry.offer(version).await,
            Keeper::Mirror(mirror) => return mirror.offer(version).await,
            Keeper::Folder(plugins) => plugins,
        };
        // An archive can be held against both kinds of hash, so it is the better copy.
        let copies = plugins.iter().filter(|plugin| plugin.version.as_ref() == Some(version));
        let copy = copies.max_by_key(|plugin| layout::is_packed(&plugin.path));
        let copy = copy.ok_or_else(|| no_version(&self.source, &self.versions, version))?;
        Ok(Offer {
            source: self.source.clone(),
            version: version.clone(),
            content: Content::File(copy.path.clone()),
            trust: Trust::Chosen,
            expected: Vec::new(),
            published: Vec::new(),
        })
    }
}

pub(super) fn no_version(source: &Source, offered: &[Version], wanted: &dyn Display) -> Error {
    let sorted = std::collections::BTreeSet::from_iter(offered);
    let newest: Vec<_> = sorted.iter().rev().take(5).map(ToString::to_string).collect();
    let offer = match &newest[..] {
        [] => String::new(),
        some => format!(". The newest are {}", some.join(", ")),
    };
    let (title, platform) = (source.short(), layout::platform_name());
    Error::NotFound(format!("{title} has no version `{wanted}` for {platform}{offer}"))
}

fn folder_url(text: &str) -> Result<Url, Error> {
    let mut url = parse_url(text)?;
    let path = format!("{}/", url.path().trim_end_matches('/'));
    url.set_path(&path);
    Ok(url)
}

fn host_of(url: &Url) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}{port}", url.host_str().unwrap_or_default())
}

/// A host's token serves all its ports, since a shell cannot name a variable for one.
fn login(host: &str, given: &Option<String>) -> Login {
    let name = host.split(':').next().unwrap_or(host);
    let from_environment = |host: &str| {
        let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let is_for_host = |name: &String| {
            let spelled =
                name.strip_prefix("TF_TOKEN_").map(|it| it.replace("__", "-").replace('_', "."));
            spelled.is_some_and(|spelled| spelled.eq_ignore_ascii_case(host))
        };
        names.filter(is_for_host).find_map(|name| variable(&name))
    };
    Login {
        token: given.clone().or_else(|| from_environment(host)).or_else(|| from_environment(name)),
        variable: format!("TF_TOKEN_{}", name.replace('-', "__").replace('.', "_")),
    }
}
