//! Resources in the cloud that `cloud.sh` plays.

use std::fs;
use std::path::PathBuf;

use resmon_integration_tests::{Daemon, TestStack};
use resmon_sdk::{Inputs, Output, Resource, Stack, inputs};

use crate::COMMAND;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lifecycle/cloud.sh");

/// Declares an object, with the variables that the script lists. `NAME` defaults to `name`.
#[track_caller]
pub fn object(stack: &Stack, name: &str, mut environment: Inputs) -> Resource {
    environment.entry("NAME".into()).or_insert(name.into());
    let [create, update, delete] = ["create", "update", "delete"].map(|verb| ["sh", SCRIPT, verb]);
    let inputs = inputs! { create, update, delete, environment, dir: stack.project() };
    stack.resource(COMMAND, name, inputs)
}

/// The address that an object gets when it is created.
pub fn address(stack: &Stack, name: &str) -> Output {
    stack.reference(COMMAND, name).get("stdout")
}

/// What the cloud itself says.
pub struct Cloud(PathBuf);

impl Cloud {
    pub fn with_stack(project: &str) -> (Self, TestStack) {
        let stack = Daemon::shared().stack(project);
        (Self(stack.folder()), stack)
    }

    pub fn names(&self) -> Vec<String> {
        let files = fs::read_dir(&self.0).unwrap().map(|file| file.unwrap().file_name());
        let mut names: Vec<_> = files.map(|name| name.into_string().unwrap()).collect();
        names.retain(|name| !name.starts_with('.'));
        names.sort();
        names
    }

    pub fn field(&self, name: &str, field: &str) -> String {
        let object = fs::read_to_string(self.0.join(name)).unwrap();
        object.lines().find_map(|line| line.strip_prefix(field)).unwrap().trim_start().into()
    }

    /// Every call so far, refused ones too, like `create www`.
    pub fn calls(&self) -> Vec<String> {
        let calls = fs::read_to_string(self.0.join(".calls")).unwrap_or_default();
        calls.lines().map(String::from).collect()
    }

    pub fn fail_next(&self, verb: &str) {
        fs::write(self.0.join(format!(".fail-{verb}")), "").unwrap();
    }
}
