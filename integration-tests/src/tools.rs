//! Finding the binary under test, and what `scripts/test` installs.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, io, thread};

/// The name of a tool that is not installed. See [`need!`](crate::need).
#[derive(Clone, Debug)]
pub struct Missing(pub String);

/// Unwraps a result that may be [`Missing`]. If it is, the test says so by name and returns, or
/// with `CI=true` fails.
#[macro_export]
macro_rules! need {
    ($found:expr) => {
        match $found {
            Ok(found) => found,
            Err(missing) => return $crate::Missing::skip_test(&missing),
        }
    };
}

impl Missing {
    pub fn skip_test(&self) {
        let test = thread::current().name().unwrap_or("a test").to_owned();
        let line = format!("{test} needs {}, which `scripts/test` installs\n", self.0);
        assert!(!env::var("CI").is_ok_and(|ci| ci == "true"), "{line}");
        // Not eprintln!, whose output is hidden when a test passes.
        io::stderr().write_all(format!("NOT RUN: {line}").as_bytes()).unwrap();
        if let Some(list) = env::var_os("RESMON_TEST_NOT_RUN") {
            let mut list = OpenOptions::new().create(true).append(true).open(list).unwrap();
            list.write_all(line.as_bytes()).unwrap();
        }
    }
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// `RESMON_BIN`, or else the workspace's `resmon`, built on first use. The quick start's program
/// is beside it.
pub fn resmon_bin() -> &'static Path {
    static BINARY: LazyLock<PathBuf> = LazyLock::new(|| match env::var_os("RESMON_BIN") {
        Some(binary) => repository().join(binary),
        None => build(),
    });
    &BINARY
}

fn build() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    // Build scripts watch what cargo sets for a test, and would take it for a change.
    for (name, _) in env::vars_os() {
        let prefixes = ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"];
        if prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    // With examples, dependencies get the features that `cargo test --workspace` built them with.
    cargo.args(["build", "--workspace", "--bins", "--examples"]);
    cargo.arg("--message-format=json-render-diagnostics").current_dir(repository());
    let built = cargo.output().expect("cannot start cargo");
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let messages = serde_json::Deserializer::from_slice(&built.stdout).into_iter();
    let executable = |message: serde_json::Value| message["executable"].as_str().map(PathBuf::from);
    let mut executables = messages.map_while(Result::ok).filter_map(executable);
    executables.find(|path| path.ends_with("resmon")).expect("cargo built no `resmon`")
}

pub fn tools_dir() -> PathBuf {
    let default = || env::home_dir().expect("HOME is not set").join(".cache/resmon-test");
    env::var_os("RESMON_TEST_TOOLS").map_or_else(default, PathBuf::from)
}

/// An installed program, or else one on `PATH`.
pub fn tool(name: &str) -> Result<PathBuf, Missing> {
    let installed = ["conda/bin", "moto/bin", "bin"].map(|folder| tools_dir().join(folder));
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = installed.into_iter().chain(env::split_paths(&path));
    let found = folders.map(|folder| folder.join(name)).find(|file| file.is_file());
    found.ok_or_else(|| Missing(name.into()))
}

/// The folder that holds the Terraform providers, for `RESMON_PLUGIN_PATH`.
pub fn plugin_path() -> PathBuf {
    let conda = tools_dir().join("conda/plugins");
    if conda.is_dir() { conda } else { tools_dir().join("plugins") }
}

/// The binary of a Terraform provider, such as `random`.
pub fn provider(name: &str) -> Result<PathBuf, Missing> {
    let file = format!("terraform-provider-{name}");
    find(&plugin_path(), &format!("{file}_v")).ok_or(Missing(file))
}

fn find(folder: &Path, prefix: &str) -> Option<PathBuf> {
    fs::read_dir(folder).ok()?.flatten().find_map(|entry| match entry.path() {
        path if path.is_dir() => find(&path, prefix),
        path => entry.file_name().to_str()?.starts_with(prefix).then_some(path),
    })
}
