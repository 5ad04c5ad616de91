//! The sockets that a daemon listens on.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::net::SocketAddr;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};

use futures::{Stream, TryStreamExt, future, stream};
use resmon_lobby::Connection;
use tokio::net::{UnixListener, UnixStream};

use super::open_files;
use crate::Error;

/// The room in `sockaddr_un` on macOS; Linux has four bytes more.
const LONGEST_SOCKET_PATH: usize = 103;

pub enum Address {
    Unix(PathBuf),
    Tcp(SocketAddr),
}

impl Address {
    pub async fn parse(text: &str) -> Result<Self, Error> {
        match text.strip_prefix("unix://").or_else(|| text.strip_prefix("unix:")) {
            Some(path) => std::path::absolute(path).map(Self::Unix).map_err(|it| refusal(text, it)),
            None => resolve(text).await.map(Self::Tcp),
        }
    }
}

pub async fn resolve(text: &str) -> Result<SocketAddr, Error> {
    let advice = |why: &dyn std::fmt::Display| {
        refusal(text, format!("{why}. Write an address like `127.0.0.1:7420`"))
    };
    let found: Vec<_> = tokio::net::lookup_host(text).await.map_err(|why| advice(&why))?.collect();
    let best = found.iter().find(|address| address.is_ipv4()).or(found.first());
    best.copied().ok_or_else(|| advice(&"the host has no address"))
}

/// `places` is for connections that have not authenticated. They never get more than a quarter of
/// the open files. Also gives the address that was bound, which says what port 0 became.
pub fn bind_tcp(
    address: SocketAddr,
    places: u32,
) -> Result<(impl Stream<Item = io::Result<Connection>>, SocketAddr), Error> {
    let places = (open_files::limit() / 4).min(places.into());
    resmon_lobby::listen(address, places as u32).map_err(|why| refusal(address, why))
}

/// The claim on a socket's path. Dropping it removes the socket.
pub struct SocketFile {
    path: PathBuf,
    _lock: File,
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

/// Listens for the daemon's own user alone, in place of any socket that a dead daemon left.
pub fn bind_unix(
    path: &Path,
) -> Result<(impl Stream<Item = io::Result<UnixStream>> + use<>, SocketFile), Error> {
    let (listener, file) = claim(path).map_err(|why| refusal(path.display(), why))?;
    // The file's mode is set only after it is bound, and some systems ignore it.
    let owner = rustix::process::geteuid().as_raw();
    let is_owner = move |stream: &UnixStream| {
        future::ready(stream.peer_cred().is_ok_and(|peer| [owner, 0].contains(&peer.uid())))
    };
    let next = |listener: UnixListener| async {
        let (stream, _) = resmon_lobby::accept(|| listener.accept()).await;
        Some((Ok(stream), listener))
    };
    Ok((stream::unfold(listener, next).try_filter(is_owner), file))
}

fn claim(path: &Path) -> io::Result<(UnixListener, SocketFile)> {
    if path.as_os_str().len() > LONGEST_SOCKET_PATH {
        return Err(io::Error::other(format!(
            "a socket's path can have at most {LONGEST_SOCKET_PATH} bytes. Choose a shorter one \
             with `--listen unix:PATH`, and give clients the same in RESMON_ADDR"
        )));
    }
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
    let lock = File::options().append(true).create(true).open(path.with_added_extension("lock"))?;
    if lock.try_lock().is_err() || std::os::unix::net::UnixStream::connect(path).is_ok() {
        return Err(io::Error::other("a daemon is already listening there"));
    }
    match fs::symlink_metadata(path) {
        Ok(found) if found.file_type().is_socket() => fs::remove_file(path)?,
        Ok(_) => return Err(io::Error::other("something is there that is not a socket")),
        Err(_) => {}
    }
    let listener = UnixListener::bind(path)?;
    let file = SocketFile { path: path.into(), _lock: lock };
    fs::set_permissions(path, Permissions::from_mode(0o600))?;
    Ok((listener, file))
}

fn refusal(place: impl std::fmt::Display, why: impl std::fmt::Display) -> Error {
    Error(format!("cannot listen on {place}: {why}"))
}
