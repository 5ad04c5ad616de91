use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::http;
use crate::{Missing, Service, TestStack, free_port, temp_dir, tool};

/// An API server with etcd, and the controllers that quotas and namespaces need. No pod can run.
pub struct Kubernetes {
    pub url: String,
    curl: PathBuf,
    services: Vec<Service>,
    folder: TempDir,
}

impl Kubernetes {
    pub const TOKEN: &str = "test-token";

    pub fn shared() -> Result<&'static Self, Missing> {
        static SHARED: LazyLock<Result<Kubernetes, Missing>> = LazyLock::new(Kubernetes::start);
        SHARED.as_ref().map_err(Missing::clone)
    }

    fn start() -> Result<Self, Missing> {
        let (etcd, api_server) = (tool("etcd")?, tool("kube-apiserver")?);
        let (controllers, port) = (tool("kube-controller-manager")?, free_port());
        let url = format!("https://127.0.0.1:{port}");
        let mut cluster = Self { url, curl: tool("curl")?, services: vec![], folder: temp_dir() };
        let etcd_url = cluster.start_etcd(&etcd);
        cluster.start_api_server(&api_server, port, &etcd_url);
        cluster.start_controllers(&controllers);
        Ok(cluster)
    }

    /// The authority that signed the server's certificate, as PEM.
    pub fn authority(&self) -> String {
        fs::read_to_string(self.authority_file()).unwrap()
    }

    /// The object at a path like `/api/v1/namespaces/default`, if there is one.
    pub fn get(&self, path: &str) -> Option<Value> {
        match self.request(path, &[]) {
            (200, body) => Some(serde_json::from_str(&body).unwrap()),
            (404, _) => None,
            (status, body) => panic!("{path} gave {status}: {body}"),
        }
    }

    /// Changes an object as `kubectl patch --type=merge` does.
    pub fn patch(&self, path: &str, patch: &Value) {
        let (kind, patch) = ("Content-Type: application/merge-patch+json", patch.to_string());
        let (status, body) = self.request(path, &["-X", "PATCH", "-H", kind, "--data", &patch]);
        assert_eq!(status, 200, "{body}");
    }

    /// Points the stack's default `tf-kubernetes` provider here.
    pub fn configure(&self, stack: TestStack) -> TestStack {
        stack
            .with_config("tf-kubernetes:host", &self.url)
            .with_config("tf-kubernetes:token", Self::TOKEN)
            .with_config("tf-kubernetes:cluster_ca_certificate", self.authority())
    }

    fn start_etcd(&mut self, binary: &Path) -> String {
        let [client, peer] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let mut etcd = self.spawn(
            binary,
            &[
                "--data-dir=etcd",
                "--unsafe-no-fsync",
                &format!("--listen-client-urls={client}"),
                &format!("--advertise-client-urls={client}"),
                &format!("--listen-peer-urls={peer}"),
                &format!("--initial-advertise-peer-urls={peer}"),
                &format!("--initial-cluster=default={peer}"),
            ],
        );
        etcd.wait_until("get ready", |_| http(&self.curl, &[&format!("{client}/health")]).0 == 200);
        self.services.push(etcd);
        client
    }

    fn start_api_server(&mut self, binary: &Path, port: u16, etcd_url: &str) {
        let key = rcgen::KeyPair::generate().unwrap();
        self.write("accounts.key", &key.serialize_pem());
        self.write("accounts.pub", &key.public_key_pem());
        self.write("tokens.csv", &format!("{},admin,1,system:masters\n", Self::TOKEN));
        let mut server = self.spawn(
            binary,
            &[
                &format!("--etcd-servers={etcd_url}"),
                &format!("--secure-port={port}"),
                &format!("--service-account-issuer={}", self.url),
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none",
                "--cert-dir=certs",
                "--token-auth-file=tokens.csv",
                "--authorization-mode=RBAC",
                "--service-account-key-file=accounts.pub",
                "--service-account-signing-key-file=accounts.key",
                "--service-cluster-ip-range=10.0.0.0/24",
            ],
        );
        for path in ["/readyz", "/api/v1/namespaces/default"] {
            server.wait_until("get ready", |_| self.request(path, &[]).0 == 200);
        }
        self.services.push(server);
    }

    fn start_controllers(&mut self, binary: &Path) {
        let cluster = json!({"server": self.url, "certificate-authority": self.authority_file()});
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": Self::TOKEN}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        });
        self.write("kubeconfig", &kubeconfig.to_string());
        let flags = [
            "--kubeconfig=kubeconfig",
            "--controllers=resourcequota,namespace",
            "--leader-elect=false",
            "--secure-port=0",
        ];
        self.services.push(self.spawn(binary, &flags));
    }

    fn spawn(&self, binary: &Path, flags: &[&str]) -> Service {
        Service::spawn(Command::new(binary).args(flags).env_clear().current_dir(&self.folder))
    }

    fn write(&self, name: &str, content: &str) {
        fs::write(self.folder.path().join(name), content).unwrap();
    }

    fn authority_file(&self) -> PathBuf {
        self.folder.path().join("certs/apiserver.crt")
    }

    fn request(&self, path: &str, more: &[&str]) -> (u16, String) {
        let (authority, url) = (self.authority_file(), format!("{}{path}", self.url));
        let bearer = format!("Authorization: Bearer {}", Self::TOKEN);
        let usual = ["--cacert", authority.to_str().unwrap(), "--header", &bearer, &url];
        http(&self.curl, &[&usual, more].concat())
    }
}
