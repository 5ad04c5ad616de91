use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rustix::process::Signal;
use tempfile::TempDir;

use crate::{Exit, Missing, Service, TestStack, free_port, run, temp_dir, tool};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;
/// Where `scripts/test` installs it for root, whose own folders that user cannot read.
const ROOTS_PREFIX: &str = "/var/cache/resmon-test/postgresql";
/// The first line that matches decides.
const ACCESS: &str = "host all +guarded 127.0.0.1/32 password\nhost all all 127.0.0.1/32 trust\n";

/// A PostgreSQL server whose superuser `postgres` needs no password.
pub struct Postgres {
    pub port: u16,
    psql: PathBuf,
    postgres: Command,
    server: Service,
    folder: TempDir,
}

impl Postgres {
    pub fn shared() -> Result<&'static Self, Missing> {
        static SHARED: LazyLock<Result<Postgres, Missing>> = LazyLock::new(Postgres::start);
        SHARED.as_ref().map_err(Missing::clone)
    }

    /// Another shared server, for tests that need two places.
    pub fn second() -> Result<&'static Self, Missing> {
        static SECOND: LazyLock<Result<Postgres, Missing>> = LazyLock::new(Postgres::start);
        SECOND.as_ref().map_err(Missing::clone)
    }

    /// A server of one's own, which stops on drop.
    pub fn start() -> Result<Self, Missing> {
        let as_root = rustix::process::geteuid().is_root();
        let (binaries, folder, port) = (binaries(as_root)?, temp_dir(), free_port());
        if as_root {
            chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let command = |name: &str| {
            let mut command = Command::new(binaries.join(name));
            command.env_clear().current_dir(folder.path()).args(["-D", "data"]);
            if as_root {
                command.uid(NOBODY).gid(NOBODY);
            }
            command
        };
        run(command("initdb").args(["-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"]))
            .succeeded();
        fs::write(folder.path().join("data/pg_hba.conf"), ACCESS).unwrap();
        let (mut postgres, psql) = (command("postgres"), binaries.join("psql"));
        postgres
            .args(["-h", "127.0.0.1", "-p", &port.to_string(), "-c", "fsync=off", "-k"])
            .arg(folder.path());
        let server = serve(&mut postgres, &psql, port);
        query(&psql, port, "postgres", "create role guarded").succeeded();
        Ok(Self { port, psql, postgres, server, folder })
    }

    /// Where its socket is, and under `data` its files.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Writes one of its files, such as `pg_hba.conf`.
    pub fn write(&self, name: &str, content: &[u8]) {
        let (data, file) = (self.folder().join("data"), self.folder().join("data").join(name));
        fs::write(&file, content).unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
        chown(&file, Some(fs::metadata(data).unwrap().uid()), None).unwrap();
    }

    /// Starts PgBouncer before it, in transaction mode, and gives that one's port. It resets a
    /// connection after each transaction, as if every one had gone to another.
    pub fn start_pgbouncer(&self) -> Result<(Service, u16), Missing> {
        let (mut command, port) = (Command::new(tool("pgbouncer")?), free_port());
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={} user=postgres\n[pgbouncer]\n\
             listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n\
             pool_mode = transaction\nserver_reset_query_always = 1\n",
            self.port
        );
        self.write("pgbouncer.ini", settings.as_bytes());
        if rustix::process::geteuid().is_root() {
            command.args(["-u", "nobody"]);
        }
        let mut server = Service::spawn(command.arg(self.folder().join("data/pgbouncer.ini")));
        server.wait_until("answer", |_| {
            query(&self.psql, port, "postgres", "select").status.success()
        });
        Ok((server, port))
    }

    /// Stops at once, with no checkpoint.
    pub fn crash(&mut self) {
        self.server.signal(Signal::QUIT);
        self.server.wait();
    }

    /// After a crash, with the same port and data.
    pub fn start_again(&mut self) {
        self.server = serve(&mut self.postgres, &self.psql, self.port);
    }

    /// Makes an empty database, and returns its URL.
    pub fn create_database(&self, name: &str) -> String {
        self.query(&format!(r#"create database "{}""#, name.replace('"', r#""""#)));
        url(self.port, name)
    }

    /// Makes a superuser that is let in only with its password, which it has yet to be given.
    pub fn create_guarded_user(&self, name: &str) {
        self.query(&format!("create role {name} login superuser in role guarded"));
    }

    pub fn has_role(&self, name: &str) -> bool {
        self.query(&format!("select count(*) from pg_roles where rolname = '{name}'")) == "1"
    }

    /// Empty if there is no such database, and different once it has been made anew.
    pub fn database_oid(&self, name: &str) -> String {
        self.query(&format!("select oid from pg_database where datname = '{name}'"))
    }

    /// The rows, one a line, with `|` between columns.
    pub fn query(&self, sql: &str) -> String {
        self.query_in("postgres", sql)
    }

    pub fn query_in(&self, database: &str, sql: &str) -> String {
        query(&self.psql, self.port, database, sql).succeeded().stdout.trim_end().into()
    }

    /// Points the stack's default `tf-postgresql` provider here.
    pub fn configure(&self, stack: TestStack) -> TestStack {
        stack
            .with_config("tf-postgresql:host", "127.0.0.1")
            .with_config("tf-postgresql:port", self.port)
            .with_config("tf-postgresql:username", "postgres")
            .with_config("tf-postgresql:sslmode", "disable")
    }
}

impl Drop for Postgres {
    /// SIGKILL would leave its shared memory behind.
    fn drop(&mut self) {
        self.crash();
    }
}

fn serve(postgres: &mut Command, psql: &Path, port: u16) -> Service {
    let mut server = Service::spawn(postgres);
    server.wait_until("answer", |_| query(psql, port, "postgres", "select").status.success());
    server
}

fn url(port: u16, database: &str) -> String {
    format!("postgres://postgres@127.0.0.1:{port}/{database}?sslmode=disable")
}

fn query(psql: &Path, port: u16, database: &str, sql: &str) -> Exit {
    run(Command::new(psql).env_clear().args(["-XAqt", "-d", &url(port, database), "-c", sql]))
}

/// The folder of the first installation that the server's user can reach.
fn binaries(as_root: bool) -> Result<PathBuf, Missing> {
    // Debian keeps the server off PATH.
    let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let prefixes = debian.map(|version| version.path()).chain([ROOTS_PREFIX.into()]);
    let candidates = tool("initdb").into_iter().chain(prefixes.map(|p| p.join("bin/initdb")));
    let public = |path: &Path| path.metadata().is_ok_and(|found| found.mode() & 0o001 != 0);
    candidates
        .filter_map(|initdb| initdb.canonicalize().ok())
        .find(|initdb| !as_root || initdb.ancestors().all(public))
        .and_then(|initdb| Some(initdb.parent()?.into()))
        .ok_or_else(|| Missing("postgresql".into()))
}
