//! Finds a plugin where Pulumi would: in the project, on `PATH`, then under `PULUMI_HOME`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use resmon_model::call::ProviderError;
use resmon_provider::{Context, ProjectPlugin, Result};
use semver::Version;

use crate::settings::{Wanted, parse_version};

#[derive(Debug, PartialEq)]
pub enum Location {
    Executable(PathBuf),
    /// A folder with a `PulumiPlugin.yaml`.
    Source(PathBuf),
    /// Someone is debugging it, and it is listening on this port already.
    Running(u16),
}

/// Lists folders, which may be slow, so it keeps off the async threads.
pub async fn search(wanted: &Wanted, context: &Context) -> Result<Location> {
    let (wanted, context) = (wanted.clone(), context.clone());
    (tokio::task::spawn_blocking(move || find(&wanted, &context)).await)
        .unwrap_or_else(|stopped| Err(ProviderError::new(stopped.to_string())))
}

fn find(wanted: &Wanted, context: &Context) -> Result<Location> {
    let environment = &context.environment;
    if let Some(port) = debug_port(&wanted.name, environment)? {
        return Ok(Location::Running(port));
    }
    if let Some(folder) = in_project(wanted, &context.plugins) {
        return in_folder(&wanted.name, &context.directory.join(folder));
    }
    if let Some(file) = on_path(&wanted.name, environment) {
        return Ok(Location::Executable(file));
    }
    let plugins = pulumi_home(environment).map(|home| context.directory.join(home).join("plugins"));
    let installed = plugins.map(|folder| installed(&wanted.name, &folder)).unwrap_or_default();
    let chosen = match &wanted.version {
        Some(version) => (installed.iter().find(|(it, _)| *it == version))
            .or_else(|| installed.iter().find(|(it, _)| it.cmp_precedence(version).is_eq())),
        None => installed.iter().max_by_key(|(it, _)| (it.pre.is_empty(), *it)),
    };
    match chosen {
        Some((_, folder)) => in_folder(&wanted.name, folder),
        None => Err(missing(wanted, installed.keys())),
    }
}

fn debug_port(name: &str, environment: &BTreeMap<String, String>) -> Result<Option<u16>> {
    let list = environment.get("PULUMI_DEBUG_PROVIDERS").map_or("", String::as_str);
    let mut pairs = list.split(',').map(|pair| pair.trim().split_once(':').unwrap_or((pair, "")));
    let Some((_, port)) = pairs.find(|(package, _)| *package == name) else { return Ok(None) };
    port.parse().map(Some).map_err(|_| {
        ProviderError::new(format!("PULUMI_DEBUG_PROVIDERS must give a port: write `{name}:PORT`"))
    })
}

fn in_project<'a>(wanted: &Wanted, plugins: &'a [ProjectPlugin]) -> Option<&'a Path> {
    let fits = |plugin: &&ProjectPlugin| {
        let versions =
            plugin.version.as_deref().and_then(parse_version).zip(wanted.version.as_ref());
        plugin.name == wanted.name && versions.is_none_or(|(has, needs)| has == *needs)
    };
    plugins.iter().find(fits).map(|plugin| plugin.path.as_path())
}

fn on_path(name: &str, environment: &BTreeMap<String, String>) -> Option<PathBuf> {
    let ignore = environment.get("PULUMI_IGNORE_AMBIENT_PLUGINS");
    if ignore.is_some_and(|flag| flag == "1" || flag.eq_ignore_ascii_case("true")) {
        return None;
    }
    std::env::split_paths(environment.get("PATH")?)
        .filter(|folder| folder.is_absolute())
        .map(|folder| executable_in(&folder, name))
        .find(|file| is_executable(file))
}

fn pulumi_home(environment: &BTreeMap<String, String>) -> Option<PathBuf> {
    let variable = |name| environment.get(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    variable("PULUMI_HOME").or_else(|| Some(variable("HOME")?.join(".pulumi")))
}

/// The folders of a plugin's finished installs.
fn installed(name: &str, plugins: &Path) -> BTreeMap<Version, PathBuf> {
    let prefix = format!("resource-{name}-v");
    let install = |entry: fs::DirEntry| {
        let folder = entry.file_name().into_string().ok()?;
        let version = Version::parse(folder.strip_prefix(&prefix)?).ok()?;
        let finished = entry.path().is_dir() && !plugins.join(folder + ".partial").exists();
        finished.then(|| (version, entry.path()))
    };
    fs::read_dir(plugins).into_iter().flatten().flatten().filter_map(install).collect()
}

fn in_folder(name: &str, folder: &Path) -> Result<Location> {
    let file = executable_in(folder, name);
    if is_executable(&file) {
        Ok(Location::Executable(file))
    } else if folder.join("PulumiPlugin.yaml").is_file() {
        Ok(Location::Source(folder.into()))
    } else {
        Err(ProviderError::new(format!(
            "{} holds no executable `pulumi-resource-{name}` and no PulumiPlugin.yaml",
            folder.display()
        )))
    }
}

fn executable_in(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("pulumi-resource-{name}"))
}

fn is_executable(file: &Path) -> bool {
    fs::metadata(file).is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
}

fn missing<'a>(wanted: &Wanted, others: impl Iterator<Item = &'a Version>) -> ProviderError {
    let name = &wanted.name;
    let version = wanted.version.as_ref().map(|it| format!(" {it}")).unwrap_or_default();
    let others = match others.map(Version::to_string).collect::<Vec<_>>().join(", ") {
        list if list.is_empty() => list,
        list => format!(" (only {list})"),
    };
    let server = wanted.download_url.as_ref().and_then(|url| shlex::try_quote(url).ok());
    let server = server.map(|url| format!(" --server {url}")).unwrap_or_default();
    let checksum =
        wanted.checksum.as_ref().map(|it| format!(" --checksum {it}")).unwrap_or_default();
    ProviderError::new(format!(
        "the Pulumi plugin {name}{version} is not installed{others}: \
         run `resmon plugin install {name}{version}{server}{checksum}`"
    ))
}

/// Tells one build of a compiled plugin from another.
#[derive(PartialEq)]
pub struct Build {
    file: PathBuf,
    inode: u64,
    size: u64,
    modified: SystemTime,
}

impl Location {
    /// The folder and version of a plugin that is installed, as Pulumi lays those out.
    pub fn installed(&self, name: &str) -> Option<(&Path, String)> {
        let folder = match self {
            Self::Executable(file) => file.parent()?,
            Self::Source(folder) => folder,
            Self::Running(_) => return None,
        };
        let version = folder.file_name()?.to_str()?.strip_prefix(&format!("resource-{name}-v"))?;
        Some((folder, version.into()))
    }

    /// `None` for a script or for source, whose real code could change without our seeing it.
    pub fn build(&self) -> Option<Build> {
        const ELF_AND_MACH_O: [&[u8; 4]; 3] =
            [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];
        let Self::Executable(path) = self else { return None };
        let (mut file, mut magic) = (File::open(path).ok()?, [0; 4]);
        file.read_exact(&mut magic).ok()?;
        if !ELF_AND_MACH_O.contains(&&magic) {
            return None;
        }
        let metadata = file.metadata().ok()?;
        let (inode, size, modified) = (metadata.ino(), metadata.len(), metadata.modified().ok()?);
        Some(Build { file: path.clone(), inode, size, modified })
    }
}

#[cfg(test)]
mod tests;
