//! The network mirror protocol: static files, with the providers of any registry.

use std::collections::BTreeMap;

use reqwest::Url;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Source;
use super::layout::platform_name;
use super::offer::{Content, Offer, Trust};
use crate::web::{Login, Web, follow, shown};
use crate::{Error, Listener, Version, version};

/// One provider's corner of a mirror.
pub(super) struct Mirror<'a> {
    web: Web<'a>,
    index: Url,
    source: Source,
}

#[derive(Deserialize)]
struct Index {
    versions: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
struct Release {
    archives: BTreeMap<String, Archive>,
}

#[derive(Deserialize)]
struct Archive {
    url: String,
    hashes: Option<Vec<String>>,
}

impl<'a> Mirror<'a> {
    /// Also gives the versions that it has. `folder` ends in a slash.
    pub(super) async fn open(
        folder: &Url,
        source: &Source,
        login: Login,
        listener: Listener<'a>,
    ) -> Result<(Self, Vec<Version>), Error> {
        let web = Web::new(folder, login, listener)?;
        let mut failure = None;
        for spelling in source.spellings() {
            // Without the dot, a host and its port would read as a scheme.
            let index = follow(folder, &format!("./{spelling}/index.json"))?;
            match web.json::<Index>(&index).await {
                Ok(Index { versions }) => {
                    let versions = versions.keys().filter_map(|text| version::exact(text));
                    return Ok((Self { web, index, source: source.clone() }, versions.collect()));
                }
                Err(Error::NotFound(_)) => {}
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        let missing = format!("the mirror {} has no provider {}", shown(folder), source.short());
        Err(failure.unwrap_or(Error::NotFound(missing)))
    }

    pub(super) async fn offer(&self, version: &Version) -> Result<Offer<'_>, Error> {
        let url = follow(&self.index, &format!("{version}.json"))?;
        let mut release: Release = self.web.json(&url).await?;
        let archive = release.archives.remove(&platform_name()).ok_or_else(|| {
            Error::NotFound(format!("{} lists no archive for {}", shown(&url), platform_name()))
        })?;
        let mut expected = archive.hashes.unwrap_or_default();
        expected.retain(|hash| hash.starts_with("h1:") || hash.starts_with("zh:"));
        Ok(Offer {
            source: self.source.clone(),
            version: version.clone(),
            content: Content::Download(&self.web, follow(&url, &archive.url)?),
            trust: Trust::Chosen,
            expected,
            published: Vec::new(),
        })
    }
}
