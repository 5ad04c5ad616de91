use std::fs;

use tempfile::TempDir;

use super::{Assignment, Key, Node, Secrecy, Secrets, StackConfig};
use crate::failure::Result;
use crate::project::Project;

struct Files {
    folder: TempDir,
    project: Project,
}

impl Files {
    fn new(declared: &str, stack: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let project = format!("name: shop\nruntime: go\nconfig: {{{declared}}}\n");
        fs::write(folder.path().join("Pulumi.yaml"), project).unwrap();
        fs::write(folder.path().join("stack.yaml"), stack).unwrap();
        Self { project: Project::find(folder.path()).unwrap(), folder }
    }

    fn config(&self) -> Result<StackConfig<'_>> {
        StackConfig::open(&self.project, &self.folder.path().join("stack.yaml"), false)
    }

    /// What a run would be given, as `key=text`.
    fn values(&self) -> Result<Vec<String>> {
        let mut config = self.config()?;
        let settings = config.settings(Secrets::Decrypted)?;
        config.validate(&settings)?;
        Ok(settings.to_wire().iter().map(|(key, value)| format!("{key}={}", value.text)).collect())
    }

    fn set(&self, path: &str, value: &str) -> Result<()> {
        let (key, value) = (Key::path(path, "shop")?, Node::string(value));
        self.config()?.set(&[Assignment { key, value, secrecy: Secrecy::AsBefore }])
    }

    fn text(&self) -> String {
        fs::read_to_string(self.folder.path().join("stack.yaml")).unwrap()
    }
}

fn refusal(declared: &str, stack: &str) -> String {
    Files::new(declared, stack).values().unwrap_err().message
}

#[test]
fn quoted_and_bare_values_read_the_same() {
    let bare = Files::new("", "config: {a: 1.10, b: 007, c: no, d: True}").values().unwrap();
    assert_eq!(bare, ["shop:a=1.10", "shop:b=007", "shop:c=no", "shop:d=True"]);
    let quoted = Files::new("", r#"config: {a: "1.10", 'b': '007', c: "no", d: 'True'}"#);
    assert_eq!(quoted.values().unwrap(), bare);
}

#[test]
fn a_stack_overrides_its_projects_defaults() {
    let declared = "a: 1, b: {type: integer, default: 2}, 'aws:tags': {value: {z: 1, k: v}}";
    let files = Files::new(declared, "config: {'shop:b': '3', 'aws:config:region': eu}");
    let expected = ["aws:region=eu", r#"aws:tags={"k":"v","z":1}"#, "shop:a=1", "shop:b=3"];
    assert_eq!(files.values().unwrap(), expected);
}

#[test]
fn declarations_are_enforced() {
    assert!(refusal("a: {type: string}", "").contains("`shop:a` is required"));
    assert!(refusal("a: {type: integer}", "config: {a: 1.5}").ends_with("must be an integer"));
    assert!(refusal("a: {secret: true}", "config: {a: x}").ends_with("must be encrypted"));
    let ports = "a: {type: array, items: {type: integer}}";
    assert!(refusal(ports, "config: {a: [1, x]}").contains("must be a list"));
    assert!(Files::new(ports, "config: {a: [1, 2]}").values().is_ok());
}

#[test]
fn a_dotted_declaration_is_met_by_a_path_or_by_a_key_with_dots() {
    let name = "app.name: {type: string}";
    assert!(refusal(name, "").contains("`shop:app.name` is required"));
    for stack in ["config: {app: {name: x}}", "config: {app.name: x}"] {
        assert!(Files::new(name, stack).values().is_ok(), "{stack}");
    }
    let secret = "db.key: {type: string, secret: true}, db.other: {default: abcd, secret: true}";
    assert!(refusal(secret, "config: {db: {key: x}}").ends_with("must be encrypted"));
    let files = Files::new(secret, "");
    for key in [Key::whole("db.key", "shop"), Key::path("db.key", "shop")] {
        assert!(files.config().unwrap().encrypts(&key.unwrap(), Secrecy::AsBefore).unwrap());
    }
}

#[test]
fn what_resmon_lacks_is_an_error_and_not_passed_over() {
    assert!(refusal("", "secretsprovider: gcpkms://key").contains("secrets provider `gcpkms`"));
    assert!(refusal("", "environment: [aws/dev]").contains("ESC"));
    assert!(refusal("", "config: {a: {secure: AAAB}}").contains("no `encryptionsalt`"));
    assert!(refusal("", "confg: {a: 1}").contains("stack.yaml:1: unknown key `confg`"));
    assert!(refusal("", "config: {a: 1, 'shop:a': 2}").contains("are one key"));
    assert!(
        Files::new("", "secretsprovider: passphrase\nenvironment: []\nnotes: x").values().is_ok()
    );
}

#[test]
fn no_key_is_derived_unless_a_secure_value_is_read() {
    let files = Files::new("", "encryptionsalt: junk\nconfig: {a: 1, b: {in: [{secure: junk}]}}");
    let mut config = files.config().unwrap();
    assert_eq!(config.get(&Key::whole("a", "shop").unwrap()).unwrap().text(), "1");
    let listed = config.settings(Secrets::Masked).unwrap();
    assert!(listed.0["shop:b"].is_secret());
    assert!(Files::new("", "encryptionsalt: junk\nconfig: {a: 1}").values().is_ok());
}

#[test]
fn a_path_builds_maps_and_lists_with_typed_members() {
    let files = Files::new("", "config:\n  a: 1 # stays\n");
    for (path, value) in
        [("db.ports[0]", "5432"), ("db.ports[1]", "007"), ("db[\"a:b\"]", "true"), ("a", "2")]
    {
        files.set(path, value).unwrap();
    }
    let expected = "config:\n  a: \"2\" # stays\n  shop:db:\n    ports:\n      - 5432\n      - \"007\"\n    a:b: true\n";
    assert_eq!(files.text(), expected);
    files.config().unwrap().remove(&Key::path("db.ports[0]", "shop").unwrap()).unwrap();
    assert_eq!(files.text(), expected.replace("      - 5432\n", ""));
}

#[test]
fn a_path_that_does_not_fit_changes_nothing() {
    let text = "config: {a: 1, list: [x], key: {secure: x}}";
    let files = Files::new("", text);
    for path in ["a.b", "list[5]", "list.b", "key.b", "list[*]", "[0]"] {
        assert!(files.set(path, "v").is_err(), "{path}");
    }
    assert!(files.config().unwrap().remove(&Key::path("list[1]", "shop").unwrap()).is_err());
    assert_eq!(files.text(), text);
}

#[test]
fn a_flag_or_number_named_secure_is_no_ciphertext() {
    let files = Files::new("", "config: {a: {secure: true}, b: [{secure: 1}], c: {secure: 'no'}}");
    let expected = [r#"a={"secure":true}"#, r#"b=[{"secure":1}]"#, r#"c={"secure":"no"}"#];
    assert_eq!(files.values().unwrap(), expected.map(|value| format!("shop:{value}")));
    files.set("a.path", "/").unwrap();
    Files::new("", "config: {secure: always}").set("other", "x").unwrap();
}

#[test]
fn no_change_leaves_plain_text_that_reads_as_a_ciphertext() {
    let text = "config: {a: {secure: auto, path: /}}";
    let files = Files::new("", text);
    assert!(files.set("b.secure", "auto").is_err());
    assert!(files.config().unwrap().remove(&Key::path("a.path", "shop").unwrap()).is_err());
    assert_eq!(files.text(), text);
}
