use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::{Missing, Service, free_port, run, temp_dir, tool};

/// Garage, an S3 server that accepts a write's conditions and ignores them. Its bucket is `state`.
pub struct Garage {
    pub port: u16,
    _server: Service,
    _folder: TempDir,
}

impl Garage {
    pub const KEY: &str = "GK000000000000000000000001";
    pub const SECRET: &str = "0000000000000000000000000000000000000000000000000000000000000001";

    pub fn start() -> Result<Self, Missing> {
        let (binary, folder, port, rpc) = (tool("garage")?, temp_dir(), free_port(), free_port());
        let settings = format!(
            "metadata_dir = 'meta'\ndata_dir = 'data'\nreplication_factor = 1\n\
             rpc_bind_addr = '127.0.0.1:{rpc}'\nrpc_public_addr = '127.0.0.1:{rpc}'\nrpc_secret = '{}'\n\
             [s3_api]\ns3_region = 'us-east-1'\napi_bind_addr = '127.0.0.1:{port}'\n",
            Self::SECRET
        );
        fs::write(folder.path().join("garage.toml"), settings).unwrap();
        let garage = |line: &str| {
            let mut command = Command::new(&binary);
            command
                .env_clear()
                .current_dir(folder.path())
                .args(["-c", "garage.toml"])
                .args(line.split(' '));
            command
        };
        let mut server = Service::spawn(&mut garage("server"));
        server.wait_until("answer", |_| run(&mut garage("status")).status.success());
        let node = run(&mut garage("node id -q")).succeeded().stdout;
        for line in [
            &format!("layout assign -z here -c 1G {}", &node[..16]),
            "layout apply --version 1",
            "bucket create state",
            &format!("key import --yes {} {}", Self::KEY, Self::SECRET),
            &format!("bucket allow --read --write state --key {}", Self::KEY),
        ] {
            run(&mut garage(line)).succeeded();
        }
        Ok(Self { port, _server: server, _folder: folder })
    }
}
