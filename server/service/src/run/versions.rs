//! The versions of a run's providers, beside those that the stack was last deployed with.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use resmon_engine::{Diagnostic, Problem};
use resmon_install::{Version, Wanted};
use resmon_model::call::ProviderSpec;
use resmon_model::conventions::SOURCE_SETTING;
use resmon_model::{Change, Header, Kind, ProviderLock, State, version_asked, version_key};

pub struct ProviderVersions {
    /// By [`version_key`], for the providers that the state has.
    recorded: BTreeMap<String, String>,
    lock: Option<Arc<ProviderLock>>,
    allows_downgrade: bool,
    progress: Mutex<Progress>,
}

struct Progress {
    /// `recorded`, with what has run since.
    now: BTreeMap<String, String>,
    /// By package, of the providers that the state has or that have run since.
    publishers: BTreeMap<String, String>,
    /// The packages and versions that the user has heard of, and that may run.
    accepted: HashSet<(String, String)>,
    /// That of the last commit.
    header: Header,
}

impl ProviderVersions {
    pub fn new(state: &State, lock: Option<Arc<ProviderLock>>, allows_downgrade: bool) -> Self {
        let providers = state.entries().filter(|entry| entry.kind == Kind::Provider);
        let keys =
            HashSet::<_>::from_iter(providers.map(|it| version_key(&it.urn, &it.object.inputs)));
        let header = state.header().clone();
        let mut recorded = header.providers.clone();
        recorded.retain(|key, _| keys.contains(key));
        let mut publishers = header.publishers.clone();
        publishers.retain(|package, _| keys.iter().any(|key| package_of(key) == package));
        let progress =
            Progress { now: recorded.clone(), publishers, accepted: HashSet::new(), header };
        Self { recorded, lock, allows_downgrade, progress: progress.into() }
    }

    /// Gives what the user should hear, the first time, or else why that binary must not be called.
    pub fn admit(&self, spec: &ProviderSpec, version: &str) -> Result<Vec<Diagnostic>, String> {
        let (package, key) = (spec.urn.package(), version_key(&spec.urn, &spec.settings));
        let (mut progress, mut notices) = (self.progress(), Vec::new());
        let running = (package.to_owned(), version.to_owned());
        if !progress.accepted.contains(&running) {
            notices.extend(self.compare(spec, &key, version)?);
            let lacks = |lock: &Arc<ProviderLock>| lock.of(package).all(|it| it.version != version);
            if self.lock.as_ref().is_some_and(lacks) {
                let (package, version) = running.clone();
                notices.push(Problem::ProviderNotLocked { package, version }.warning());
            }
            progress.accepted.insert(running);
        }
        progress.now.insert(key, version.into());
        Ok(notices)
    }

    /// Another publisher's provider of the same name may mean other things by the same ids.
    pub fn admit_publisher(&self, spec: &ProviderSpec, publisher: &str) -> Result<(), String> {
        if spec.settings.contains_key(SOURCE_SETTING) {
            return Ok(());
        }
        let (package, mut progress) = (spec.urn.package(), self.progress());
        let recorded =
            progress.publishers.entry(package.into()).or_insert_with(|| publisher.into());
        if recorded == publisher {
            return Ok(());
        }
        Err(format!(
            "this would run {publisher}, but the stack was deployed with {recorded}. Get that with \
             `resmon install {recorded}`, or to change over, set {package}:{SOURCE_SETTING} in the config"
        ))
    }

    /// Puts the versions into a commit.
    pub fn stamp(&self, changes: &mut [Change]) {
        let mut progress = self.progress();
        for change in changes {
            if let Change::Header(header) = change {
                header.providers = progress.now.clone();
                header.publishers = progress.publishers.clone();
                progress.header = header.clone();
            }
        }
    }

    /// The commit that is needed if no other has carried them, as when nothing has changed.
    pub fn unrecorded(&self) -> Option<Change> {
        let Progress { now, publishers, header, .. } = &*self.progress();
        let is_new = now.iter().any(|(key, version)| header.providers.get(key) != Some(version));
        let (providers, publishers) = (now.clone(), publishers.clone());
        is_new.then(|| Change::Header(Header { providers, publishers, ..header.clone() }))
    }

    fn compare(
        &self,
        spec: &ProviderSpec,
        key: &str,
        now: &str,
    ) -> Result<Option<Diagnostic>, String> {
        let package = spec.urn.package();
        // One that asks for another version than before has another key.
        let is_its = |other: &str| match self.recorded.contains_key(key) {
            true => other == key,
            false => package_of(other) == package,
        };
        let earlier = self.recorded.iter().filter(|(other, _)| is_its(other));
        let earlier = earlier.filter_map(|(_, version)| Version::parse(version).ok()).max();
        let (Some(earlier), Ok(running)) = (earlier, Version::parse(now)) else { return Ok(None) };
        let (package, from, to) = (package.into(), earlier.to_string(), now.into());
        let wanted = version_asked(&spec.settings).and_then(|text| Wanted::parse(text).ok());
        let is_asked_for = self.allows_downgrade || wanted.is_some_and(|it| !it.admits(&earlier));
        match running.cmp_precedence(&earlier) {
            std::cmp::Ordering::Equal => Ok(None),
            std::cmp::Ordering::Greater => {
                Ok(Some(Problem::ProviderUpgraded { package, from, to }.warning()))
            }
            _ if is_asked_for => {
                Ok(Some(Problem::ProviderDowngraded { package, from, to }.warning()))
            }
            _ => Err(format!(
                "this would run {package} {to}, but the stack was last deployed with {from}, and an \
                 older provider may misread what a newer one has stored. Get that version with \
                 `resmon install --upgrade`, or add --allow-downgrade"
            )),
        }
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn package_of(version_key: &str) -> &str {
    version_key.split(' ').next().unwrap_or_default()
}
