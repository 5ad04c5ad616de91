//! `resmon dev`.

use resmon_integration_tests::{Service, need, provider};
use serde_json::{Value, json};

use crate::{PROGRAM, Shop, exits_with};

struct Dev {
    process: Service,
    runs: usize,
}

impl Dev {
    fn start(shop: &Shop, flags: &str) -> Self {
        let mut dev = Self {
            process: Service::spawn(&mut shop.command(&format!("dev --json {flags}"))),
            runs: 0,
        };
        assert_eq!(dev.next_run().last().unwrap()["succeeded"], true, "{}", dev.process.stdout());
        dev
    }

    /// Its events, from `change` to `waiting`.
    fn next_run(&mut self) -> Vec<Value> {
        let runs = |process: &Service| {
            let events = process
                .stdout()
                .lines()
                .map_while(|it| serde_json::from_str(it).ok())
                .collect::<Vec<Value>>();
            let ended = events.split_inclusive(|it| it["event"] == "waiting");
            Vec::from_iter(
                ended.filter(|it| it.last().unwrap()["event"] == "waiting").map(<[_]>::to_vec),
            )
        };
        let count = self.runs;
        self.process.wait_until("end a run", |it| runs(it).len() > count);
        self.runs += 1;
        runs(&self.process).swap_remove(count)
    }

    /// The files that the next run is for.
    fn next_change(&mut self) -> Value {
        self.next_run().into_iter().find(|it| it["event"] == "change").unwrap()["files"].clone()
    }
}

fn file(content: &str) -> Value {
    json!({"resources": [["resmon:local:File", "out", {"path": "out.txt", "content": content}]]})
}

#[test]
fn each_edit_is_applied_and_nothing_else_starts_a_run() {
    let shop = Shop::running(json!(format!("echo ran >> runs.log; exec {PROGRAM}")));
    shop.0.write(".gitignore", "build/\n");
    let mut dev = Dev::start(shop.configure(file("0")), "");
    for content in ["1", "2"] {
        shop.0.write("build/cache", content);
        shop.0.write(".resmon.dev.yaml.swp", content);
        shop.0.write("resmon.yaml", shop.read("resmon.yaml"));
        shop.configure(file(content));
        assert_eq!(dev.next_change(), json!(["resmon.dev.yaml"]));
        assert_eq!(shop.read("out.txt"), content);
    }
    shop.0.write("new/folder/page.html", "");
    assert_eq!(dev.next_change(), json!(["new/folder/page.html"]));
    assert_eq!(shop.read("runs.log").lines().count(), 4);
    dev.process.interrupt();
    dev.process.wait().succeeded();
}

#[test]
fn it_survives_a_broken_project_and_shows_the_error_beside_the_last_outputs() {
    let shop = Shop::new();
    let mut dev =
        Service::spawn(&mut shop.configure(json!({"values": {"a": "first"}})).command("dev"));
    let mut wait_for = |runs: usize| {
        dev.wait_until("end a run", |it| {
            it.stdout().matches("Watching for changes").count() == runs
        })
    };
    wait_for(1);
    shop.0.write("resmon.dev.yaml", "config: [");
    wait_for(2);
    shop.configure(json!({"values": "no map"}));
    wait_for(3);
    shop.configure(json!({"values": {"a": "second"}}));
    wait_for(4);
    let shown = dev.kill().printed("resmon.dev.yaml:").printed("Changed: resmon.dev.yaml");
    assert_eq!(
        shown.stdout.matches("Outputs of the last good run:\n  a: \"first\"").count(),
        2,
        "{shown:?}"
    );
    assert_eq!(shop.outputs(), json!({"a": "second"}));
}

#[test]
fn an_edit_during_a_run_is_applied_next() {
    let shop = Shop::new();
    let mut dev = Dev::start(shop.configure(json!({})), "");
    let commands = ["touch started; until [ -e ../go ]; do sleep 0.05; done"];
    shop.configure(json!({"commands": commands}));
    dev.process.wait_until("start the command", |_| shop.has("started"));
    shop.configure(json!({"commands": commands, "values": {"a": 1}}));
    shop.0.write("../go", "");
    dev.next_run();
    dev.next_run();
    assert_eq!(shop.outputs(), json!({"a": 1}));
}

#[test]
fn it_deletes_only_when_told_to() {
    let shop = Shop::new();
    let mut dev = Dev::start(shop.configure(file("0")), "");
    shop.configure(json!({}));
    assert_eq!(dev.next_run().last().unwrap()["succeeded"], false);
    dev.process.kill().printed("needs a terminal or --yes");
    assert!(shop.has("out.txt"));
    Dev::start(&shop, "--yes");
    assert!(!shop.has("out.txt"));
}

#[test]
fn a_stack_that_is_merely_selected_is_not_deployed_to_on_every_save() {
    let shop = Shop::new();
    shop.resmon("stack init prod").succeeded();
    shop.resmon("stack select prod").succeeded();
    exits_with(2, shop.resmon("dev")).printed("add --stack prod");
}

#[test]
fn an_edit_to_the_program_reaches_the_changed_one_among_a_terraform_providers_resources() {
    need!(provider("random"));
    let pets = |second: u32| {
        let pet = |name: &str, length: u32| json!(["random_pet", name, {"length": length}]);
        let resources = json!([pet("one", 1), pet("two", second)]);
        format!(
            "name: shop\ncommand: [{PROGRAM}]\nconfig:\n  resources: {{default: {resources}}}\n"
        )
    };
    let shop = Shop::new();
    shop.0.write("resmon.yaml", pets(1));
    shop.0.write(".resmonignore", "resmon.yaml\n");
    let mut dev = Dev::start(&shop, "--yes");
    shop.0.write("resmon.yaml", pets(2));
    shop.0.write("main.rs", "");
    let run = dev.next_run();
    let counts = &run.iter().find(|it| it["event"] == "summary").unwrap()["counts"];
    assert_eq!([&counts["replace"], &counts["same"]], [1, 1]);
    shop.resmon("preview --expect-no-changes").succeeded();
}
