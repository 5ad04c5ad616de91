//! A real `resmon serve`.

use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::LazyLock;
use std::thread;

use resmon_sdk::{Connection, Endpoint};

use crate::{Exit, Home, Service, TestStack, wait_until};

/// Killed on drop.
pub struct Daemon {
    pub service: Service,
    pub home: Home,
    pub endpoint: Endpoint,
    command: Command,
}

impl Daemon {
    /// A daemon with default settings and a home of its own.
    pub fn start() -> Self {
        Self::start_in(&Home::new(), |_| {})
    }

    /// One for all tests of the binary, each of which must use projects of its own.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Daemon> = LazyLock::new(Daemon::start);
        &SHARED
    }

    /// A daemon on the home's socket. `adjust` adds flags and variables to `resmon serve`.
    pub fn start_in(home: &Home, adjust: impl FnOnce(&mut Command)) -> Self {
        Self::start_at(home, Endpoint::unix(&home.path().join("resmon.sock")), adjust)
    }

    /// A daemon that `adjust` makes listen at `endpoint`.
    pub fn start_at(home: &Home, endpoint: Endpoint, adjust: impl FnOnce(&mut Command)) -> Self {
        let mut command = home.command();
        adjust(command.arg("serve"));
        let service = serve(&mut command, &endpoint);
        Self { service, home: home.clone(), endpoint, command }
    }

    /// SIGKILL, as in a crash.
    pub fn kill(&mut self) -> Exit {
        self.service.kill()
    }

    /// SIGTERM, and waits for it to exit.
    pub fn stop(&mut self) -> Exit {
        self.service.terminate();
        self.service.wait()
    }

    /// Starts it again as before, killing it first if it is running.
    pub fn restart(&mut self) {
        self.kill();
        // A child that was forked at the kill holds the old socket until it execs, and would pass
        // for the new daemon.
        wait_until("the old socket closes", || !accepts_connections(&self.endpoint));
        self.service = serve(&mut self.command, &self.endpoint);
    }

    /// For raw calls: see [`Connection::stacks`] and [`RawRun`](crate::RawRun).
    pub async fn connect(&self) -> Connection {
        self.endpoint.connect().await.unwrap()
    }

    /// The stack `dev` of a project. It goes on working after a restart.
    pub fn stack(&self, project: &str) -> TestStack {
        TestStack::new(&self.home, self.endpoint.clone(), project)
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("--- the daemon's log\n{}", self.service.stderr());
        }
    }
}

fn serve(command: &mut Command, endpoint: &Endpoint) -> Service {
    let mut service = Service::spawn(command);
    service.wait_until("start listening", |_| accepts_connections(endpoint));
    service
}

fn accepts_connections(endpoint: &Endpoint) -> bool {
    match endpoint.address.split_once(':').unwrap() {
        ("unix", socket) => UnixStream::connect(socket).is_ok(),
        (_, host) => TcpStream::connect(host.trim_matches('/')).is_ok(),
    }
}
