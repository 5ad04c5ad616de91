//! The command's side of running a Terraform configuration. The evaluator is a script here, which
//! notes what it is told. integration-tests/hcl has the real one.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use resmon_integration_tests::{
    Exit, Home, need, plugin_path, provider, repository, resmon_bin, run,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{PROGRAM, exits_with, hint};

const STATE: &str = r#"{"version": 4, "resources": [{"mode": "managed", "instances": [{}, {}]}]}"#;
const MANAGED: &str = "already manages this configuration";

/// A configuration in the folder `app`, and a `resmon` with the script beside it.
struct Estate {
    home: Home,
    bin: TempDir,
}

impl Estate {
    fn new() -> Self {
        let bin = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let own = bin.path().join("resmon");
        if fs::hard_link(resmon_bin(), &own).is_err() {
            fs::copy(resmon_bin(), &own).unwrap();
        }
        let script = repository().join("integration-tests/tests/cli/fixtures/resmon-hcl");
        symlink(script, bin.path().join("resmon-hcl")).unwrap();
        let estate = Self { home: Home::new(), bin };
        estate.declare("app", &[]);
        estate
    }

    /// Has the program in `folder` declare a `null_resource` under each of these addresses.
    fn declare(&self, folder: &str, addresses: &[&str]) {
        let resource = |address| json!(["tf-null:index:null_resource", address, {}]);
        let resources: Value = addresses.iter().map(resource).collect();
        self.configure(folder, json!({"resources": resources}));
    }

    fn configure(&self, folder: &str, config: Value) {
        self.home.write(Path::new(folder).join("main.tf"), "");
        self.home.write(Path::new(folder).join("resmon.dev.yaml"), format!("config: {config}"));
    }

    fn shell(&self, line: &str) -> Exit {
        let path = format!("{}:/usr/bin:/bin", self.bin.path().display());
        let mut command = self.home.command_for("sh");
        command.args(["-c", line]).env("PATH", path).env("PROGRAM", PROGRAM);
        run(command.current_dir(self.home.work().join("app")))
    }

    /// The options of the evaluator's last call with this verb, since the last look.
    fn told(&self, verb: &str) -> Value {
        let file = self.home.work().join("app/calls");
        let calls = fs::read_to_string(&file).unwrap_or_default();
        fs::write(file, "").unwrap();
        let last = calls.lines().rev().find_map(|line| line.strip_prefix(verb));
        last.map_or(Value::Null, |options| serde_json::from_str(options).unwrap())
    }
}

#[test]
fn the_evaluator_is_found_beside_the_command_or_on_the_path() {
    let estate = Estate::new();
    estate.shell("resmon preview").succeeded().printed("Previewing app/dev");
    estate.shell("FAKE_VERSION=2 resmon preview").failed_with("is not of this release");
    let elsewhere = estate.home.work().join("resmon-hcl");
    symlink(fs::read_link(estate.bin.path().join("resmon-hcl")).unwrap(), elsewhere).unwrap();
    fs::remove_file(estate.bin.path().join("resmon-hcl")).unwrap();
    exits_with(2, estate.shell("resmon preview")).printed("go build -C client-sdk/hcl");
    estate.shell("PATH=$PATH:.. resmon preview").failed_with("nor on PATH");
    estate.shell("PATH=$PATH:$PWD/.. resmon preview").succeeded();
}

#[test]
fn variables_arrive_in_the_order_typed_and_are_never_repeated() {
    let estate = Estate::new();
    let above = estate.home.write("above.tfvars", "");
    estate.home.write("app/own.tfvars", "");
    let flags = "--var b=hunter2 --var-file own.tfvars --var a== --var-file ../above.tfvars";
    let given = json!([{"flag": "b=hunter2"}, {"file": "own.tfvars"}, {"flag": "a=="}]);
    for command in ["preview", "up -y", "refresh -y", "destroy -y"] {
        estate.shell(&format!("resmon {command} {flags}")).succeeded();
        let told = estate.told("run");
        let variables = told["variables"].as_array().unwrap();
        assert_eq!(variables[..3], given.as_array().unwrap()[..], "{command}");
        let last = estate.home.work().join("app").join(variables[3]["file"].as_str().unwrap());
        assert_eq!(last.canonicalize().unwrap(), above.canonicalize().unwrap());
        assert_eq!(told["destroys"], command == "destroy -y");
    }
    estate.shell("echo 'a = 1' | resmon preview --var-file /dev/stdin").succeeded();
    let copy = estate.told("run")["variables"][0]["file"].as_str().unwrap().to_owned();
    assert!(!Path::new(&copy).exists(), "{copy} was no copy, or was left behind");

    for (line, error) in [
        ("resmon preview --var hunter2", "NAME=VALUE"),
        ("resmon preview --var a=hunter2 --var-file nope", "cannot read nope"),
        ("resmon preview --var a=hunter2 -- true", "for a Terraform configuration"),
        ("resmon destroy -y --run-program=false --var a=hunter2", "leave out"),
    ] {
        let exit = exits_with(2, estate.shell(line)).printed(error);
        assert!(!exit.stderr.contains("hunter2"), "{exit:?}");
    }
}

#[test]
fn a_saved_plan_is_held_to_its_variables_and_keeps_its_time() {
    let estate = Estate::new();
    estate.configure("app", json!({"values": {"a": 1}}));
    estate.home.write("app/x.tfvars", "a = 1");
    let flags = "--var key=hunter2 --var-file x.tfvars";
    let saved = estate.shell(&format!("resmon preview --save-plan p {flags}")).succeeded();
    assert_eq!(hint(&saved, "resmon up"), "resmon up --plan p --var key=VALUE --var-file x.tfvars");
    let file = estate.home.work().join("app/p");
    let mut plan: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    assert!(!plan.to_string().contains("hunter2"));
    assert_eq!(plan["scope"]["delete_before_create"], "on-conflict");
    plan["hcl"]["started"] = json!("2001-02-03T04:05:06Z");
    fs::write(&file, plan.to_string()).unwrap();

    let up = "resmon up -y --plan p";
    for (line, differs) in [
        (format!("{up} --var-file x.tfvars"), "`--var key`"),
        (format!("{up} --var key=other --var-file x.tfvars"), "`--var key`"),
        (format!("{up} --var-file x.tfvars --var key=hunter2"), "`--var key`"),
        (format!("{up} --var key=hunter2 --var-file main.tf"), "`--var-file number 1`"),
        (format!("{up} {flags} --config a=1"), "`config a`"),
        (format!("TF_VAR_a=1 {up} {flags}"), "`TF_VAR_a`"),
        (format!("{up} {flags} --delete-before-create=never"), "another --delete-before-create"),
        (format!("{up} -- $PROGRAM"), "is the plan of a Terraform configuration"),
        (format!("touch b.auto.tfvars; {up} {flags}"), "`b.auto.tfvars`"),
    ] {
        estate.shell(&line).failed_with(differs);
    }
    estate.home.write("app/inspection", r#"{"ephemeral": ["token"]}"#);
    estate
        .shell(&format!("rm b.auto.tfvars; TF_VAR_token=new {up} {flags}"))
        .succeeded()
        .printed("1 created");
    assert_eq!(estate.told("run")["started"], "2001-02-03T04:05:06Z");
}

#[test]
fn a_mistake_in_the_files_is_shown_as_it_is_and_starts_no_run() {
    let estate = Estate::new();
    let error = "Error: Unknown variable\n\n  on main.tf line 1:\n   1: a = var.b\n";
    estate.home.write("app/errors", format!("{error}\x1b[2J"));
    let exit = exits_with(2, estate.shell("resmon up -y"));
    assert!(exit.stderr.starts_with(error) && !exit.stderr.contains('\x1b'), "{exit:?}");
    assert_eq!(estate.told("run"), Value::Null);

    estate.home.write("app/resmon.yaml", "{name: app, runtime: hcl}");
    estate.shell("rm errors main.tf; resmon up -y").failed_with("has no .tf or .tofu file");
}

#[test]
fn a_configuration_that_has_a_state_elsewhere_does_not_start_empty() {
    let backend = |kind, path| json!({"backend": {"kind": kind, "path": path, "at": "main.tf:2"}});
    let (s3, local) = (backend("s3", "").to_string(), backend("local", "s/t").to_string());
    let encrypted = r#"{"encrypted_data": "x"}"#;
    let table: [(&[_], _); 10] = [
        (&[("terraform.tfstate", STATE)], Some("--file terraform.tfstate")),
        (&[("terraform.tfstate", encrypted)], Some("holds its state")),
        (&[("terraform.tfstate.d/a/terraform.tfstate", STATE)], Some("holds 2 resources")),
        (&[("inspection", &s3)], Some("`tofu state pull | resmon stack import")),
        (&[("inspection", &local), ("s/t", STATE)], Some("--file s/t")),
        (&[("inspection", &local)], Some("not on this machine")),
        (&[(".terraform/terraform.tfstate", r#"{"backend": {"type": "pg"}}"#)], Some("`pg`")),
        (&[("inspection", &local), ("s/t", r#"{"resources": []}"#)], None),
        (&[("terraform.tfstate", &STATE.replace("managed", "data"))], None),
        (&[("terraform.tfstate", "")], None),
    ];
    for (files, refusal) in table {
        let estate = Estate::new();
        for (name, content) in files {
            estate.home.write(Path::new("app").join(name), content);
        }
        let Some(refusal) = refusal else {
            assert_eq!(estate.shell("resmon up -y").succeeded().stderr, "");
            continue;
        };
        estate.shell("resmon preview --create").succeeded().printed(MANAGED);
        estate.shell("resmon preview").failed_with(refusal);
        let exit = estate.shell("resmon up -y").failed_with(MANAGED);
        estate.shell(&hint(&exit, "resmon stack init")).succeeded().printed(MANAGED);
        estate.shell("resmon up -y").succeeded().printed(MANAGED);
    }
}

#[test]
fn a_folder_of_the_same_name_cannot_take_the_stack_by_habit() {
    need!(provider("null"));
    let estate = Estate::new();
    estate.declare("app", &["null_resource.a"]);
    estate.declare("app/modules/app", &[]);
    estate.declare("app/modules/net", &[]);
    estate.shell("resmon up -y").succeeded();
    let other = "cd modules/app && resmon";
    for command in [
        "up -y",
        "destroy -y",
        "stack select --create dev",
        "stack import --force --file main.tf",
        "stack output",
        "state pend-delete null_resource.a",
        "state delete null_resource.a",
    ] {
        estate.shell(&format!("{other} {command}")).failed_with("only has the same name");
    }
    estate.shell("resmon preview -C modules/net").succeeded().printed("if it is a module");
    estate.shell("resmon preview -C modules").failed_with("the configuration above");
    estate.shell("resmon preview --expect-no-changes").succeeded();

    let exit = estate.shell(&format!("{other} preview"));
    estate.shell(&format!("cd modules/app && {}", hint(&exit, "resmon stack select"))).succeeded();
    estate.shell(&format!("{other} preview")).succeeded().printed("1 to delete");
}

#[test]
fn a_project_file_above_wins_and_says_so() {
    let estate = Estate::new();
    estate.configure("app", json!({"values": {"a": 1}}));
    estate.home.write("app/resmon.yaml", "{name: shop, runtime: hcl}");
    estate.home.write("app/prod/main.tf", "");
    estate.shell("resmon up -y -C prod").succeeded().printed("shop/dev").printed("is no project");
    estate.shell("resmon destroy -y -C prod").failed_with("--stack shop/dev");
    estate.shell("resmon destroy -y").succeeded().printed("1 deleted");
}

#[test]
fn stray_files_do_not_replace_the_program_that_built_a_stack() {
    let estate = Estate::new();
    estate.configure("app", json!({"values": {"a": 1}}));
    estate.home.write("app/terraform.tfstate", STATE);
    estate.shell("resmon up -y -- $PROGRAM").succeeded();
    estate.declare("app", &[]);
    estate.shell("resmon up -y -f").failed_with("was made by another program");
    estate.told("run");
    estate.shell("resmon destroy -y").succeeded().printed("1 deleted");
    assert_eq!(estate.told("inspect"), Value::Null);
}

#[test]
fn resources_go_by_their_addresses_and_use_the_providers_of_tofu_init() {
    need!(provider("null"));
    let estate = Estate::new();
    let (plain, keyed) = ("null_resource.a", r#"module.m["k"].null_resource.b[0]"#);
    estate.declare("app", &[plain, keyed, "null_resource.c"]);
    fs::create_dir(estate.home.work().join("app/data")).unwrap();
    symlink(plugin_path(), estate.home.work().join("app/data/providers")).unwrap();
    let resmon = "unset RESMON_PLUGIN_PATH; TF_DATA_DIR=data resmon";

    estate.home.write("app/inspection", json!({"targets": [plain, keyed]}).to_string());
    let up = estate.shell(&format!("{resmon} up -y --target {plain}")).succeeded();
    assert_eq!(estate.told("run")["targets"], json!([plain]));
    let up = up.printed(&format!("+ create      {keyed}\n")).printed("2 created");
    let changed = estate.shell(&format!("{resmon} preview --expect-no-changes"));
    let tainted = estate.shell(&format!("{resmon} state taint '{keyed}'"));
    let destroy = estate.shell(&format!("{resmon} destroy -y --target {plain}"));
    for exit in [
        up,
        changed.failed_with("null_resource.c"),
        tainted.printed(keyed),
        destroy.printed("1 deleted"),
    ] {
        assert!(!(exit.stdout.clone() + &exit.stderr).contains("tf-null"), "{exit:?}");
    }
}

#[test]
fn the_types_of_outputs_are_not_shown() {
    let estate = Estate::new();
    estate.configure("app", json!({"values": {"a": 1, "__types": {"a": "number"}}}));
    let up = estate.shell("resmon up -y").succeeded();
    assert!(!up.stdout.contains("__types:"), "{up:?}");
    assert_eq!(estate.shell("resmon stack output --json").json(), json!({"a": 1}));
    estate.shell("resmon stack output __types").failed_with("has no output");
}
