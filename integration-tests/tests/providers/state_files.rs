//! Terraform state files, in and out, with the real OpenTofu as the judge.

use std::fs;

use resmon_integration_tests::{
    Daemon, Exit, Home, Missing, need, plugin_path, provider, run, tool,
};
use resmon_sdk::{Options, Output, Stack, inputs};
use serde_json::{Value, json};

/// A daemon, and a folder in which both tools work.
struct Estate(Daemon);

impl Estate {
    fn new() -> Self {
        let home = Home::new();
        home.write("resmon.yaml", "name: shop\ncommand: [\"false\"]\n");
        Self(Daemon::start_in(&home, |_| {}))
    }

    /// With OpenTofu made ready for this configuration.
    fn with(main: &str) -> Result<Self, Missing> {
        tool("tofu").and(provider("random")).and(provider("tls"))?;
        let estate = Self::new();
        let home = &estate.0.home;
        home.write("main.tf", main);
        home.write("mirror/settings", "");
        // OpenTofu follows no link to a folder.
        let mut link = home.command_for("cp");
        link.arg("-Rs").arg(plugin_path().join("registry.terraform.io"));
        run(link.arg("mirror/registry.opentofu.org")).succeeded();
        Ok(estate)
    }

    fn tofu(&self, line: &str) -> Exit {
        let run = |line: &str| {
            let mut command = self.0.home.command_for(tool("tofu").unwrap());
            run(command.env("TF_CLI_CONFIG_FILE", "mirror/settings").args(line.split(' ')))
        };
        if !self.0.home.work().join(".terraform").exists() {
            run("init -no-color -plugin-dir=mirror").succeeded();
        }
        run(line)
    }

    fn resmon(&self, line: &str) -> Exit {
        self.0.home.resmon(&Vec::from_iter(line.split(' ')))
    }

    fn import(&self, file: impl AsRef<[u8]>) -> Exit {
        self.0.home.write("given.json", file);
        self.resmon("stack import --file given.json")
    }

    fn export(&self) -> Value {
        self.resmon("stack export --format tfstate --show-secrets --file back.json").succeeded();
        self.read("back.json")
    }

    fn read(&self, name: &str) -> Value {
        serde_json::from_slice(&fs::read(self.0.home.work().join(name)).unwrap()).unwrap()
    }

    /// Gives the stack's state to OpenTofu, which must then have nothing to do.
    fn hand_back(&self) -> Value {
        let exported = self.export();
        self.tofu("state push back.json").succeeded();
        self.tofu("plan -no-color -detailed-exitcode").succeeded();
        self.tofu("plan -no-color -detailed-exitcode -refresh=false").succeeded();
        exported
    }
}

fn state_file(resources: Value) -> Value {
    json!({"version": 4, "serial": 7, "lineage": "old", "outputs": {}, "resources": resources})
}

fn block(type_name: &str, name: &str, instances: Value) -> Value {
    let provider = match type_name.split('_').next().unwrap() {
        "terraform" => "terraform.io/builtin/terraform".into(),
        other => format!("registry.terraform.io/hashicorp/{other}"),
    };
    let provider = format!("provider[\"{provider}\"]");
    json!({"mode": "managed", "type": type_name, "name": name, "provider": provider, "instances": instances})
}

fn held(id: &str, more: Value) -> Value {
    let attributes = json!({"id": id, "input": null, "output": null, "triggers_replace": null});
    let mut instance =
        json!({"schema_version": 0, "attributes": attributes, "sensitive_attributes": []});
    instance.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    instance
}

const WIDE: &str = r#"
provider "random" {
  alias    = "zone"
  for_each = toset(["a"])
}
resource "random_password" "key" {
  provider = random.zone["a"]
  length   = 12
  keepers  = { plain = "x", hidden = sensitive("a long secret") }
}
resource "terraform_data" "typed" {
  input = { set = toset(["b", "a"]), big = 9223372036854775807 * 4, none = tostring(null),
            map = tomap({ k = random_password.key.result }), type = "string" }
  triggers_replace = sensitive({ inner = sensitive("also secret") })
  lifecycle { create_before_destroy = true }
}
resource "terraform_data" "lookalike" { input = { type = "string", value = "x" } }
resource "terraform_data" "many" {
  count = 20
  input = terraform_data.lookalike.id
}
module "part" {
  source   = "./part"
  for_each = toset(["a.\"b\"", "$${c}"])
  ids      = terraform_data.many[*].id
}
output "set" { value = toset([1, 2]) }
output "key" {
  value     = random_password.key.result
  sensitive = true
}
"#;

const PART: &str = r#"
variable "ids" {}
resource "terraform_data" "first" { input = var.ids }
resource "terraform_data" "second" { input = terraform_data.first.id }
"#;

#[tokio::test]
async fn a_state_that_comes_in_goes_back_as_it_was() {
    let estate = need!(Estate::with(WIDE));
    estate.0.home.write("part/main.tf", PART);
    estate.tofu("apply -no-color -auto-approve").succeeded();
    let original = estate.read("terraform.tfstate");
    estate.resmon("stack import --file terraform.tfstate").succeeded().printed("27 resources");
    estate.resmon("stack check").succeeded();
    let refused = estate.resmon("stack export --format tfstate");
    assert!(!refused.status.success() && refused.stdout.is_empty());
    refused.printed("--show-secrets");

    // A backup in the other format loses nothing either.
    estate.resmon("stack export --show-secrets --file backup.json").succeeded();
    estate.resmon("stack import --file backup.json").succeeded();
    let exported = estate.hand_back();
    for part in ["lineage", "outputs", "resources"] {
        assert_eq!(exported[part], original[part], "{part}");
    }
    assert!(exported["serial"].as_u64() > original["serial"].as_u64());
    let text = fs::read_to_string(estate.0.home.work().join("back.json")).unwrap();
    assert!(text.contains("36893488147419103228"));

    let only_providers = |stack: &Stack| {
        stack.provider("tf-random", r#"provider["hashicorp/random"].zone["a"]"#, inputs! {});
        stack.provider("tf-terraform", r#"provider["terraform.io/builtin/terraform"]"#, inputs! {});
        Ok(())
    };
    let destroyed = estate.0.stack("shop").up(only_providers).await;
    let part = |name| format!(r#"delete module.part["$${{c}}"].terraform_data.{name}"#);
    destroyed.succeeded().ordered(&part("second"), &part("first"));
    destroyed.ordered(&part("first"), "delete terraform_data.many[19]");
}

const SMALL: &str = r#"
resource "random_password" "key" {
  length  = 12
  keepers = { hidden = sensitive("a long secret") }
}
resource "tls_private_key" "key" { algorithm = "ED25519" }
resource "tls_cert_request" "request" {
  private_key_pem = tls_private_key.key.private_key_pem
  subject { common_name = sensitive("shop.test") }
}
resource "terraform_data" "held" { input = toset([random_password.key.result]) }
"#;

/// The same in an SDK. `name` makes a resource's name of its type and its name in HCL.
fn small(stack: &Stack, name: fn(&str, &str) -> String) -> resmon_sdk::Result {
    let declare = |kind: &str, own: &str, inputs| stack.resource(kind, &name(kind, own), inputs);
    let hidden = Output::from("a long secret").secret();
    let password =
        declare("random_password", "key", inputs! { length: 12, keepers: { hidden: hidden } });
    let key = declare("tls_private_key", "key", inputs! { algorithm: "ED25519" });
    let common_name = Output::from("shop.test").secret();
    let inputs = inputs! { private_key_pem: key.get("private_key_pem"), subject: { common_name: common_name } };
    declare("tls_cert_request", "request", inputs);
    let inputs = inputs! { input: [password.get("result")], __types: { input: ["set", "string"] } };
    declare("terraform_data", "held", inputs);
    Ok(())
}

#[tokio::test]
async fn a_program_finds_nothing_to_change_in_what_was_imported() {
    let estate = need!(Estate::with(SMALL));
    estate.tofu("apply -no-color -auto-approve").succeeded();
    let original = estate.read("terraform.tfstate");
    estate.resmon("stack import --file terraform.tfstate").succeeded();
    let program = |stack: &Stack| small(stack, |kind, name| format!("{kind}.{name}"));
    let stack = estate.0.stack("shop");
    stack.with_options(|options| options.skip_refresh = true).preview(program).await.unchanged();
    stack.assert_settled(program).await;
    assert_eq!(estate.hand_back()["resources"], original["resources"]);
}

#[tokio::test]
async fn what_an_sdk_made_is_given_addresses_and_the_rest_is_named() {
    let estate = need!(Estate::with(&format!(
        r#"{SMALL}
        resource "terraform_data" "_1_a" {{}}
        resource "terraform_data" "_1_a_2" {{}}
        output "ids" {{ value = {{ first = "x" }} }}"#
    )));
    let stack = estate.0.stack("shop");
    let other = |stack: &Stack| {
        stack.resource("resmon:local:Value", "other", inputs! { value: 1 });
        Ok(())
    };
    stack.up(other).await.succeeded();
    let refused = estate.resmon("stack export --format tfstate");
    assert!(!refused.status.success());
    refused.printed("resmon:local:Value::other");

    let program = move |stack: &Stack| {
        for name in ["1 a", "1/a"] {
            stack.with(Options::new().protect(true)).resource("terraform_data", name, inputs! {});
        }
        stack.export("ids", inputs! { first: "x" });
        other(stack).and(small(stack, |_, name| name.into()))
    };
    stack.up(program).await.succeeded();
    let exit = estate.resmon("stack export --format tfstate --show-secrets");
    exit.succeeded().printed("resmon:local:Value::other").printed("1/a as terraform_data._1_a_2");
    estate.hand_back();
}

#[tokio::test]
async fn tainted_deposed_and_kept_objects_keep_their_meaning() {
    let estate = Estate::new();
    let identity =
        json!({"identity": {"name": "a", "n": 1}, "identity_schema_version": 2, "private": "AAE="});
    let file = state_file(json!([
        block("terraform_data", "a", json!([
            held("new", json!({"dependencies": ["terraform_data.b"]})),
            held("old", json!({"deposed": "00c0ffee"})),
        ])),
        // What two past configurations have left may form a cycle.
        block("terraform_data", "b", json!([held("b", json!({"status": "tainted", "dependencies": ["terraform_data.a"]}))])),
        block("terraform_data", "c", json!([held("c", json!({"skip_destroy": true}))])),
        block("absent_thing", "d", json!([held("d", identity.clone())])),
        {"mode": "data", "type": "absent_thing", "name": "e", "instances": []},
    ]));
    estate.import(file.to_string()).succeeded().printed("5 resources");
    estate.resmon("stack check").succeeded();
    let exported = estate.export();
    assert_eq!(exported["resources"][0], file["resources"][3]);
    assert_eq!(exported["resources"][1]["instances"][1]["deposed"].as_str().unwrap().len(), 8);
    assert_eq!(exported["resources"][2]["instances"][0]["status"], "tainted");
    assert_eq!(exported["resources"][3], file["resources"][2]);

    estate.resmon("state delete absent_thing.d --yes").succeeded();
    let program = |stack: &Stack| {
        stack.resource("terraform_data", "terraform_data.a", inputs! {});
        stack.resource("terraform_data", "terraform_data.b", inputs! {});
        Ok(())
    };
    estate.0.stack("shop").up(program).await.changed([
        "delete terraform_data.a",
        "delete_replaced terraform_data.b",
        "replace terraform_data.b",
        "forget terraform_data.c",
    ]);
}

#[tokio::test]
async fn an_old_record_is_upgraded_before_a_program_reads_it() {
    need!(provider("random"));
    let estate = Estate::new();
    // Version 1 had no `numeric`.
    let attributes = json!({
        "id": "abcd", "result": "abcd", "length": 4, "keepers": null, "lower": true, "upper": true,
        "number": true, "special": true, "override_special": null, "min_lower": 0, "min_upper": 0,
        "min_numeric": 0, "min_special": 0,
    });
    let file = state_file(json!([block(
        "random_string",
        "a",
        json!([{"schema_version": 1, "attributes": attributes}])
    )]));
    estate.import(file.to_string()).succeeded();
    let program = |stack: &Stack| {
        let text = stack.resource("random_string", "random_string.a", inputs! { length: 4 });
        stack.export("numeric", text.get("numeric"));
        Ok(())
    };
    let stack = estate.0.stack("shop").with_options(|options| options.skip_refresh = true);
    assert!(stack.up(program).await.unchanged().output::<bool>("numeric"));
    assert_eq!(estate.export()["resources"][0]["instances"][0]["schema_version"], 2);
}

#[test]
fn a_file_is_read_however_it_was_saved_or_else_changes_nothing() {
    let estate = Estate::new();
    let with =
        |more: Value| state_file(json!([block("terraform_data", "a", json!([held("é", more)]))]));
    let text = serde_json::to_string_pretty(&with(json!({}))).unwrap().replace('\n', "\r\n");
    let marked = format!("\u{feff}{text}");
    let wide: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    estate.import(&marked).succeeded();
    estate.import(&wide).succeeded();
    let before = estate.export();
    assert_eq!(before["resources"], with(json!({}))["resources"]);

    let bytes = |json: Value| json.to_string().into_bytes();
    let twice = state_file(json!([block(
        "terraform_data",
        "a",
        json!([held("1", json!({})), held("2", json!({}))])
    )]));
    let deep = format!("{}1{}", "[".repeat(100_000), "]".repeat(100_000));
    let mut nested = with(json!({}));
    nested["resources"][0]["module"] = ["module.a"; 101].join(".").into();
    for (file, cause) in [
        (bytes(nested), "more than 100 modules"),
        (text.as_bytes()[..text.len() / 2].to_vec(), "cut short"),
        (wide[2..].to_vec(), "save it as UTF-8"),
        (
            bytes(json!({"serial": 1, "encrypted_data": "", "encryption_version": "v0"})),
            "is encrypted",
        ),
        (bytes(json!({"version": 3, "serial": 1, "modules": []})), "has version 3"),
        (bytes(json!({"version": 5, "serial": 1})), "upgrade resmon"),
        (bytes(json!({"version": 3, "backend": {}})), "note of its backend"),
        (bytes(json!({"format_version": "1.0", "values": {}})), "show -json"),
        (bytes(json!({"version": 4, "serial": 1})), "missing field `resources`"),
        (bytes(twice), "listed twice"),
        (bytes(with(json!({"status": "odd"}))), "`status`"),
        (bytes(with(json!({"private": "!"}))), "not base64"),
        (bytes(with(json!({"attributes": null}))), "no `attributes`"),
        (bytes(with(json!({"index_key": -1}))), "`index_key`"),
        (bytes(with(json!({"schema_version": "swordfish"}))), "not of the kind"),
        (text.replacen("null", &deep, 1).into_bytes(), "nested deeper"),
        (bytes(state_file(json!([]))), "lacks"),
    ] {
        let exit = estate.import(file);
        assert!(!exit.status.success() && !exit.stderr.contains("swordfish"), "{cause}");
        exit.printed(cause);
    }
    assert_eq!(estate.export(), before);
}

#[tokio::test]
async fn many_objects_that_need_many_others_share_one_edge_each() {
    let estate = Estate::new();
    let many = |needs: Value| -> Value {
        let instance = |index| {
            held(&format!("{needs}{index}"), json!({"index_key": index, "dependencies": needs}))
        };
        (0..300).map(instance).collect()
    };
    let (first, second) = (many(json!([])), many(json!(["terraform_data.a"])));
    let file = state_file(json!([
        block("terraform_data", "a", first),
        block("terraform_data", "b", second)
    ]));
    estate.import(file.to_string()).succeeded();
    let backup = estate.resmon("stack export --show-secrets").succeeded().stdout.clone();
    assert!(backup.matches("terraform_data.a[299]").count() < 5);
    assert_eq!(estate.export()["resources"][1], file["resources"][1]);
}
