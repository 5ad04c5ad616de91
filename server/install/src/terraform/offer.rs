//! From one release of a provider, as some place offers it, to its files on disk.

use std::path::{Path, PathBuf};

use reqwest::Url;

use super::hash::{self, Digests};
use super::{PACKAGE_PREFIX, Source, layout};
use crate::unpack::{self, Staged};
use crate::web::{Archive, Web, shown};
use crate::{At, Error, Plugin, Version, variable};

const ENFORCE: &str = "OPENTOFU_ENFORCE_GPG_VALIDATION";

pub(super) struct Offer<'a> {
    pub(super) source: Source,
    pub(super) version: Version,
    pub(super) content: Content<'a>,
    pub(super) trust: Trust,
    /// It must have one of these hashes, if there are any.
    pub(super) expected: Vec<String>,
    /// The hashes of the release's archives for all platforms.
    pub(super) published: Vec<String>,
}

pub(super) enum Content<'a> {
    Download(&'a Web<'a>, Url),
    /// A binary or an archive.
    File(PathBuf),
}

/// Who stands behind an offer.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Trust {
    /// The publisher, with a key that the registry lists.
    Signed,
    /// The registry alone, which has no key for the publisher.
    Unsigned,
    /// The user, who named this mirror.
    Chosen,
    /// No one: the registry gives no checksum, or a key and no signature.
    Unchecked,
}

/// A provider that is unpacked out of sight, and removed unless it is published.
pub(super) struct Fetched {
    staged: Staged,
    source: Source,
    version: Version,
    /// Its `h1:` first.
    pub(super) hashes: Vec<String>,
}

impl Offer<'_> {
    /// `pinned` is whether the user has a checksum of their own for it.
    pub(super) fn check_trust(&self, pinned: bool) -> Result<(), Error> {
        let Content::Download(web, url) = &self.content else { return Ok(()) };
        let title = format!("{} {}", self.source.short(), self.version);
        let refuse = |why: &str| {
            Err(Error::Untrusted(format!(
                "the registry has no signature for {title}, {why}. To trust it anyway, get the \
                 SHA-256 of {} from its publisher, usually in the release's SHA256SUMS. Give that \
                 to `resmon plugin install` with `--checksum`, or in the lock file as `zh:SHA256`",
                shown(url)
            )))
        };
        match self.trust {
            Trust::Unchecked if !pinned => refuse("and no checksum that can be relied on"),
            Trust::Unsigned if !pinned && variable(ENFORCE).is_some_and(|it| it == "true") => {
                refuse(&format!("and {ENFORCE} asks for one"))
            }
            Trust::Unsigned if !pinned => {
                web.warn(format!(
                    "{title} is not signed, so it is checked only against the registry's checksum"
                ));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// `checksum` is the user's own, of the archive.
    pub(super) async fn fetch(
        &self,
        home: &Path,
        checksum: Option<&str>,
    ) -> Result<Fetched, Error> {
        std::fs::create_dir_all(home).at(home)?;
        let archive = match &self.content {
            Content::Download(web, url) => web.archive(url, home).await?,
            Content::File(path) if layout::is_packed(path) => Archive::open(path)?,
            Content::File(path) if checksum.is_some() => {
                let path = path.display();
                return Err(Error::Request(format!(
                    "{path} is unpacked, so it has no archive's checksum"
                )));
            }
            Content::File(path) => {
                let staged = Staged::copy_of(home, layout::package_of(path))?;
                let hashes = vec![Digests::of(staged.path())?.h1()];
                return Ok(self.fetched(staged, hashes));
            }
        };
        // What can be refused unopened is.
        let stated = match &self.expected[..] {
            [only] => only.strip_prefix("zh:"),
            _ => None,
        };
        stated.into_iter().chain(checksum).try_for_each(|sum| archive.verify(sum))?;
        let name = archive.name.clone();
        let (staged, hashes) = open(home, archive, &self.source.name)?;
        if !(self.expected.is_empty() || self.expects(&hashes)) {
            let (actual, listed) = (&hashes[0], self.expected.join(" or "));
            return Err(Error::Untrusted(format!(
                "the checksum of {name} is {actual}, not {listed}"
            )));
        }
        Ok(self.fetched(staged, hashes))
    }

    pub(super) fn expects(&self, hashes: &[String]) -> bool {
        hashes.iter().any(|hash| self.expected.contains(hash))
    }

    fn fetched(&self, staged: Staged, hashes: Vec<String>) -> Fetched {
        Fetched { staged, source: self.source.clone(), version: self.version.clone(), hashes }
    }
}

impl Fetched {
    /// Replaces an installed copy only if that differs.
    pub(super) fn publish(self, home: &Path) -> Result<Plugin, Error> {
        let Self { staged, source, version, hashes } = self;
        let destination = layout::folder_in(&layout::plugins(home), &source, &version);
        let present = layout::binary_under(&destination, &source);
        let present = present.and_then(|plugin| hash::of_binary(home, &plugin.path).ok());
        hash::remember(home, staged.path(), &hashes)?;
        match present {
            Some(known) if known.first() == hashes.first() => {}
            _ if destination.exists() => staged.replace(&destination)?,
            _ => staged.publish(&destination)?,
        }
        binary_at(&destination, &source)
    }
}

/// The plugin itself, or for an archive its binary, which is unpacked into the cache once.
pub fn unpacked(home: &Path, plugin: &Plugin) -> Result<Plugin, Error> {
    let (true, Some(version)) = (layout::is_packed(&plugin.path), &plugin.version) else {
        return Ok(plugin.clone());
    };
    let source = Source::of_binary(&plugin.package, &plugin.path);
    let source = source.unwrap_or_else(|| Source::implied(&plugin.package));
    let cache = home.join("cache/unpacked").join(hash::stamp(&plugin.path)?);
    let destination = layout::folder_in(&cache, &source, version);
    if !destination.exists() {
        std::fs::create_dir_all(home).at(home)?;
        let name = plugin.package.trim_start_matches(PACKAGE_PREFIX);
        let (staged, hashes) =
            open(home, Archive::open(&plugin.path)?, name).map_err(|error| match error {
                Error::Untrusted(why) => {
                    Error::Request(format!("cannot use {}: {why}", plugin.path.display()))
                }
                other => other,
            })?;
        hash::remember(home, staged.path(), &hashes)?;
        staged.publish(&destination)?;
    }
    binary_at(&destination, &source)
}

/// Unpacks an archive, and gives every hash that it answers to, the files' `h1:` first.
fn open(home: &Path, archive: Archive, name: &str) -> Result<(Staged, Vec<String>), Error> {
    let (zh, folders) = (hash::zh(&archive), unpack::zip_folders(&archive.file));
    let staged = Staged::new(home, archive.file, unpack::zip)?;
    unpack::make_executable(&layout::binary_in_archive(staged.path(), name)?)?;
    let digests = Digests::of(staged.path())?;
    let mut hashes = vec![digests.h1(), digests.with_folders(folders.unwrap_or_default()).h1(), zh];
    hashes.dedup();
    Ok((staged, hashes))
}

fn binary_at(folder: &Path, source: &Source) -> Result<Plugin, Error> {
    layout::binary_under(folder, source)
        .ok_or_else(|| Error::Request(format!("{} holds no provider: remove it", folder.display())))
}
