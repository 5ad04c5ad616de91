//! Terraform providers: where they are on disk, and how they get there.

mod registry;
mod signature;

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::unpack::{self, Staged};
use crate::{Error, Installation, Plugin, Request, Wanted, plain_name, platform, version, web};
use registry::Registry;

/// Sets a Terraform provider's package apart from a Pulumi plugin of the same name.
pub const PACKAGE_PREFIX: &str = "tf-";
const BINARY_PREFIX: &str = "terraform-provider-";
const DEFAULT_HOST: &str = "registry.opentofu.org";
const DEFAULT_NAMESPACE: &str = "hashicorp";

/// A provider's address in a registry.
struct Source {
    host: String,
    namespace: String,
    name: String,
}

impl Source {
    fn parse(text: &str) -> Result<Self, Error> {
        let lowercase = text.to_lowercase();
        let short = |name| str::strip_prefix(name, PACKAGE_PREFIX).unwrap_or(name);
        let (host, namespace, name) = match lowercase.split('/').collect::<Vec<_>>()[..] {
            [name] => (DEFAULT_HOST, DEFAULT_NAMESPACE, short(name)),
            [namespace, name] => (DEFAULT_HOST, namespace, name),
            [host, namespace, name] => (host, namespace, name),
            _ => ("", "", ""),
        };
        if !host.split([':', '.']).chain([namespace, name]).all(plain_name) {
            return Err(Error::Request(format!(
                "{text:?} does not name a provider: write `tf-NAME`, `NAMESPACE/NAME` or \
                 `HOST/NAMESPACE/NAME`"
            )));
        }
        Ok(Self { host: host.into(), namespace: namespace.into(), name: name.into() })
    }

    fn folder(&self, home: &Path) -> PathBuf {
        plugins(home).join(&self.host).join(&self.namespace).join(&self.name)
    }

    fn package(&self) -> String {
        format!("{PACKAGE_PREFIX}{}", self.name)
    }
}

/// Fetches a provider from a registry into resmon's `home`, once its checksum and signature hold.
pub async fn install(home: &Path, request: &Request) -> Result<Installation, Error> {
    let source = Source::parse(&request.source)?;
    let wanted = request.version.as_deref().map_or(Ok(Wanted::any_release()), Wanted::parse)?;
    refuse_namesakes(home, &source)?;
    let folder = |version: &_| source.folder(home).join(format!("{version}/{}", platform_name()));
    let binary = |folder: &Path| {
        providers_in(folder).into_iter().find(|plugin| plugin.package == source.package())
    };
    // An exact version that is already here needs no network.
    let exact = request.version.as_deref().and_then(version::exact);
    if let Some(plugin) = exact.and_then(|version| binary(&folder(&version))) {
        return Ok(Installation { plugin, fresh: false });
    }

    let url = request.url.as_deref().map_or_else(|| web::host_url(&source.host), web::parse_url)?;
    let registry = Registry::discover(&url, &source).await?;
    let version = registry.newest(&wanted).await?;
    let destination = folder(&version);
    if let Some(plugin) = binary(&destination) {
        return Ok(Installation { plugin, fresh: false });
    }
    let archive = registry.download(&version, request.checksum.as_deref(), home).await?;
    let staged = Staged::new(home, archive.file, unpack::zip).await?;
    unpack::make_executable(&binary_in_archive(staged.path(), &source)?)?;
    staged.publish(&destination)?;
    let plugin = binary(&destination).ok_or_else(|| {
        Error::Request(format!("{} holds no provider: remove it", destination.display()))
    })?;
    Ok(Installation { plugin, fresh: true })
}

/// Every provider under the folders of `search_path`, and then under resmon's `home`.
pub fn installed(home: &Path, search_path: &[PathBuf]) -> Vec<Plugin> {
    search_path.iter().chain([&plugins(home)]).flat_map(|folder| providers_in(folder)).collect()
}

/// The newest binary of `package` that will do: from `search_path` if any there does.
pub fn find(
    home: &Path,
    search_path: &[PathBuf],
    package: &str,
    wanted: Option<&Wanted>,
) -> Option<Plugin> {
    find_where(home, search_path, package, wanted, &|_| true)
}

/// As [`find`], among the binaries that `accept` takes.
pub fn find_where(
    home: &Path,
    search_path: &[PathBuf],
    package: &str,
    wanted: Option<&Wanted>,
    accept: &dyn Fn(&Plugin) -> bool,
) -> Option<Plugin> {
    let fits = |plugin: &Plugin| {
        let admitted = |wanted: &Wanted| plugin.version.as_ref().is_some_and(|v| wanted.admits(v));
        plugin.package == package && wanted.is_none_or(admitted) && accept(plugin)
    };
    let newest = |folders: &[PathBuf]| {
        let found = folders.iter().rev().flat_map(|folder| providers_in(folder));
        found.filter(fits).max_by(|a, b| a.version.cmp(&b.version))
    };
    newest(search_path).or_else(|| newest(&[plugins(home)]))
}

/// `HOST/NAMESPACE/NAME`, as far as the folders of the package's binary tell it.
pub fn address(package: &str, binary: Option<&Path>) -> String {
    let name = package.strip_prefix(PACKAGE_PREFIX).unwrap_or(package);
    let folders = binary.into_iter().flat_map(Path::iter).filter_map(OsStr::to_str);
    match folders.collect::<Vec<_>>()[..] {
        [.., host, namespace, folder, _version, _platform, _file] if folder == name => {
            format!("{host}/{namespace}/{name}")
        }
        _ => format!("{DEFAULT_HOST}/{DEFAULT_NAMESPACE}/{name}"),
    }
}

fn plugins(home: &Path) -> PathBuf {
    home.join("plugins")
}

fn platform_name() -> String {
    let (os, arch) = platform();
    format!("{os}_{arch}")
}

fn providers_in(folder: &Path) -> Vec<Plugin> {
    let files = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let files = files.filter_entry(|entry| !is_other_platform(entry.file_name())).flatten();
    let provider = |entry: walkdir::DirEntry| {
        let (name, version) = parse_file_name(entry.file_name())?;
        entry.metadata().ok().filter(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)?;
        // A mirror's layout is `NAME/VERSION/PLATFORM/FILE`, and the file may not say.
        let mut folders = entry.path().ancestors().skip(1).take(2).filter_map(Path::file_name);
        let from_folder = folders.find_map(|folder| version::exact(folder.to_str()?));
        let package = format!("{PACKAGE_PREFIX}{name}");
        Some(Plugin { package, version: version.or(from_folder), path: entry.path().into() })
    };
    files.filter_map(provider).collect()
}

/// Reads `terraform-provider-NAME`, which may go on with `_vVERSION` and then with `_x5`.
fn parse_file_name(file_name: &OsStr) -> Option<(&str, Option<crate::Version>)> {
    let mut parts = file_name.to_str()?.strip_prefix(BINARY_PREFIX)?.split('_');
    let name = parts.next().filter(|name| plain_name(name))?;
    let version = match parts.next() {
        Some(text) => Some(version::exact(text)?),
        None => None,
    };
    parts.all(|part| part.starts_with('x')).then_some((name, version))
}

fn is_other_platform(folder: &OsStr) -> bool {
    const SYSTEMS: [&str; 6] = ["darwin", "freebsd", "linux", "openbsd", "solaris", "windows"];
    const PROCESSORS: [&str; 4] = ["386", "amd64", "arm", "arm64"];
    folder.to_str().and_then(|name| name.split_once('_')).is_some_and(|(os, arch)| {
        SYSTEMS.contains(&os) && PROCESSORS.contains(&arch) && (os, arch) != platform()
    })
}

fn binary_in_archive(folder: &Path, source: &Source) -> Result<PathBuf, Error> {
    let mut files = WalkDir::new(folder).max_depth(1).into_iter().flatten();
    let binary = files.find(|entry| {
        entry.file_type().is_file()
            && parse_file_name(entry.file_name()).is_some_and(|(name, _)| name == source.name)
    });
    binary.map(walkdir::DirEntry::into_path).ok_or_else(|| {
        Error::Untrusted(format!("the archive holds no {BINARY_PREFIX}{}", source.name))
    })
}

/// A package is known by its name alone, so a namesake could take over its resources.
fn refuse_namesakes(home: &Path, source: &Source) -> Result<(), Error> {
    let is_namesake = |plugin: &Plugin| {
        plugin.package == source.package() && !plugin.path.starts_with(source.folder(home))
    };
    match providers_in(&plugins(home)).into_iter().find(is_namesake) {
        None => Ok(()),
        Some(other) => Err(Error::Request(format!(
            "{} is already installed from another source, as {}. Name that source, or remove it",
            other.package,
            other.path.display()
        ))),
    }
}
