//! Stands between resmon and a bucket, to count, hold up or lose its requests.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Pass,
    /// The server carries it out, but the connection breaks in place of an answer.
    LoseAnswer,
    /// The server never hears of it.
    Drop,
}

/// Gives the port to use in place of `server`. `judge` gets the first line of each request, such as
/// `PUT /a/b HTTP/1.1`, and may block.
pub fn http_proxy(server: u16, judge: impl Fn(&str) -> Fate + Send + Sync + 'static) -> u16 {
    let (listener, judge) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(judge));
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let judge = judge.clone();
            thread::spawn(move || relay(client, server, &*judge));
        }
    });
    port
}

fn relay(client: TcpStream, server: u16, judge: &dyn Fn(&str) -> Fate) -> io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", server))?;
    client.set_nodelay(true)?;
    let (answers, back, is_mute) =
        (server.try_clone()?, client.try_clone()?, Arc::<AtomicBool>::default());
    let mute = is_mute.clone();
    thread::spawn(move || pass_answers(answers, back, &mute));
    let mut requests = BufReader::new(&client);
    while let Ok(Some((line, request))) = read_request(&mut requests) {
        match judge(&line) {
            Fate::Drop => break,
            fate => is_mute.store(fate == Fate::LoseAnswer, SeqCst),
        }
        server.write_all(&request)?;
    }
    _ = client.shutdown(Shutdown::Both);
    // Or the server would give up a request whose client has been killed.
    thread::sleep(std::time::Duration::from_secs(2));
    server.shutdown(Shutdown::Both)
}

fn read_request(client: &mut impl BufRead) -> io::Result<Option<(String, Vec<u8>)>> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if client.read_line(&mut head)? == 0 {
            return Ok(None);
        }
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    client.read_exact(&mut body)?;
    Ok(Some((head.lines().next().unwrap_or_default().into(), [head.into_bytes(), body].concat())))
}

fn pass_answers(mut server: TcpStream, mut client: TcpStream, is_mute: &AtomicBool) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = server.read(&mut buffer) {
        if is_mute.load(SeqCst) || client.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    _ = client.shutdown(Shutdown::Both);
}
