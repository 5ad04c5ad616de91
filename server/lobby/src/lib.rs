//! Accepts connections, and bounds in number and time those that have not shown who they are.
//!
//! A connection waits in a lobby until a call on it [admits](Visitor::admit) it. A full lobby
//! turns out one that has waited, and never the newcomer, who may be the one with the token.

mod connection;
mod lobby;

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use futures::{Stream, stream};
use tokio::net::{TcpListener, TcpSocket};

pub use self::connection::Connection;
use self::lobby::Lobby;
pub use self::lobby::Visitor;

const BACKLOG: u32 = 1024;
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(50);

/// Also gives the address that was bound, which says what port 0 became.
pub fn listen(
    address: SocketAddr,
    places: u32,
) -> io::Result<(impl Stream<Item = io::Result<Connection>>, SocketAddr)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    let listener = socket.listen(BACKLOG)?;
    let bound = listener.local_addr()?;
    let next = |(listener, lobby): (TcpListener, Lobby)| async move {
        let (stream, peer) = accept(|| listener.accept()).await;
        _ = stream.set_nodelay(true);
        let connection = Connection::new(stream, lobby.enter(peer.ip()).await);
        Some((Ok(connection), (listener, lobby)))
    };
    Ok((stream::unfold((listener, Lobby::new(places)), next), bound))
}

/// Tries until it works. An error such as "too many open files" passes, but not at once.
pub async fn accept<T, F: Future<Output = io::Result<T>>>(mut attempt: impl FnMut() -> F) -> T {
    let mut reported = false;
    loop {
        match attempt().await {
            Ok(accepted) => return accepted,
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => continue,
            Err(error) if !reported => tracing::warn!(%error, "cannot accept connections for now"),
            Err(_) => {}
        }
        reported = true;
        tokio::time::sleep(PAUSE_AFTER_ERROR).await;
    }
}
