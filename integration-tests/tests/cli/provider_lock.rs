//! Which version of a provider runs: `resmon.lock`, and what the state has recorded.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use resmon_integration_tests::{Exit, Missing, need, provider, run};
use serde_json::{Value, json};

use crate::Shop;

/// A project with one `random_pet`, on a machine whose providers the test decides.
struct Machine {
    shop: Shop,
    binary: PathBuf,
}

impl Machine {
    fn new(versions: &[&str]) -> Result<Self, Missing> {
        let shop = Shop::new();
        let store = shop.0.work().join("state").display().to_string();
        let shop = shop.keeping_state_in(&store).with_team_key();
        shop.configure(json!({"resources": [["tf-random:index:random_pet", "pet", {}]]}));
        Ok(Self { shop, binary: provider("random")? }.having(versions))
    }

    fn teammate(&self, versions: &[&str]) -> Self {
        Self { shop: self.shop.clone_elsewhere().with_team_key(), binary: self.binary.clone() }
            .having(versions)
    }

    fn having(self, versions: &[&str]) -> Self {
        for version in versions {
            fs::create_dir_all(self.file(version).parent().unwrap()).unwrap();
            symlink(&self.binary, self.file(version)).unwrap();
        }
        self
    }

    fn file(&self, version: &str) -> PathBuf {
        self.shop.0.work().join(format!("plugins/terraform-provider-random_v{version}"))
    }

    fn resmon(&self, line: &str) -> Exit {
        run(self.shop.command(line).env("RESMON_PLUGIN_PATH", self.shop.0.work().join("plugins")))
    }

    fn recorded(&self) -> Value {
        self.resmon("state list pulumi:providers:tf-random::* --json").json()[0]["version"].take()
    }
}

#[test]
fn with_no_lock_an_upgrade_is_shown_and_a_downgrade_has_to_be_asked_for() {
    let old = need!(Machine::new(&["3.0.0"]));
    old.resmon("up --yes").succeeded();
    let new = old.teammate(&["3.0.0", "3.1.0"]);
    new.resmon("preview").succeeded().printed("tf-random is upgraded from 3.0.0 to 3.1.0");
    assert_eq!(old.recorded(), "3.0.0");
    new.resmon("up --yes").succeeded();
    assert_eq!(old.recorded(), "3.1.0");

    for line in ["preview", "up --yes --skip-preview", "refresh --yes", "destroy --yes"] {
        old.resmon(line).failed_with("last deployed with 3.1.0");
    }
    assert_eq!(old.shop.names(""), ["pet"]);
    old.resmon("preview --config tf-random:version=3.0.0")
        .succeeded()
        .printed("goes back from 3.1.0");
    old.resmon("up --yes --allow-downgrade").succeeded();
    old.resmon("up --yes --expect-no-changes").succeeded();
    assert_eq!(old.recorded(), "3.0.0");
}

#[test]
fn a_lock_gives_everyone_the_same_binary() {
    let first = need!(Machine::new(&["3.0.0"]));
    first.resmon("up --yes").succeeded();
    let first = first.having(&["3.1.0"]);
    first.resmon("install").succeeded().printed("Commit it");
    let lock: Value = serde_json::from_str(&first.shop.read("resmon.lock")).unwrap();
    let entry = &lock["providers"][0];
    assert_eq!(
        [&entry["version"], &entry["source"]],
        ["3.0.0", "registry.opentofu.org/hashicorp/random"]
    );
    assert!(entry["hashes"][0].as_str().unwrap().starts_with("h1:"));

    let second = first.teammate(&["3.0.0", "3.1.0"]);
    second.resmon("install").succeeded();
    second.resmon("up --yes").succeeded();
    assert_eq!(
        (second.recorded(), second.shop.read("resmon.lock")),
        (json!("3.0.0"), first.shop.read("resmon.lock"))
    );
    first.teammate(&["3.1.0"]).resmon("preview").failed_with("`resmon install`");

    let tampered = first.teammate(&["3.0.0"]);
    fs::remove_file(tampered.file("3.0.0")).unwrap();
    symlink(need!(provider("null")), tampered.file("3.0.0")).unwrap();
    tampered.resmon("preview").failed_with("matches none of the checksums in resmon.lock");

    second.resmon("install --upgrade").succeeded();
    second.resmon("up --yes").succeeded().printed("upgraded from 3.0.0 to 3.1.0");
    // A branch from before the upgrade.
    first.resmon("up --yes").failed_with("last deployed with 3.1.0");
}

#[test]
fn a_lock_that_lacks_a_provider_or_is_garbled_says_so() {
    let machine = need!(Machine::new(&["3.0.0"]));
    machine.shop.0.write("resmon.lock", "\u{feff}{\"format\": 1,\r\n\"providers\": []}\r\n");
    machine.resmon("preview").succeeded().printed("`resmon install tf-random` adds it");
    machine.resmon("install tf-random").succeeded();
    assert!(!format!("{:?}", machine.resmon("preview").succeeded()).contains("adds it"));
    machine.shop.0.write("resmon.lock", "<<<<<<< HEAD\n");
    machine.resmon("up --yes").failed_with("merge conflict");
}

#[test]
fn a_version_that_the_lock_lacks_is_named() {
    let machine = need!(Machine::new(&["3.0.0"]));
    machine.resmon("install tf-random").succeeded();
    let machine = machine.having(&["3.1.0"]);
    machine.resmon("config set tf-random:version 3.1.0").succeeded();
    machine.resmon("preview").succeeded().printed("resmon.lock lacks tf-random 3.1.0");
}

#[test]
fn another_publishers_provider_of_the_same_name_has_to_be_asked_for() {
    let publishing = |machine: Machine, namespace: &str| {
        let folder =
            format!("plugins/registry.opentofu.org/{namespace}/random/3.0.0/{}", platform());
        let file = machine.shop.0.work().join(folder).join("terraform-provider-random_v3.0.0");
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        symlink(&machine.binary, file).unwrap();
        machine
    };
    let first = publishing(need!(Machine::new(&[])), "acme");
    first.resmon("up --yes").succeeded();
    let second = publishing(first.teammate(&[]), "hashicorp");
    second.resmon("destroy --yes").failed_with("`resmon install acme/random`");
    second.resmon("preview --config tf-random:__source=hashicorp/random").succeeded();
}

fn platform() -> String {
    let system = std::env::consts::OS.replace("macos", "darwin");
    format!("{system}_{}", if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" })
}
