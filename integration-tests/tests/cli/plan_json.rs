//! `preview --format plan-json`, beside the real `tofu show -json` and under the real `opa`.

use std::fs;
use std::path::{Path, PathBuf};

use resmon_integration_tests::{
    Missing, need, plugin_path, provider, repository, resmon_bin, run, tool,
};
use serde_json::{Value, json};

use crate::{Shop, exits_with};

const BEFORE: &str = r#"
    resource "random_password" "p" { length = 8 }
    resource "null_resource" "old" {}
    resource "null_resource" "dropped" {}
    resource "null_resource" "n" { count = 2 }
    resource "null_resource" "tainted" {
      lifecycle { create_before_destroy = true }
    }
    resource "time_sleep" "s" { destroy_duration = "1ms" }
    resource "local_file" "f" {
      filename = "f.txt"
      content  = "x"
    }
    output "length" { value = random_password.p.length }
    output "filename" { value = local_file.f.filename }
"#;
const AFTER: &str = r#"
    resource "random_password" "p" { length = 9 }
    resource "null_resource" "new" {}
    moved {
      from = null_resource.old
      to   = null_resource.new
    }
    resource "null_resource" "n" { count = 1 }
    resource "null_resource" "tainted" {
      lifecycle { create_before_destroy = true }
    }
    resource "time_sleep" "s" { destroy_duration = "2ms" }
    resource "local_file" "f" {
      filename = "f.txt"
      content  = "x"
    }
    import {
      to = random_integer.i
      id = "3,1,5"
    }
    resource "random_integer" "i" {
      min = 1
      max = 5
    }
    module "m" {
      source   = "./m"
      for_each = toset(["k"])
    }
    output "id" { value = null_resource.tainted.id }
    output "filename" { value = local_file.f.filename }
"#;
const MODULE: &str = r#"resource "null_resource" "in" { triggers = { owner = "nobody" } }"#;
const IN_MODULE: &str = r#"module.m["k"].null_resource.in"#;

/// Has the scripted program declare resources under their Terraform addresses.
fn declare(shop: &Shop, resources: Value, options: Value) {
    let resource = |(address, inputs): (&String, &Value)| {
        let type_name = address.rsplit('.').nth(1).unwrap();
        let package = type_name.split('_').next().unwrap();
        json!([format!("tf-{package}:index:{type_name}"), address, inputs])
    };
    let resources: Value = resources.as_object().unwrap().iter().map(resource).collect();
    shop.configure(json!({"resources": resources, "options": options}));
}

/// Applies the likeness of [`BEFORE`], and declares that of [`AFTER`].
fn changed_shop() -> Result<Shop, Missing> {
    ["local", "null", "random", "time"].into_iter().try_for_each(|it| provider(it).map(drop))?;
    let (shop, file) = (Shop::new(), json!({"filename": "f.txt", "content": "x"}));
    let before = json!({
        "random_password.p": {"length": 8}, "null_resource.old": {}, "null_resource.dropped": {},
        "null_resource.n[0]": {}, "null_resource.n[1]": {}, "null_resource.tainted": {},
        "time_sleep.s": {"destroy_duration": "1ms"}, "local_file.f": file,
    });
    let filename = json!({"export": "filename"});
    declare(
        &shop,
        before,
        json!({"random_password.p": {"export": "length"}, "local_file.f": filename}),
    );
    shop.resmon("up -y").succeeded();
    shop.resmon("state taint null_resource.tainted").succeeded();
    fs::remove_file(shop.0.work().join("f.txt")).unwrap();
    let after = json!({
        "random_password.p": {"length": 9}, "null_resource.new": {}, "null_resource.n[0]": {},
        "null_resource.tainted": {}, "time_sleep.s": {"destroy_duration": "2ms"},
        "local_file.f": file, "random_integer.i": {"min": 1, "max": 5},
        IN_MODULE: {"triggers": {"owner": "nobody"}},
    });
    let options = json!({
        "random_password.p": {"order": "delete"},
        "null_resource.new": {"alias": "tf-null:index:null_resource::null_resource.old"},
        "null_resource.tainted": {"export": "id", "order": "create"},
        "random_integer.i": {"import": "3,1,5"},
        "local_file.f": filename,
    });
    declare(&shop, after, options);
    Ok(shop)
}

fn opentofus_plan(shop: &Shop, tofu: &Path) -> Value {
    let folder = shop.0.write("tofu/main.tf", BEFORE).with_file_name("");
    shop.0.write("tofu/m/main.tf", MODULE);
    let config = shop.0.write("tofu/empty.tfrc", "");
    let mut copy = shop.0.command_for("cp");
    let installed = plugin_path().join("registry.terraform.io");
    fs::create_dir(folder.join("mirror")).unwrap();
    run(copy.arg("-Rs").arg(installed).arg(folder.join("mirror/registry.opentofu.org")))
        .succeeded();
    let tofu = |line: &str| {
        let mut command = shop.0.command_for(tofu);
        command.args(line.split(' ')).current_dir(&folder).env("TF_CLI_CONFIG_FILE", &config);
        run(&mut command).succeeded()
    };
    tofu("init -plugin-dir=mirror");
    tofu("apply -auto-approve");
    tofu("taint null_resource.tainted");
    fs::remove_file(folder.join("f.txt")).unwrap();
    shop.0.write("tofu/main.tf", AFTER);
    tofu("init -plugin-dir=mirror");
    tofu("plan -out=plan");
    tofu("show -json plan").json()
}

/// Takes out what is random, and what docs/plan-json.md lists as different.
fn comparable(value: &Value) -> Value {
    let entry = |(key, value): (&String, &Value)| {
        let value = match (key.as_str(), value) {
            ("urn" | "schema_version" | "tainted", _) => return None,
            // It is null here.
            ("sensitive_content", Value::Bool(true)) => return None,
            // An output's, which only the HCL evaluator knows.
            ("type", Value::String(name)) if !name.contains('_') => return None,
            // OpenTofu leaves the schema's marks out of some of these, but not out of `change`.
            ("sensitive_values", _) => json!("marks"),
            ("id", Value::String(id)) if id != "3,1,5" => json!("random"),
            ("result" | "bcrypt_hash", Value::String(_)) => json!("random"),
            ("provider_name", Value::String(name)) => json!(name.split_once('/').unwrap().1),
            _ => comparable(value),
        };
        Some((key.clone(), value))
    };
    match value {
        Value::Object(map) => map.iter().filter_map(entry).collect(),
        Value::Array(items) => items.iter().map(comparable).collect(),
        other => other.clone(),
    }
}

fn plan(shop: &Shop, flags: &str) -> Value {
    shop.resmon(&format!("preview --format plan-json {flags}")).succeeded().json()
}

#[track_caller]
fn change<'a>(plan: &'a Value, address: &str) -> &'a Value {
    let mut changes = plan["resource_changes"].as_array().unwrap().iter();
    &changes.find(|it| it["address"] == address).unwrap_or_else(|| panic!("{plan:#}"))["change"]
}

#[test]
fn the_plan_is_the_one_that_opentofu_shows() {
    let (tofu, shop) = (need!(tool("tofu")), need!(changed_shop()));
    let (ours, theirs) = (comparable(&plan(&shop, "")), comparable(&opentofus_plan(&shop, &tofu)));
    let [our_changes, their_changes] =
        [&ours, &theirs].map(|plan| plan["resource_changes"].as_array().unwrap());
    assert_eq!(their_changes.len(), 10);
    for (ours, theirs) in our_changes.iter().zip(their_changes) {
        assert_eq!(ours, theirs);
    }
    for field in [
        "format_version",
        "terraform_version",
        "resource_changes",
        "resource_drift",
        "output_changes",
        "planned_values",
        "prior_state",
        "errored",
    ] {
        assert_eq!(ours[field], theirs[field], "{field}");
    }
}

#[test]
fn rules_for_terraform_judge_it() {
    let (opa, shop) = (need!(tool("opa")), need!(changed_shop()));
    shop.0.write("tfplan.json", shop.resmon("preview --format plan-json").succeeded().stdout);
    let policy = repository().join("integration-tests/tests/cli/fixtures/policy.rego");
    // Of opa's commands, only `run` and `version --check` report to its makers.
    let mut command = shop.0.command_for(opa);
    command.args(["eval", "--format=raw", "--input=tfplan.json", "data.main.deny", "--data"]);
    let expected = json!([
        format!("{IN_MODULE} has no owner"),
        "null_resource.dropped would be deleted",
        "null_resource.n[1] would be deleted",
        "random_password.p is too short",
    ]);
    assert_eq!(run(command.arg(policy)).succeeded().json(), expected);
}

#[test]
fn secrets_show_only_if_asked_for_and_objects_stay_out_of_the_history() {
    need!(provider("random"));
    let shop = Shop::new();
    let options = json!({"random_password.p": {"export": "result"}});
    declare(&shop, json!({"random_password.p": {"length": 20, "special": false}}), options.clone());
    shop.resmon("up -y").succeeded();
    let password = shop.resmon("stack output result --show-secrets").stdout.trim().to_owned();
    assert_eq!(plan(&shop, "")["output_changes"]["result"]["actions"], json!(["no-op"]));
    declare(&shop, json!({"random_password.p": {"length": 21}}), options);

    let masked = plan(&shop, "");
    assert!(!masked.to_string().contains(&password));
    assert_eq!(masked["output_changes"]["result"]["after_unknown"], true);
    let shown = shop.resmon("preview --format plan-json --show-secrets").succeeded();
    assert!(!shown.stderr.contains(&password));
    for (plan, result) in [(masked, "[secret]"), (shown.json(), &password)] {
        let change = change(&plan, "random_password.p");
        assert_eq!(change["before"]["result"], result);
        assert_eq!(change["before_sensitive"]["result"], true);
        assert_eq!(plan["prior_state"]["values"]["outputs"]["result"]["value"], result);
    }
    exits_with(2, shop.resmon("preview --show-secrets"));

    let runs = shop.resmon("stack history --json").json();
    let replay = shop.resmon(&format!("watch --json {}", runs[0]["id"].as_str().unwrap()));
    assert!(!replay.succeeded().printed("random_password.p").stdout.contains(&password));
}

#[test]
fn only_a_whole_plan_reaches_standard_output() {
    let shop = Shop::running(json!(format!("echo chatter; [ ! -e broken ] && {}", crate::PROGRAM)));
    shop.up(json!({"a": 1, "b": 1}));
    shop.configure(json!({"values": {"a": 2, "b": 1}}));
    let exit = shop.resmon("preview --format plan-json").succeeded();
    assert!(exit.stderr.contains("chatter"));
    let whole = exit.json();
    assert_eq!(change(&whole, "resmon:local:Value.a")["after"]["value"], 2);
    assert_eq!(change(&whole, "resmon:local:Value.b")["actions"], json!(["no-op"]));
    assert_eq!([&whole["complete"], &plan(&shop, "--target b")["complete"]], [true, false]);
    shop.0.write("broken", "");
    assert_eq!(exits_with(1, shop.resmon("preview --format plan-json")).stdout, "");
}

#[test]
fn a_resource_in_a_cycle_has_one_change_with_its_final_values() {
    let quickstart: PathBuf = resmon_bin().with_file_name("quickstart");
    let plan = plan(&Shop::running(json!([quickstart])), "");
    assert_eq!(plan["resource_changes"].as_array().unwrap().len(), 4);
    let web = change(&plan, "resmon:local:File.web");
    assert_eq!(web["actions"], json!(["create"]));
    assert!(web["after"]["content"].as_str().unwrap().contains("/api-"), "{web}");
}
