use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use serde_json::json;
use tempfile::TempDir;

use super::http;
use crate::{Missing, Service, free_port, temp_dir, tool};

const BUCKET: &str = "state";

/// SeaweedFS, an S3 server that keeps to conditions even in a race. The key `test` may do anything,
/// and `reader` only read. Each one's secret is its name.
pub struct Seaweed {
    pub port: u16,
    curl: PathBuf,
    _server: Service,
    _folder: TempDir,
}

impl Seaweed {
    pub fn shared() -> Result<&'static Self, Missing> {
        static SHARED: LazyLock<Result<Seaweed, Missing>> = LazyLock::new(Seaweed::start);
        SHARED.as_ref().map_err(Missing::clone)
    }

    fn start() -> Result<Self, Missing> {
        let (mut command, curl) = (Command::new(tool("weed")?), tool("curl")?);
        let (folder, port) = (temp_dir(), free_port());
        let user = |name: &str, actions: &[&str]| json!({"name": name, "credentials": [{"accessKey": name, "secretKey": name}], "actions": actions});
        let all = ["Admin", "Read", "List", "Write"];
        // The tests themselves look in without signing.
        let anonymous = json!({"name": "anonymous", "actions": all});
        let users = [user("test", &all), user("reader", &["Read", "List"]), anonymous];
        fs::write(folder.path().join("s3.json"), json!({"identities": users}).to_string()).unwrap();
        command.env_clear().current_dir(folder.path()).args(["-logtostderr", "server", "-dir=."]);
        command.args([
            "-ip=127.0.0.1",
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=1024",
        ]);
        command.args([
            "-volume.max=100",
            "-volume.minFreeSpace=0",
            "-filer.localSocket=filer.sock",
        ]);
        command.args([
            "-s3",
            "-s3.config=s3.json",
            "-s3.localSocket=s3.sock",
            "-s3.port.iceberg=0",
        ]);
        command.args(["-master.raftHashicorp", "-master.electionTimeout=500ms"]);
        command.args([format!("-s3.port={port}"), format!("-s3.port.grpc={}", free_port())]);
        for part in ["master", "volume", "filer"] {
            command.args(["port", "port.grpc"].map(|it| format!("-{part}.{it}={}", free_port())));
        }
        let mut server = Service::spawn(&mut command);
        let put = |path: &str| {
            http(&curl, &["-XPUT", "-d", "", &format!("http://127.0.0.1:{port}/{path}")]).0
        };
        server.wait_until("make a bucket", |_| put(BUCKET) == 200);
        let object = format!("http://127.0.0.1:{port}/{BUCKET}/ready");
        server
            .wait_until("take an object", |_| http(&curl, &["-XPUT", "-d", "x", &object]).0 == 200);
        Ok(Self { port, curl, _server: server, _folder: folder })
    }

    /// A prefix that nothing has used.
    pub fn new_prefix(&'static self) -> Prefix {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        Prefix { server: self, path: format!("team/{}", COUNT.fetch_add(1, SeqCst)) }
    }
}

/// Room for one store.
pub struct Prefix {
    pub server: &'static Seaweed,
    path: String,
}

impl Prefix {
    /// It needs `AWS_ENDPOINT_URL`.
    pub fn url(&self) -> String {
        format!("s3://{BUCKET}/{}", self.path)
    }

    /// `port` is the server's, or a proxy's.
    pub fn url_at(&self, port: u16) -> String {
        format!("{}?endpoint=http://127.0.0.1:{port}", self.url())
    }

    /// At most a thousand, of those that start so.
    pub fn keys(&self, start: &str) -> Vec<String> {
        let own = format!("{}/", self.path);
        let listing = self.request(&[], &format!("?list-type=2&prefix={own}{start}"));
        let keys = listing.split("<Key>").skip(1).filter_map(|it| it.split('<').next());
        keys.map(|key| key[own.len()..].into()).collect()
    }

    pub fn get(&self, key: &str) -> String {
        self.request(&[], &format!("/{}/{key}", self.path))
    }

    pub fn put(&self, key: &str, content: &str) {
        self.request(&["-XPUT", "--data-raw", content], &format!("/{}/{key}", self.path));
    }

    pub fn upload(&self, key: &str, file: &Path) {
        self.request(&["-T", file.to_str().unwrap()], &format!("/{}/{key}", self.path));
    }

    pub fn delete(&self, key: &str) {
        self.request(&["-XDELETE"], &format!("/{}/{key}", self.path));
    }

    fn request(&self, arguments: &[&str], rest: &str) -> String {
        let url = format!("http://127.0.0.1:{}/{BUCKET}{rest}", self.server.port);
        let (status, body) = http(&self.server.curl, &[arguments, &[&url]].concat());
        assert!(status / 100 == 2, "{url} gave {status}: {body}");
        body
    }
}
