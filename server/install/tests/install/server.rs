use std::collections::{HashMap, VecDeque};
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

/// Serves fixed files over HTTP on loopback, until the tests end.
pub struct Server {
    pub host: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    files: HashMap<String, Vec<u8>>,
    /// Whole responses, each given once before the path's file is.
    faults: HashMap<String, VecDeque<String>>,
    /// Each path that was asked for, with the bearer token that came along.
    requests: Vec<(String, Option<String>)>,
}

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server =
            Self { host: listener.local_addr().unwrap().to_string(), state: Arc::default() };
        let state = server.state.clone();
        std::thread::spawn(move || {
            listener.incoming().flatten().for_each(|connection| answer(connection, &state));
        });
        server
    }

    pub fn put(&self, path: &str, content: impl Into<Vec<u8>>) {
        self.state.lock().unwrap().files.insert(path.into(), content.into());
    }

    /// `response` starts with its status.
    pub fn fail_once(&self, path: &str, response: &str) {
        let response =
            format!("HTTP/1.1 {}", response.replacen("\r\n", "\r\nConnection: close\r\n", 1));
        self.state.lock().unwrap().faults.entry(path.into()).or_default().push_back(response);
    }

    pub fn clear(&self) {
        self.state.lock().unwrap().files.clear();
    }

    /// Those since the last call.
    pub fn requests(&self) -> Vec<(String, Option<String>)> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }
}

fn answer(mut connection: TcpStream, state: &Mutex<State>) {
    let lines = BufReader::new(&connection).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    let token = head.iter().find_map(|line| line.strip_prefix("authorization: Bearer "));
    let mut state = state.lock().unwrap();
    state.requests.push((path.into(), token.map(Into::into)));
    if let Some(response) = state.faults.get_mut(path).and_then(VecDeque::pop_front) {
        connection.write_all(response.as_bytes()).ok();
        return;
    }
    let file = state.files.get(path).cloned();
    let (status, body) = file.map_or(("404 Not Found", vec![]), |it| ("200 OK", it));
    let length = body.len();
    let head =
        format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n");
    connection.write_all(&[head.into_bytes(), body].concat()).ok();
}
