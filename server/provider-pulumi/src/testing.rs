use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use resmon_model::call::ProviderSpec;
use resmon_model::{Properties, StackName, Urn, Value};
use resmon_provider::{Context, LogLine};
use tokio::sync::mpsc::{Receiver, channel};

pub fn properties(json: serde_json::Value) -> Properties {
    let Value::Map(map) = json.into() else { panic!("not a map") };
    map
}

pub fn stack() -> StackName {
    StackName::new("shop", "dev").unwrap()
}

pub fn urn(address: &str) -> Urn {
    stack().address(address).unwrap()
}

pub fn spec(settings: serde_json::Value) -> ProviderSpec {
    let (urn, id) = (urn("pulumi:providers:acme::default"), Some("p-1".into()));
    ProviderSpec { urn, id, settings: properties(settings) }
}

pub fn context(directory: &Path, variables: &[(&str, &str)]) -> (Context, Receiver<LogLine>) {
    let environment = variables.iter().map(|(key, text)| ((*key).into(), (*text).into())).collect();
    let ((log, lines), config) = (channel(64), Properties::new());
    (
        Context {
            stack: stack(),
            environment,
            directory: directory.into(),
            plugins: Vec::new(),
            lock: None,
            config,
            limits: Default::default(),
            log,
        },
        lines,
    )
}

pub fn write(file: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, content).unwrap();
}

/// Puts an executable for the plugin `acme` in a folder.
pub fn executable(folder: &Path, content: impl AsRef<[u8]>) -> PathBuf {
    let file = folder.join("pulumi-resource-acme");
    write(&file, content);
    fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
    file
}
