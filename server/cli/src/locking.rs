//! Installs the providers that `resmon.lock` has, and brings it up to date with what is wanted.

use std::path::Path;

use resmon_install::terraform::{self, Lock, Need, Outcome, PACKAGE_PREFIX, Place, Source};
use resmon_install::{Installation, Plugin, Request, Version, Wanted, pulumi};
use resmon_model::{LockedProvider, ProviderLock};

use crate::failure::{Failure, Result};
use crate::plugins;
use crate::project::guard::Pulumi;

#[derive(Clone, Default, PartialEq)]
pub struct Want {
    pub package: String,
    /// As in a lock's entry.
    pub source: Option<String>,
    /// What its settings ask for.
    pub version: Option<String>,
    /// The version that the stack was last deployed with.
    pub deployed: Option<String>,
}

impl Want {
    pub fn of(package: &str) -> Self {
        Self { package: package.into(), ..Self::default() }
    }

    fn is_terraform(&self) -> bool {
        self.package.starts_with(PACKAGE_PREFIX)
    }

    fn wanted(&self) -> Result<Option<Wanted>> {
        let wanted = self.version.as_deref().map(Wanted::parse).transpose();
        wanted.map_err(|error| Failure::invalid(format!("{}: {error}", self.package)))
    }

    /// The entry that a run would take for it.
    fn entry_in(&self, lock: &ProviderLock) -> Result<Option<LockedProvider>> {
        let (wanted, short) =
            (self.wanted()?, |it: &String| Source::parse(it).map(|it| it.short()));
        let admits = |entry: &LockedProvider, version: &Version| {
            let sources = self.source.as_ref().zip(entry.source.as_ref());
            wanted.as_ref().is_none_or(|wanted| wanted.admits(version))
                && sources.is_none_or(|(ours, its)| short(ours) == short(its))
        };
        let found =
            resmon_install::locked(lock, &self.package, admits).map_err(Failure::invalid)?;
        Ok(found.map(|(entry, _)| entry.clone()))
    }
}

pub struct Locker<'a> {
    pub root: &'a Path,
    pub upgrade: bool,
}

impl Locker<'_> {
    /// No entry is dropped, since another stack may need it.
    pub async fn install(&self, old: ProviderLock, mut wants: Vec<Want>) -> Result<ProviderLock> {
        let unnamed =
            old.0.iter().filter(|entry| wants.iter().all(|it| it.package != entry.package));
        wants.extend(Vec::from_iter(unnamed.map(|entry| Want::of(&entry.package))));
        // The first of a package decides what is locked, so those that know most come first.
        wants.sort_by_key(|want| {
            (want.version.is_some(), want.source.is_none(), want.deployed.is_none())
        });
        let (mut done, mut left) = (ProviderLock::default(), old);
        for want in &wants {
            if want.entry_in(&done)?.is_none() {
                let locked = want.entry_in(&left)?;
                left.0.retain(|entry| Some(entry) != locked.as_ref());
                let of_package = left.of(&want.package).next().and_then(|it| it.source.clone());
                let known = locked.as_ref().and_then(|it| it.source.clone()).or(of_package);
                let want = Want { source: want.source.clone().or(known), ..want.clone() };
                done.0.extend(self.fetch(&want, locked, self.upgrade).await?);
            }
        }
        for entry in left.0 {
            let want = Want { source: entry.source.clone(), ..Want::of(&entry.package) };
            done.0.extend(self.fetch(&want, Some(entry), false).await?);
        }
        Ok(done)
    }

    /// `None` for a provider that has no version.
    async fn fetch(
        &self,
        want: &Want,
        locked: Option<LockedProvider>,
        upgrade: bool,
    ) -> Result<Option<LockedProvider>> {
        match want.is_terraform() {
            true => self.fetch_terraform(want, locked, upgrade).await,
            false => fetch_pulumi(want, locked, upgrade).await,
        }
    }

    async fn fetch_terraform(
        &self,
        want: &Want,
        locked: Option<LockedProvider>,
        upgrade: bool,
    ) -> Result<Option<LockedProvider>> {
        let (home, search_path) = (resmon_daemon::home(), plugins::search_path(self.root));
        let (package, wanted) = (&want.package, want.wanted()?);
        let named = want.source.as_deref().and_then(Source::parse);
        let fits =
            |it: &Plugin| named.as_ref().is_none_or(|source| source.published(it) != Some(false));
        let found = terraform::find_where(&home, &search_path, package, wanted.as_ref(), &fits);
        let publisher = found.as_ref().and_then(|it| Source::of_binary(package, &it.path));
        let source = want
            .source
            .clone()
            .unwrap_or_else(|| publisher.unwrap_or(Source::implied(package)).to_string());
        let present = found.and_then(|plugin| plugin.version);
        let kept = settled(want, wanted.as_ref(), present).filter(|_| !upgrade);
        let need = Need {
            source: source.clone(),
            constraints: kept.or(want.version.clone()).unwrap_or_default(),
            lock: locked.as_ref().map(Lock::of),
            places: vec![Place::Registry { location: None, token: None }],
        };
        let initialized = home.join("plugins");
        let project = terraform::Project {
            home,
            search_path,
            initialized,
            upgrade,
            listener: &plugins::show,
        };
        let outcome = project.install(&[need]).await.map_err(Failure::failed)?.pop();
        let Some(Outcome { installation, hashes }) = outcome else { return Ok(None) };
        plugins::announce(package, &installation);
        Ok(entry_for(&installation, Some(source), hashes))
    }
}

async fn fetch_pulumi(
    want: &Want,
    locked: Option<LockedProvider>,
    upgrade: bool,
) -> Result<Option<LockedProvider>> {
    let (home, cache) = (Pulumi::from_env().home, resmon_daemon::home());
    let installed = pulumi::installed(&home).into_iter().filter(|it| it.package == want.package);
    let present = installed.filter_map(|plugin| plugin.version).max();
    let kept = locked.as_ref().map(|it| it.version.clone());
    let kept = kept.or_else(|| settled(want, want.wanted().ok()?.as_ref(), present));
    let version = want.version.clone().or(kept.filter(|_| !upgrade));
    let request =
        Request { source: want.package.clone(), version, url: want.source.clone(), checksum: None };
    let installation =
        pulumi::install(&home, &request, &plugins::show).await.map_err(Failure::failed)?;
    let Plugin { path, version, .. } = &installation.plugin;
    let same =
        locked.filter(|it| Some(&it.version) == version.as_ref().map(ToString::to_string).as_ref());
    same.iter().try_for_each(|it| pulumi::verify(&cache, path, it)).map_err(Failure::failed)?;
    plugins::announce(&want.package, &installation);
    let mut hashes = same.map(|it| it.hashes).unwrap_or_default();
    hashes.extend(pulumi::hash(&cache, path, &want.package).map_err(Failure::failed)?);
    hashes.sort();
    hashes.dedup();
    Ok(entry_for(&installation, request.url, hashes))
}

/// The version to lock so that nothing changes: the one deployed, or else the one that would run.
fn settled(want: &Want, wanted: Option<&Wanted>, present: Option<Version>) -> Option<String> {
    let deployed = want.deployed.as_deref().and_then(|version| Version::parse(version).ok());
    let mut versions = deployed.into_iter().chain(present);
    versions.find(|it| wanted.is_none_or(|wanted| wanted.admits(it))).map(|it| it.to_string())
}

fn entry_for(
    Installation { plugin, .. }: &Installation,
    source: Option<String>,
    hashes: Vec<String>,
) -> Option<LockedProvider> {
    let version = plugin.version.as_ref()?.to_string();
    Some(LockedProvider { package: plugin.package.clone(), source, version, hashes })
}
