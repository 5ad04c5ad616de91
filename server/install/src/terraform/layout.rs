//! How providers lie on disk. A mirror has each as `HOST/NAMESPACE/NAME/VERSION/PLATFORM/FILE`, or
//! packed as `HOST/NAMESPACE/NAME/FILE.zip`. Any other folder may hold binaries too.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::{PACKAGE_PREFIX, Source};
use crate::{Error, Plugin, Version, plain_name, platform, version};

const BINARY_PREFIX: &str = "terraform-provider-";

pub(super) fn plugins(home: &Path) -> PathBuf {
    home.join("plugins")
}

pub(super) fn platform_name() -> String {
    let (os, arch) = platform();
    format!("{os}_{arch}")
}

pub(super) fn folder_in(mirror: &Path, source: &Source, version: &Version) -> PathBuf {
    mirror.join(format!("{source}/{version}/{}", platform_name()))
}

pub(super) fn at_home(home: &Path, source: &Source, version: &Version) -> Option<Plugin> {
    binary_under(&folder_in(&plugins(home), source, version), source)
}

pub(super) fn binary_under(folder: &Path, source: &Source) -> Option<Plugin> {
    providers_in(folder).into_iter().find(|plugin| plugin.package == source.package())
}

pub(super) fn is_packed(file: &Path) -> bool {
    file.extension().is_some_and(|ending| ending == "zip")
}

/// What came out of the provider's archive: its folder in a mirror, and otherwise the file alone.
pub(super) fn package_of(binary: &Path) -> &Path {
    binary.parent().filter(|folder| folder.ends_with(platform_name())).unwrap_or(binary)
}

/// Archives come first, so that whoever takes the last of equals gets one that is unpacked.
pub(super) fn providers_in(folder: &Path) -> Vec<Plugin> {
    let files = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let files = files.filter_entry(|entry| !is_other_platform(entry.file_name())).flatten();
    let mut found: Vec<_> = files.filter_map(|entry| provider(&entry)).collect();
    found.sort_by_key(|plugin| !is_packed(&plugin.path));
    found
}

fn provider(entry: &DirEntry) -> Option<Plugin> {
    let (path, rest) = (entry.path(), entry.file_name().to_str()?.strip_prefix(BINARY_PREFIX)?);
    let mode = entry.metadata().ok().filter(|it| it.is_file())?.permissions().mode();
    let (name, version) = match is_packed(path) {
        true => parse_archive_name(rest)?,
        false if mode & 0o111 == 0 => return None,
        false => from_mirror(path).or_else(|| from_file_name(rest, path))?,
    };
    Some(Plugin { package: format!("{PACKAGE_PREFIX}{name}"), version, path: path.into() })
}

/// Reads `NAME_VERSION_PLATFORM.zip`.
fn parse_archive_name(text: &str) -> Option<(&str, Option<Version>)> {
    let (name, number) =
        text.strip_suffix(&format!("_{}.zip", platform_name()))?.split_once('_')?;
    plain_name(name).then_some((name, Some(version::exact(number)?)))
}

/// In a mirror the folders tell the version, whatever the file's name says.
fn from_mirror(binary: &Path) -> Option<(&str, Option<Version>)> {
    let mut parts = binary.iter().rev().map(OsStr::to_str);
    let mut next = || parts.next().flatten();
    let (file, platform, number, name) = (next()?, next()?, next()?, next()?);
    let version = version::exact(number)?;
    (platform == platform_name() && is_binary_of(name, file)).then_some((name, Some(version)))
}

fn is_binary_of(name: &str, file: &str) -> bool {
    let rest = file.strip_prefix(BINARY_PREFIX).and_then(|rest| rest.strip_prefix(name));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
}

/// Reads `NAME`, which may go on with `_vVERSION` and then with `_x5`.
fn from_file_name<'a>(text: &'a str, binary: &Path) -> Option<(&'a str, Option<Version>)> {
    let mut parts = text.split('_');
    let name = parts.next().filter(|name| plain_name(name))?;
    let mut folders = binary.ancestors().skip(1).take(2).filter_map(Path::file_name);
    let version = match parts.next() {
        Some(text) => Some(version::exact(text)?),
        None => folders.find_map(|folder| version::exact(folder.to_str()?)),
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

pub(super) fn binary_in_archive(folder: &Path, name: &str) -> Result<PathBuf, Error> {
    let mut files = WalkDir::new(folder).max_depth(1).sort_by_file_name().into_iter().flatten();
    let binary = files.find(|entry| {
        entry.file_type().is_file() && is_binary_of(name, &entry.file_name().to_string_lossy())
    });
    binary
        .map(DirEntry::into_path)
        .ok_or_else(|| Error::Untrusted(format!("the archive holds no {BINARY_PREFIX}{name}")))
}
