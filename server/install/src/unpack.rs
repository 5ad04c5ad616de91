//! Unpacks an archive out of sight, and moves the result into place in one step.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path};

use flate2::read::GzDecoder;
use resmon_scratch::Folder;
use tar::EntryType;
use walkdir::WalkDir;

use crate::{At, Error, LARGEST_PLUGIN};

/// An unpacked archive, which is removed unless it is published.
pub(crate) struct Staged(Folder);

impl Staged {
    /// Runs `unpack`, which is [`zip`] or [`tar_gz`], on a new folder inside `home`.
    pub(crate) fn new(
        home: &Path,
        archive: File,
        unpack: fn(File, &Path) -> io::Result<()>,
    ) -> Result<Self, Error> {
        let folder = Folder::inside(home).at(home)?;
        let done = unpack(archive, folder.path()).map(|()| Self(folder));
        done.map_err(|error| Error::Untrusted(format!("the archive cannot be unpacked: {error}")))
    }

    /// A copy of what is unpacked already.
    pub(crate) fn copy_of(home: &Path, original: &Path) -> Result<Self, Error> {
        let folder = Folder::inside(home).at(home)?;
        let unreadable = |problem| Error::Unreadable { path: original.into(), problem };
        for entry in WalkDir::new(original).follow_links(true) {
            let entry = entry.map_err(|error| unreadable(error.into()))?;
            let Ok(name) = entry.path().strip_prefix(original) else { continue };
            let copy = folder.path().join(name);
            if entry.file_type().is_dir() {
                fs::create_dir_all(&copy).at(&copy)?;
            } else {
                fs::copy(entry.path(), &copy)
                    .and_then(|_| File::open(&copy)?.sync_all())
                    .at(&copy)?;
            }
        }
        Ok(Self(folder))
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    /// If another install of the same thing got there first, that one stays.
    pub(crate) fn publish(self, destination: &Path) -> Result<(), Error> {
        if let Some(parent) = destination.parent() {
            fs::create_dir_all(parent).at(parent)?;
        }
        match fs::rename(self.path(), destination) {
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(()),
            moved => moved.at(destination),
        }
    }

    /// Takes the place of what is there, which goes out of sight in one step too.
    pub(crate) fn replace(self, destination: &Path) -> Result<(), Error> {
        match fs::rename(destination, self.path().with_file_name("replaced")) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error).at(destination),
            _ => self.publish(destination),
        }
    }
}

/// Archives that were made on Windows carry no modes.
pub(crate) fn make_executable(file: &Path) -> Result<(), Error> {
    fs::set_permissions(file, Permissions::from_mode(0o755)).at(file)
}

pub(crate) fn zip(archive: File, folder: &Path) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(io::BufReader::new(archive))?;
    let mut size = 0;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let name = entry.name()?.into_owned();
        let path = folder.join(inside(Path::new(&name))?);
        if entry.is_symlink() {
            return Err(io::Error::other(format!("{name:?} is a link")));
        }
        if entry.is_dir() {
            fs::create_dir_all(&path)?;
            continue;
        }
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        let mode = 0o644 | (entry.unix_mode().unwrap_or(0) & 0o111);
        let mut file = OpenOptions::new().write(true).create_new(true).mode(mode).open(&path)?;
        size += io::copy(&mut entry.by_ref().take(LARGEST_PLUGIN + 1 - size), &mut file)?;
        within_limit(size)?;
        file.sync_all()?;
    }
    Ok(())
}

/// The entries that are folders, which some zip files list and others do not.
pub(crate) fn zip_folders(archive: &File) -> io::Result<Vec<String>> {
    let mut archive = zip::ZipArchive::new(io::BufReader::new(archive))?;
    let mut folders = Vec::new();
    for index in 0..archive.len() {
        let entry = archive.by_index(index)?;
        if entry.is_dir() {
            folders.push(entry.name()?.into_owned());
        }
    }
    Ok(folders)
}

pub(crate) fn tar_gz(archive: File, folder: &Path) -> io::Result<()> {
    let mut archive = tar::Archive::new(GzDecoder::new(archive));
    archive.set_mask(0o022);
    let mut size = 0u64;
    for entry in archive.entries()? {
        let mut entry = entry?;
        let name = entry.path()?.into_owned();
        let path = folder.join(inside(&name)?);
        match (entry.header().entry_type(), entry.link_name()?) {
            (EntryType::Symlink, Some(target)) => link_stays_inside(&name, &target)?,
            (_, Some(target)) => inside(&target).map(drop)?,
            (_, None) => {}
        }
        size = size.saturating_add(entry.size());
        within_limit(size)?;
        entry.unpack_in(folder)?;
        if entry.header().entry_type() == EntryType::Regular {
            File::open(path)?.sync_all()?;
        }
    }
    // The gzip checksum comes last, after the archive's own end mark.
    io::copy(&mut archive.into_inner().take(LARGEST_PLUGIN), &mut io::sink())?;
    // A link that was made through another link is not where its name says.
    for entry in WalkDir::new(folder).min_depth(1) {
        let entry = entry?;
        if let (true, Ok(name)) = (entry.path_is_symlink(), entry.path().strip_prefix(folder)) {
            link_stays_inside(name, &fs::read_link(entry.path())?)?;
        }
    }
    Ok(())
}

/// A link may climb only at its start, since a `..` after another link could lead anywhere.
fn link_stays_inside(link: &Path, target: &Path) -> io::Result<()> {
    let depth = link.components().filter(|part| matches!(part, Component::Normal(_))).count();
    let mut parts = target.components().filter(|part| *part != Component::CurDir).peekable();
    let climbs = std::iter::from_fn(|| parts.next_if_eq(&Component::ParentDir)).count();
    if climbs < depth && parts.all(|part| matches!(part, Component::Normal(_))) {
        return Ok(());
    }
    Err(io::Error::other(format!("the link {link:?} leads out of the plugin's folder")))
}

fn inside(path: &Path) -> io::Result<&Path> {
    if path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Ok(path);
    }
    Err(io::Error::other(format!("{path:?} leads out of the plugin's folder")))
}

fn within_limit(size: u64) -> io::Result<()> {
    if size > LARGEST_PLUGIN {
        return Err(io::Error::other(format!("it holds over {} GiB", LARGEST_PLUGIN >> 30)));
    }
    Ok(())
}
