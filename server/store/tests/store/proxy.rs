//! Stands between a store and its server, to lose an answer or cut the line.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

#[derive(Default)]
pub struct Faults {
    /// Nothing gets through.
    pub cut: AtomicBool,
    /// The next statement is carried out, but its connection breaks instead of answering.
    pub lose_answer: AtomicBool,
}

/// Returns the port to use in place of `server`.
pub async fn start(server: u16) -> (u16, Arc<Faults>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (port, faults) = (listener.local_addr().unwrap().port(), Arc::<Faults>::default());
    let shared = faults.clone();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay(client, server, shared.clone()));
        }
    });
    (port, faults)
}

async fn relay(mut client: TcpStream, server: u16, faults: Arc<Faults>) -> io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", server)).await?;
    let (mut request, mut answer) = (Vec::new(), Vec::new());
    loop {
        let read = tokio::select! {
            read = client.read_buf(&mut request) => read?,
            read = server.read_buf(&mut answer) => read?,
        };
        let lost = !answer.is_empty() && faults.lose_answer.swap(false, SeqCst);
        if read == 0 || lost || faults.cut.load(SeqCst) {
            return Ok(());
        }
        server.write_all(&std::mem::take(&mut request)).await?;
        client.write_all(&std::mem::take(&mut answer)).await?;
    }
}
