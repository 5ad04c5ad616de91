//! The Terraform providers of a project, as its constraints and its lock file want them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Deserialize;

use super::offer::{Content, Fetched};
use super::place::{Catalog, no_version};
use super::{Lock, Place, Source, Verdict, hash, layout, unpacked};
use crate::{Error, Installation, Listener, Notice, Plugin, Version, Wanted};

/// One provider. `resmon-hcl` describes a configuration's.
#[derive(Deserialize)]
pub struct Need {
    pub source: String,
    /// Empty if any version will do.
    pub constraints: String,
    pub lock: Option<Lock>,
    pub places: Vec<Place>,
}

pub struct Outcome {
    pub installation: Installation,
    /// For the lock file.
    pub hashes: Vec<String>,
}

pub struct Project<'a> {
    pub home: PathBuf,
    /// The user's own folders. They stand in for the registry of any provider that they have.
    pub search_path: Vec<PathBuf>,
    /// Where `tofu init` puts providers.
    pub initialized: PathBuf,
    /// Whether to pass over the locked versions.
    pub upgrade: bool,
    pub listener: Listener<'a>,
}

enum Ready {
    Present(Plugin),
    Fetched(Box<Fetched>),
}

/// A provider that has passed its checks, and its hashes for the lock file.
type Checked = (Ready, Vec<String>);

/// What this machine has of a locked version.
enum OnDisk {
    Locked(Checked),
    /// A copy that is not the one that the lock means.
    Other(PathBuf),
    Missing,
}

impl Project<'_> {
    /// Gives an outcome for each need. Nothing is installed unless all can be.
    pub async fn install(&self, needs: &[Need]) -> Result<Vec<Outcome>, Error> {
        let mut checked = Vec::new();
        for need in needs {
            let source = Source::named(&need.source)?;
            checked.push(match &need.lock {
                Some(lock) if !self.upgrade => self.locked(need, &source, lock).await?,
                _ => self.newest(need, &source).await?,
            });
        }
        let publish = |(ready, hashes): Checked| {
            let installation = match ready {
                Ready::Present(plugin) => Installation { plugin, fresh: false },
                Ready::Fetched(it) => Installation { plugin: it.publish(&self.home)?, fresh: true },
            };
            Ok(Outcome { installation, hashes: BTreeSet::from_iter(hashes).into_iter().collect() })
        };
        checked.into_iter().map(publish).collect()
    }

    async fn locked(&self, need: &Need, source: &Source, lock: &Lock) -> Result<Checked, Error> {
        let (version, file) = (lock.version()?, lock.file());
        let differing = match self.locked_copy(source, lock)? {
            OnDisk::Locked(checked) => return Ok(checked),
            OnDisk::Other(path) => Some(path),
            OnDisk::Missing => None,
        };
        let fetch = async {
            let catalogs = self.catalogs(&need.places, source).await?;
            self.fetch(&catalogs, source, &version, Some(lock)).await
        };
        match (fetch.await, differing) {
            (Err(error @ (Error::Download { .. } | Error::NotFound(_))), Some(copy)) => {
                Err(Error::Untrusted(format!(
                    "{} matches none of the checksums in {file}, and no other copy could be \
                     had: {error}",
                    copy.display()
                )))
            }
            (outcome, _) => outcome,
        }
    }

    fn locked_copy(&self, source: &Source, lock: &Lock) -> Result<OnDisk, Error> {
        let (version, file, mut differing) = (Some(lock.version()?), lock.file(), None);
        let own = self.copies(&self.search_path, source).into_iter().map(|it| (it, true));
        let cached = self.cached(source).into_iter().map(|it| (it, false));
        for (plugin, is_own) in own.chain(cached).filter(|(it, _)| it.version == version) {
            let known = self.hashes(&plugin)?;
            match lock.compare(&known) {
                Verdict::Matches => {
                    let hashes = [&lock.hashes, &known[..1]].concat();
                    return Ok(OnDisk::Locked((Ready::Present(plugin), hashes)));
                }
                Verdict::Unknown if is_own => {
                    self.warn(format!(
                        "{} is not checked, since {file} has only the checksums of archives",
                        plugin.path.display()
                    ));
                    return Ok(OnDisk::Locked((Ready::Present(plugin), lock.hashes.clone())));
                }
                Verdict::Unknown => {}
                Verdict::Differs => differing = differing.or(Some(plugin.path)),
            }
        }
        Ok(differing.map_or(OnDisk::Missing, OnDisk::Other))
    }

    async fn newest(&self, need: &Need, source: &Source) -> Result<Checked, Error> {
        let wanted = match need.constraints.as_str() {
            "" => Wanted::any_release(),
            text => Wanted::parse(text)?,
        };
        // A provider that its developer has just built may have no version.
        let fits = |plugin: &Plugin| match &plugin.version {
            Some(version) => wanted.may_lock(version),
            None => need.constraints.is_empty() && need.lock.is_none(),
        };
        let best = |copies: Vec<Plugin>| {
            let rank = |it: &Plugin| (source.published(it), it.version.clone());
            copies.into_iter().rev().filter(fits).max_by_key(rank)
        };
        let own = best(self.copies(&self.search_path, source));
        let mut places = need.places.clone();
        if own.is_some() {
            places.retain(|place| self.upgrade && !matches!(place, Place::Registry { .. }));
        }
        let catalogs = match (self.catalogs(&places, source).await, best(self.cached(source))) {
            (Err(Error::NotFound(_)), _) if own.is_some() => Vec::new(),
            (Err(error @ Error::Download { .. }), Some(plugin)) if !self.upgrade => {
                self.warn(format!(
                    "{error}. Going on with the {} that is installed",
                    source.short()
                ));
                return self.present(plugin);
            }
            (outcome, _) => outcome?,
        };

        let offered: Vec<_> = catalogs.iter().flat_map(|it| it.versions.clone()).collect();
        let remote = offered.iter().filter(|version| wanted.may_lock(version)).max();
        let own = own.filter(|plugin| plugin.version.as_ref() >= remote);
        let version = own.as_ref().map_or(remote, |plugin| plugin.version.as_ref());
        // An upgrade that finds nothing newer does not lift the lock's checksums.
        let lock = need.lock.as_ref().filter(|lock| lock.version().ok().as_ref() == version);
        match (lock, version.cloned(), own) {
            (Some(lock), ..) => self.locked(need, source, lock).await,
            (None, _, Some(plugin)) => self.present(plugin),
            (None, Some(version), None) => self.fetch(&catalogs, source, &version, None).await,
            (None, None, None) => Err(no_version(source, &offered, &wanted)),
        }
    }

    /// Of the places that have the provider, of which there is at least one.
    async fn catalogs(&self, places: &[Place], source: &Source) -> Result<Vec<Catalog<'_>>, Error> {
        let (mut catalogs, mut misses) = (Vec::new(), Vec::new());
        for place in places {
            match Catalog::open(place, source, self.listener).await {
                Ok(catalog) => catalogs.push(catalog),
                Err(Error::NotFound(why)) => misses.push(why),
                // A mirror is often there because the registry cannot be reached.
                Err(error @ Error::Download { .. }) if !catalogs.is_empty() => {
                    self.warn(error.to_string())
                }
                Err(error) => return Err(error),
            }
        }
        match (catalogs.is_empty(), misses.is_empty()) {
            (false, _) => Ok(catalogs),
            (true, false) => Err(Error::NotFound(misses.join(", and "))),
            (true, true) => Err(Error::NotFound(format!(
                "the provider_installation block of the CLI config file has no place for {}",
                source.short()
            ))),
        }
    }

    async fn fetch(
        &self,
        catalogs: &[Catalog<'_>],
        source: &Source,
        version: &Version,
        lock: Option<&Lock>,
    ) -> Result<Checked, Error> {
        let offered: Vec<_> = catalogs.iter().flat_map(|it| it.versions.clone()).collect();
        let (mut offer, mut missing) = (None, no_version(source, &offered, version));
        for catalog in catalogs.iter().filter(|catalog| catalog.versions.contains(version)) {
            match catalog.offer(version).await {
                Err(error @ Error::NotFound(_)) => missing = error,
                outcome => {
                    offer = Some(outcome?);
                    break;
                }
            }
        }
        let offer = offer.ok_or(missing)?;
        let lock = lock.cloned().unwrap_or_default();
        offer.check_trust(lock.has_hashes())?;

        // Another project may have installed this very archive.
        let installed = layout::at_home(&self.home, source, version);
        let installed = installed.and_then(|plugin| Some((self.hashes(&plugin).ok()?, plugin)));
        let (known, ready) = match installed.filter(|(known, _)| offer.expects(known)) {
            Some((known, plugin)) => (known, Ready::Present(plugin)),
            None => {
                let fetched = offer.fetch(&self.home, None).await?;
                (fetched.hashes.clone(), Ready::Fetched(fetched.into()))
            }
        };
        if lock.compare(&known) == Verdict::Differs {
            let file = lock.file();
            return Err(Error::Untrusted(format!(
                "{} {version}, as fetched, matches none of the checksums in {file}. It may \
                 have been tampered with, or the file was made for another platform than {}. If \
                 you trust it, remove the provider's `hashes` there",
                source.short(),
                layout::platform_name()
            )));
        }
        let mut hashes = lock.hashes;
        if !hashes.contains(&known[0]) {
            let is_packed =
                matches!(&offer.content, Content::File(path) if layout::is_packed(path));
            hashes.extend(known.iter().filter(|hash| offer.expected.contains(hash)).cloned());
            hashes.extend(offer.published.iter().cloned().chain(to_lock(known, is_packed)));
        }
        Ok((ready, hashes))
    }

    fn present(&self, plugin: Plugin) -> Result<Checked, Error> {
        let hashes = to_lock(self.hashes(&plugin)?, layout::is_packed(&plugin.path));
        Ok((Ready::Present(plugin), hashes))
    }

    fn hashes(&self, plugin: &Plugin) -> Result<Vec<String>, Error> {
        hash::of_binary(&self.home, &unpacked(&self.home, plugin)?.path)
    }

    /// What earlier installs have left, by either tool.
    fn cached(&self, source: &Source) -> Vec<Plugin> {
        self.copies(&[self.initialized.clone(), layout::plugins(&self.home)], source)
    }

    /// In the order in which a run prefers them.
    fn copies(&self, folders: &[PathBuf], source: &Source) -> Vec<Plugin> {
        let found =
            folders.iter().flat_map(|folder| layout::providers_in(folder).into_iter().rev());
        let is_copy =
            |it: &Plugin| it.package == source.package() && source.published(it) != Some(false);
        found.filter(is_copy).collect()
    }

    fn warn(&self, text: String) {
        (self.listener)(Notice::Warning(text));
    }
}

/// The files' `h1:`. For an archive on disk, OpenTofu also wants the archive's own, which may differ.
fn to_lock(mut known: Vec<String>, is_packed: bool) -> Vec<String> {
    known.retain(|hash| hash.starts_with("h1:"));
    if !is_packed {
        known.truncate(1);
    }
    known
}
