//! Reads the content that an asset or archive names.

use std::collections::HashSet;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::Path;
use std::time::Duration;

use flate2::read::MultiGzDecoder;
use reqwest::Url;
use resmon_model::{Properties, Value};
use sha2::{Digest, Sha256};
use tokio::runtime::Handle;

use super::{Sources, go_tar};
use crate::wire::{ARCHIVE, ASSET, signature};

/// Pulumi's own folder, which it leaves out of an archive made from a directory.
const BOOKKEEPING: &str = ".pulumi";
const DOWNLOAD_PATIENCE: Duration = Duration::from_secs(60);
/// Content only passes through a file, so this is just to keep an endless one from filling the disk.
const LARGEST_DOWNLOAD_GIB: u64 = 5;

/// Takes the files of an archive in turn: name, size and content.
type Visit<'a> = dyn FnMut(&str, u64, &mut dyn Read) -> io::Result<()> + 'a;

#[derive(Clone, Copy)]
enum Packing {
    Tar,
    GzippedTar,
    Zip,
}

impl Packing {
    fn of(name: &str) -> Option<Self> {
        let endings = [
            (".tar", Self::Tar),
            (".tgz", Self::GzippedTar),
            (".tar.gz", Self::GzippedTar),
            (".zip", Self::Zip),
            (".jar", Self::Zip),
        ];
        endings.into_iter().find(|(ending, _)| name.ends_with(ending)).map(|(_, packing)| packing)
    }
}

/// Its methods block.
pub struct Reader {
    sources: Sources,
    runtime: Handle,
}

impl Reader {
    pub fn new(sources: Sources, runtime: Handle) -> Self {
        Self { sources, runtime }
    }

    pub fn permit(&self, asset: &Properties) -> io::Result<()> {
        if !self.sources.may_read && (asset.contains_key("path") || asset.contains_key("uri")) {
            return Err(io::Error::other(
                "a daemon that listens on TCP reads no file or URL that a client names. \
                 Pass the content as text, or use a local daemon",
            ));
        }
        Ok(())
    }

    /// SHA-256 of an asset's content, of a packed archive's file, or else of the archive as a tar.
    pub fn hash(&self, asset: &Properties) -> io::Result<String> {
        let mut hasher = Hasher(Sha256::new());
        if signature(asset) == Some(ASSET) {
            self.asset("", asset, &mut |_, _, content| io::copy(content, &mut hasher).map(drop))?;
        } else if let Some((_, mut file)) = self.packed(asset)? {
            io::copy(&mut file, &mut hasher)?;
        } else {
            let mut seen = HashSet::new();
            self.archive(asset, &mut |name, size, content| match seen.insert(name.to_owned()) {
                true => go_tar::append(&mut hasher, name, size, content),
                false => Ok(()),
            })?;
            go_tar::finish(&mut hasher)?;
        }
        Ok(hex::encode(hasher.0.finalize()))
    }

    fn asset(&self, name: &str, asset: &Properties, visit: &mut Visit) -> io::Result<()> {
        let mut file = match (text(asset, "path"), text(asset, "uri")) {
            (Some(path), _) => open(&self.sources.directory.join(path))?,
            (None, Some(uri)) => self.fetch(&parse(uri)?)?,
            (None, None) => {
                let text = text(asset, "text").unwrap_or_default();
                return visit(name, text.len() as u64, &mut text.as_bytes());
            }
        };
        visit(name, file.metadata()?.len(), &mut file)
    }

    fn archive(&self, archive: &Properties, visit: &mut Visit) -> io::Result<()> {
        match (self.packed(archive)?, text(archive, "path"), archive.get("assets")) {
            (Some((Packing::Tar, file)), ..) => unpack_tar(BufReader::new(file), visit),
            (Some((Packing::GzippedTar, file)), ..) => unpack_tar(MultiGzDecoder::new(file), visit),
            (Some((Packing::Zip, file)), ..) => unpack_zip(file, visit),
            (None, Some(path), _) => walk(&self.sources.directory.join(path), "", visit),
            (None, None, Some(Value::Map(members))) => {
                members.iter().try_for_each(|(name, member)| self.member(name, member, visit))
            }
            (None, None, _) => Err(io::Error::other("its `assets` is not a map")),
        }
    }

    fn member(&self, name: &str, member: &Value, visit: &mut Visit) -> io::Result<()> {
        match member {
            Value::Map(map) if signature(map) == Some(ASSET) => self.asset(name, map, visit),
            Value::Map(map) if signature(map) == Some(ARCHIVE) => self
                .archive(map, &mut |inner, size, content| {
                    visit(&go_tar::join(&[name, inner]), size, content)
                }),
            _ => Err(io::Error::other(format!("its member {name:?} is no asset or archive"))),
        }
    }

    /// The file behind an archive, unless it is a folder or a map.
    fn packed(&self, archive: &Properties) -> io::Result<Option<(Packing, File)>> {
        if let Some(path) = text(archive, "path") {
            let file = || open(&self.sources.directory.join(path));
            return Packing::of(path).map(|packing| Ok((packing, file()?))).transpose();
        }
        let Some(url) = text(archive, "uri").map(parse).transpose()? else { return Ok(None) };
        let packing = Packing::of(url.path())
            .ok_or_else(|| about(url.path(), "it must end in .tar, .tgz, .tar.gz, .zip or .jar"))?;
        Ok(Some((packing, self.fetch(&url)?)))
    }

    fn fetch(&self, url: &Url) -> io::Result<File> {
        // The rest of a URL often holds a credential.
        let name = format!("{}://{}{}", url.scheme(), url.host_str().unwrap_or(""), url.path());
        match url.scheme() {
            "file" => open(&url.to_file_path().map_err(|()| about(name, "it is on another host"))?),
            "http" | "https" => {
                self.runtime.block_on(download(url)).map_err(|error| about(name, error))
            }
            _ => Err(about(name, "only file, http and https URIs can be read")),
        }
    }
}

async fn download(url: &Url) -> io::Result<File> {
    let failed =
        |error: reqwest::Error| io::Error::other(crate::error::chain(&error.without_url()));
    // Fails only if one is installed already.
    #[allow(deprecated, reason = "ring is the one backend in this workspace")]
    rustls::crypto::ring::default_provider().install_default().ok();
    let client = reqwest::Client::builder()
        .connect_timeout(DOWNLOAD_PATIENCE)
        .read_timeout(DOWNLOAD_PATIENCE)
        .build()
        .map_err(failed)?;
    let sent = client.get(url.clone()).send().await;
    let mut response = sent.and_then(reqwest::Response::error_for_status).map_err(failed)?;
    let (mut file, mut size) = (tempfile::tempfile()?, 0);
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        size += chunk.len() as u64;
        if size + response.content_length().unwrap_or(0) > LARGEST_DOWNLOAD_GIB << 30 {
            let limit = format!("it is larger than the limit of {LARGEST_DOWNLOAD_GIB} GiB");
            return Err(io::Error::other(limit));
        }
        file.write_all(&chunk)?;
    }
    file.rewind()?;
    Ok(file)
}

/// Visits a folder's files in Go's order. A link to a file is followed; one to a folder is not.
fn walk(folder: &Path, prefix: &str, visit: &mut Visit) -> io::Result<()> {
    let listing = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut entries = listing.map_err(|error| match error.kind() {
        io::ErrorKind::NotADirectory => {
            about(folder.display(), "it is no folder, nor a .tar, .tgz, .tar.gz, .zip or .jar file")
        }
        _ => about(folder.display(), error),
    })?;
    entries.sort_by_cached_key(fs::DirEntry::file_name);
    for entry in entries.iter().filter(|entry| entry.file_name() != BOOKKEEPING) {
        let (path, name) = (entry.path(), format!("{prefix}{}", entry.file_name().display()));
        if entry.file_type()?.is_dir() {
            walk(&path, &format!("{name}/"), visit)?;
        } else if !path.is_dir() {
            let mut file = open(&path)?;
            visit(&name, file.metadata()?.len(), &mut file)?;
        }
    }
    Ok(())
}

fn unpack_tar(stream: impl Read, visit: &mut Visit) -> io::Result<()> {
    for entry in tar::Archive::new(stream).entries()? {
        let mut entry = entry?;
        let name = go_tar::join(&[&String::from_utf8_lossy(&entry.path_bytes())]);
        match entry.header().entry_type() {
            tar::EntryType::Directory => {}
            tar::EntryType::Regular => visit(&name, entry.size(), &mut entry)?,
            _ => {
                return Err(about(name, "a tar inside an archive can hold only files and folders"));
            }
        }
    }
    Ok(())
}

fn unpack_zip(file: File, visit: &mut Visit) -> io::Result<()> {
    let mut zip = zip::ZipArchive::new(BufReader::new(file))?;
    for index in 0..zip.len() {
        let mut entry = zip.by_index(index)?;
        if !entry.is_dir() {
            let name = go_tar::join(&[&String::from_utf8_lossy(entry.name_raw())]);
            visit(&name, entry.size(), &mut entry)?;
        }
    }
    Ok(())
}

/// Opens a regular file. A pipe or a device might never end.
fn open(path: &Path) -> io::Result<File> {
    let opened = fs::metadata(path).and_then(|metadata| match metadata.file_type() {
        kind if kind.is_file() => File::open(path),
        kind if kind.is_dir() => Err(io::Error::other("it is a folder, so use an archive")),
        _ => Err(io::Error::other("it is not a regular file")),
    });
    opened.map_err(|error| about(path.display(), error))
}

fn parse(uri: &str) -> io::Result<Url> {
    Url::parse(uri).map_err(|error| about("its `uri`", error))
}

fn text<'a>(map: &'a Properties, key: &str) -> Option<&'a str> {
    map.get(key)?.as_str()
}

fn about(what: impl Display, problem: impl Display) -> io::Error {
    io::Error::other(format!("{what}: {problem}"))
}

struct Hasher(Sha256);

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
