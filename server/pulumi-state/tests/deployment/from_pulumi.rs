use std::io::Write;

use resmon_model::{Entry, EntryId, Number, Operation, State, Status, Value};
use resmon_pulumi_state::count_resources;
use serde_json::{Value as Json, json};

use crate::{SALT, cipher, import, import_with};

const SIGNATURE: &str = "4dabf18193072939515e22adb298388d";
const SECRET: &str = "1b47061264138c4ac30d75fd1eb44270";
const PROVIDER: &str = "urn:pulumi:dev::shop::pulumi:providers:a::default";

fn urn(name: &str) -> String {
    format!("urn:pulumi:dev::shop::a:index:T::{name}")
}

fn merged(mut base: Json, more: Json) -> Json {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn group(name: &str, more: Json) -> Json {
    merged(json!({"urn": urn(name), "type": "a:index:T"}), more)
}

fn thing(name: &str, more: Json) -> Json {
    let custom = json!({"custom": true, "id": name, "provider": format!("{PROVIDER}::p")});
    merged(group(name, custom), more)
}

/// The provider is entry 0, and these follow it.
fn file(resources: &[Json]) -> Json {
    let provider =
        json!({"urn": PROVIDER, "type": "pulumi:providers:a", "custom": true, "id": "p"});
    let resources = [&[provider], resources].concat();
    let secrets = json!({"type": "passphrase", "state": {"salt": SALT}});
    json!({"version": 3, "deployment": {"secrets_providers": secrets, "resources": resources}})
}

fn read(file: &Json) -> State {
    import(file.to_string().as_bytes()).unwrap()
}

fn entry(state: &State, id: u64) -> &Entry {
    state.entry(EntryId(id)).unwrap()
}

fn needs(state: &State, id: u64) -> Vec<u64> {
    entry(state, id).edges.dependencies.iter().map(|id| id.0).collect()
}

fn with_secret(plaintext: &str) -> Json {
    let secret = json!({SIGNATURE: SECRET, "ciphertext": cipher().encrypt(plaintext).unwrap()});
    file(&[thing("a", json!({"inputs": {"key": secret}}))])
}

#[test]
fn an_old_half_needs_the_old_half_and_a_live_entry_the_live_one() {
    let state = read(&file(&[
        thing("db", json!({})),
        thing("db", json!({"id": "old", "delete": true})),
        thing("app", json!({"dependencies": [urn("db")]})),
        thing(
            "app",
            json!({"delete": true, "propertyDependencies": {"x": [urn("db")], "y": null}}),
        ),
    ]));
    assert_eq!((needs(&state, 3), needs(&state, 4)), (vec![1], vec![2]));
    assert_eq!(entry(&state, 2).status, Status::Replaced);
}

#[test]
fn needing_a_component_is_needing_its_earlier_descendants() {
    let state = read(&file(&[
        group("outer", json!({})),
        group("inner", json!({"parent": urn("outer")})),
        thing("early", json!({"parent": urn("inner")})),
        thing("user", json!({"dependencies": [urn("outer")]})),
        thing("late", json!({"parent": urn("outer"), "dependencies": [urn("user")]})),
    ]));
    assert_eq!((needs(&state, 4), needs(&state, 5)), (vec![1, 2, 3], vec![4]));
}

#[test]
fn what_pulumi_has_deleted_is_not_deleted_again() {
    let gone = json!({"pendingReplacement": true, "provider": format!("{PROVIDER}::dropped")});
    let both = json!({"pendingReplacement": true, "delete": true});
    let state = read(&file(&[thing("a", gone), thing("b", both)]));
    assert!(!entry(&state, 1).owns_object() && entry(&state, 2).options.retain_on_delete);
}

#[test]
fn interrupted_operations_are_in_doubt() {
    let old = thing("a", json!({"id": "old", "delete": true}));
    let mut file = file(&[thing("a", json!({})), old.clone()]);
    file["deployment"]["pending_operations"] = json!([
        {"type": "updating", "resource": thing("a", json!({"id": ""}))},
        {"type": "deleting", "resource": old},
        {"type": "reading", "resource": thing("b", json!({}))},
        {"type": "creating", "resource": thing("c", json!({"id": "", "dependencies": [urn("d")]}))},
    ]);
    let state = read(&file);
    let intents = state.intents().iter().map(|(id, it)| (id.0, it.operation, it.draft.is_some()));
    let expected = [
        (1, Operation::Update, false),
        (2, Operation::Delete, false),
        (3, Operation::Create, true),
    ];
    assert_eq!(intents.collect::<Vec<_>>(), expected);
}

#[test]
fn values_are_what_the_program_would_send_again() {
    let inner = json!({SIGNATURE: SECRET, "ciphertext": "\"b\""});
    let state = read(&with_secret(&format!("[{inner}, 1234567890123456800]")));
    let double = Value::Number(Number::from_f64(1.2345678901234568e18).unwrap());
    let expected = Value::List(vec![Value::from("b").secret(), double]).secret();
    assert_eq!(entry(&state, 1).object.inputs["key"], expected);
}

#[test]
fn a_passphrase_and_a_secrets_provider_matter_only_once_a_secret_is_met() {
    let refusal =
        |file: &Json, passphrase| import_with(file.to_string().as_bytes(), passphrase).err();
    assert!(refusal(&file(&[]), "wrong").is_none());
    let mut file = with_secret("1");
    assert!(refusal(&file, "wrong").unwrap().to_string().contains("wrong passphrase"));

    file["deployment"]["secrets_providers"] =
        json!({"type": "cloud", "state": {"url": "awskms://k"}});
    assert!(refusal(&file, "x").unwrap().to_string().contains("--show-secrets"));
    file["deployment"]["resources"][1]["inputs"]["key"] =
        json!({SIGNATURE: SECRET, "plaintext": "1"});
    assert!(refusal(&file, "").is_none());
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let file = file(&[thing("é", json!({}))]);
    let text = format!("\u{feff}{file:#}").replace('\n', "\r\n");
    let checkpoint =
        json!({"version": 3, "checkpoint": {"latest": file["deployment"]}}).to_string();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(checkpoint.as_bytes()).unwrap();
    let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big_endian = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in
        [text.into_bytes(), utf16, big_endian, checkpoint.into_bytes(), gzip.finish().unwrap()]
    {
        assert!(import(&bytes).unwrap() == read(&file));
        assert_eq!(count_resources(&bytes).unwrap(), 2);
    }
}

#[test]
fn a_file_that_cannot_be_trusted_is_refused_with_the_reason() {
    let one = |more| file(&[thing("a", more)]).to_string();
    let deep = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
    let ring = [("a", "b"), ("b", "a")].map(|(it, other)| thing(it, json!({"parent": urn(other)})));
    for (text, reason) in [
        (String::new(), "EOF"),
        ("{\0}\0".into(), "UTF-16 with no byte-order mark"),
        ("{}".into(), "no `deployment`"),
        (json!({"version": 5, "deployment": {"resources": [1]}}).to_string(), "version 5"),
        (
            merged(file(&[]), json!({"version": 4, "features": ["snippets"]})).to_string(),
            "\"snippets\"",
        ),
        (
            json!({"version": 3, "deployment": {"resmon": {"format": 2}}}).to_string(),
            "newer resmon",
        ),
        (one(json!({})).replace(":dev::", ":prod::"), "of stack shop/prod, not shop/dev"),
        (one(json!({"urn": "a"})), "is not a URN"),
        (one(json!({"id": ""})), "has no id"),
        (one(json!({"type": "b:index:T"})), "`type`"),
        (one(json!({"provider": ""})), "has no provider"),
        (one(json!({"dependencies": [urn("b")]})), "which is not in the deployment"),
        (one(json!({"inputs": {"x": "DEEP"}})).replace("\"DEEP\"", &deep), "nested too deep"),
        (file(&[thing("a", json!({})), thing("a", json!({}))]).to_string(), "two live entries"),
        (file(&ring).to_string(), "cycle"),
    ] {
        let message = import(text.as_bytes()).unwrap_err().to_string();
        assert!(message.contains(reason), "{message}");
    }
}
