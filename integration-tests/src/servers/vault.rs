use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::http;
use crate::{Missing, Service, free_port, temp_dir, tool};

/// Vault's development server, with the transit engine mounted.
pub struct Vault {
    pub url: String,
    curl: PathBuf,
    _server: Service,
    _home: TempDir,
}

impl Vault {
    pub const TOKEN: &str = "root";

    pub fn start() -> Result<Self, Missing> {
        let (mut command, curl, home) = (Command::new(tool("vault")?), tool("curl")?, temp_dir());
        let address = format!("127.0.0.1:{}", free_port());
        command.env_clear().env("HOME", home.path()).env("AWS_EC2_METADATA_DISABLED", "true");
        command.args(["server", "-dev", "-dev-no-store-token", "-dev-root-token-id", Self::TOKEN]);
        let mut server = Service::spawn(command.args(["-dev-listen-address", &address]));
        server.wait_until("get ready", |it| it.stdout().contains("Development mode should NOT"));
        let vault = Self { url: format!("http://{address}"), curl, _server: server, _home: home };
        vault.post("sys/mounts/transit", r#"{"type": "transit"}"#);
        Ok(vault)
    }

    pub fn post(&self, path: &str, body: &str) {
        let (token, url) =
            (format!("X-Vault-Token: {}", Self::TOKEN), format!("{}/v1/{path}", self.url));
        let (status, answer) = http(&self.curl, &["--header", &token, "--data-raw", body, &url]);
        assert!(status / 100 == 2, "{path} gave {status}: {answer}");
    }
}
