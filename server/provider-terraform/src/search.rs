//! Which binary a provider's settings stand for.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use resmon_install::terraform::{Lock, Source, Verdict, find_where, installed, unpacked};
use resmon_install::{Error, Plugin, Version, Wanted};
use resmon_model::conventions::SOURCE_SETTING;
use resmon_model::{LockedProvider, Properties, ProviderLock, Value, nearest};

use crate::cache::Binary;

const SEARCH_PATH: &str = "RESMON_PLUGIN_PATH";

/// What is asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Choice {
    pub package: String,
    /// `None` for the newest.
    pub version: Option<String>,
    /// `None` for any publisher's.
    pub source: Option<String>,
}

impl Choice {
    pub fn of(package: &str, settings: &Properties) -> Result<Self, String> {
        let text = |name: &str, example: &str| match settings.get(name).map(Value::revealed) {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(text)) => Ok(Some(text.clone()).filter(|text| !text.is_empty())),
            Some(other) => Err(format!(
                "the `{name}` of {package} must be a string such as \"{example}\", not {}",
                other.type_name()
            )),
        };
        Ok(Self {
            package: package.into(),
            version: text("version", "3.9.0")?,
            source: text(SOURCE_SETTING, "hashicorp/random")?,
        })
    }
}

/// Where a project's providers are looked for, before those that resmon has installed.
#[derive(Clone, Debug, Default)]
pub struct SearchPath {
    folders: Vec<PathBuf>,
    /// Where `tofu init` puts them. Only a provider with a source address is taken from there.
    initialized: Option<PathBuf>,
    /// Where the lock file is, which also counts only for such a provider.
    project: Option<PathBuf>,
    /// The project's `resmon.lock`.
    lock: Option<Arc<ProviderLock>>,
}

impl SearchPath {
    pub fn locked_by(self, lock: Option<Arc<ProviderLock>>) -> Self {
        Self { lock, ..self }
    }

    /// The folders that `environment` names, or else those that this process's does.
    pub fn new(environment: &BTreeMap<String, String>, directory: &Path) -> Self {
        let (list, base) = match environment.get(SEARCH_PATH) {
            Some(list) => (OsString::from(list), directory),
            None => (std::env::var_os(SEARCH_PATH).unwrap_or_default(), Path::new("")),
        };
        let folders = std::env::split_paths(&list).filter(|it| !it.as_os_str().is_empty());
        let data = environment.get("TF_DATA_DIR").filter(|it| !it.is_empty());
        let data = directory.join(data.map_or(".terraform", String::as_str));
        Self {
            folders: folders.filter_map(|it| std::path::absolute(base.join(it)).ok()).collect(),
            initialized: std::path::absolute(data.join("providers")).ok(),
            project: std::path::absolute(directory).ok(),
            lock: None,
        }
    }
}

/// The choice of a binary, which can be made again to see whether it still stands.
#[derive(Clone)]
pub(crate) struct Search {
    home: PathBuf,
    folders: Vec<PathBuf>,
    project: Option<PathBuf>,
    lock: Option<Arc<ProviderLock>>,
    pub package: String,
    wanted: Option<Wanted>,
    source: Option<Source>,
}

impl Search {
    pub fn new(home: &Path, choice: &Choice, path: &SearchPath) -> Result<Self, String> {
        let package = choice.package.clone();
        let wanted = choice.version.as_deref().map(Wanted::parse).transpose();
        let wanted = wanted.map_err(|error| format!("{package}: {error}"))?;
        let source = choice.source.as_deref().map(|text| {
            Source::parse(text).filter(|source| source.package() == package).ok_or_else(|| {
                let example = Source::implied(&package);
                format!("{text:?} is not a source address for {package}: write it like {example}")
            })
        });
        let source = source.transpose()?;
        let initialized = path.initialized.iter().filter(|_| source.is_some());
        let folders = path.folders.iter().chain(initialized).cloned().collect();
        Ok(Self {
            home: home.into(),
            folders,
            project: path.project.clone(),
            lock: path.lock.clone(),
            package,
            wanted,
            source,
        })
    }

    pub fn is_built_in(&self) -> bool {
        self.source.clone().unwrap_or_else(|| Source::implied(&self.package)) == Source::built_in()
    }

    pub fn run(&self) -> Result<Binary, String> {
        self.run_for_version().map(|(binary, _)| binary)
    }

    pub fn run_for_version(&self) -> Result<(Binary, Option<Version>), String> {
        let plugin = match self.locked().map_err(|error| error.to_string())? {
            Some((search, lock)) => search.find_matching(&lock)?,
            None => {
                let plugin = self.find(&[]).ok_or_else(|| self.not_found())?;
                if self.source.is_none() {
                    self.refuse_namesakes(&plugin)?;
                }
                plugin
            }
        };
        let path = unpacked(&self.home, &plugin).map_err(|error| error.to_string())?.path;
        let unreadable = |error| format!("cannot read {}: {error}", path.display());
        Ok((Binary::examine(&path).map_err(unreadable)?, plugin.version))
    }

    /// The provider's address, as far as can be told. It need not be installed.
    pub fn source(&self) -> Source {
        let found = || Source::of_binary(&self.package, &self.find(&[])?.path);
        let told = self.source.clone().or_else(|| found().filter(|_| !self.is_built_in()));
        told.unwrap_or_else(|| Source::implied(&self.package))
    }

    /// The search for another package in the same places.
    pub fn for_package(&self, package: &str) -> Self {
        match package == self.package {
            true => self.clone(),
            false => Self { package: package.into(), wanted: None, source: None, ..self.clone() },
        }
    }

    /// The search for the locked version. An object that is leaving may still want another.
    fn locked(&self) -> Result<Option<(Self, Lock)>, Error> {
        let is_wanted = |it: &Version| self.wanted.as_ref().is_none_or(|wanted| wanted.admits(it));
        let source_of = |entry: &LockedProvider| {
            let stated = entry.source.as_deref().and_then(Source::parse);
            stated.unwrap_or_else(|| Source::implied(&self.package))
        };
        let admits = |entry: &LockedProvider, version: &Version| {
            is_wanted(version)
                && self.source.as_ref().is_none_or(|ours| ours.short() == source_of(entry).short())
        };
        let ours = self.lock.as_ref().map(|it| resmon_install::locked(it, &self.package, admits));
        let (source, lock) = match (ours.transpose()?.flatten(), &self.project, &self.source) {
            (Some((entry, _)), ..) => (source_of(entry), Some(Lock::of(entry))),
            (None, Some(project), Some(source)) => (source.clone(), Lock::read(project, source)?),
            _ => return Ok(None),
        };
        let Some(lock) = lock else { return Ok(None) };
        let version = lock.version()?;
        let (source, wanted) = (Some(source), Some(Wanted::parse(&version.to_string())?));
        Ok(is_wanted(&version).then(|| (Self { source, wanted, ..self.clone() }, lock)))
    }

    fn find_matching(&self, lock: &Lock) -> Result<Plugin, String> {
        let mut others = Vec::new();
        while let Some(plugin) = self.find(&others) {
            match lock.judge(&self.home, &plugin).map_err(|error| error.to_string())? {
                Verdict::Matches | Verdict::Unknown => return Ok(plugin),
                Verdict::Differs => others.push(plugin),
            }
        }
        let other = others.first().ok_or_else(|| self.not_found())?.path.display();
        let file = lock.file();
        Err(format!(
            "{other} matches none of the checksums in {file}, so it was not started. Run \
             `resmon install` to fetch the locked one"
        ))
    }

    /// A binary whose folders name no publisher may be anyone's, so it is the last resort.
    fn find(&self, passed_over: &[Plugin]) -> Option<Plugin> {
        let find = |accept: &dyn Fn(&Plugin) -> bool| {
            let accept = |it: &Plugin| accept(it) && !passed_over.contains(it);
            find_where(&self.home, &self.folders, &self.package, self.wanted.as_ref(), &accept)
        };
        let Some(source) = self.source.as_ref().map(Source::short) else { return find(&|_| true) };
        find(&|it| publisher(it).is_some_and(|theirs| theirs == source))
            .or_else(|| find(&|it| publisher(it).is_none()))
    }

    /// Installing another publisher's provider must not hand it this one's objects.
    fn refuse_namesakes(&self, chosen: &Plugin) -> Result<(), String> {
        let package = &self.package;
        // The user's own folders come first, and there a version may settle it.
        let is_own = |it: &Plugin| self.folders.iter().any(|folder| it.path.starts_with(folder));
        let is_wanted = |it: &Plugin| {
            self.wanted.as_ref().is_none_or(|wanted| it.version.iter().any(|v| wanted.admits(v)))
        };
        let is_rival = |it: &Plugin| !is_own(chosen) || (is_own(it) && is_wanted(it));
        let present = installed(&self.home, if is_own(chosen) { &self.folders } else { &[] });
        let namesakes = present.iter().filter(|it| it.package == *package && is_rival(it));
        let publishers = BTreeSet::from_iter(namesakes.filter_map(publisher));
        if publishers.len() < 2 {
            return Ok(());
        }
        Err(format!(
            "{package} is installed from several sources: {}. Choose one with the provider's \
             setting `{SOURCE_SETTING}`",
            Vec::from_iter(publishers).join(", ")
        ))
    }

    fn not_found(&self) -> String {
        let package = &self.package;
        let source = self.source.as_ref().map(Source::short);
        let present = installed(&self.home, &self.folders);
        let describe = |plugin: &Plugin| {
            let version = plugin.version.as_ref()?;
            Some(
                match publisher(plugin).filter(|it| source.as_ref().is_some_and(|ours| ours != it))
                {
                    Some(other) => format!("{other} {version}"),
                    None => version.to_string(),
                },
            )
        };
        let versions = present.iter().filter(|it| it.package == *package).filter_map(describe);
        let similar = nearest(package, present.iter().map(|plugin| plugin.package.as_str()));
        let instead = match (versions.reduce(|all, next| all + ", " + &next), similar) {
            (Some(versions), _) => format!(" (found: {versions})"),
            (None, Some(name)) if name != package && source.is_none() => {
                format!(" (did you mean {name}?)")
            }
            _ => String::new(),
        };
        let (version, argument) = match self.wanted.as_ref().map(ToString::to_string) {
            Some(text) if text.contains(['<', '>', '~', ' ']) => {
                (format!(" {text}"), format!(" '{text}'"))
            }
            Some(text) => (format!(" {text}"), format!(" {text}")),
            None => Default::default(),
        };
        let (name, commands) = match &source {
            Some(source) => (source, "`resmon install` or "),
            None => (package, ""),
        };
        format!(
            "the provider {name}{version} is not installed{instead}. Run {commands}`resmon plugin \
             install {name}{argument}`, or add a folder that holds it to {SEARCH_PATH}"
        )
    }
}

fn publisher(plugin: &Plugin) -> Option<String> {
    Source::of_binary(&plugin.package, &plugin.path).as_ref().map(Source::short)
}
