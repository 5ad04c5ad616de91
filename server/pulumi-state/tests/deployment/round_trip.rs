use std::collections::HashSet;

use resmon_model::{Change, State, Value};
use resmon_pulumi_state::{Passphrase, Secrets, export};
use serde_json::{Value as Json, json};

use crate::generate::{self, HUSH};
use crate::{SALT, import, stack};

fn encrypted(state: &State) -> String {
    let secrets = Secrets::Encrypted { passphrase: &Passphrase::new("x"), salt: Some(SALT) };
    String::from_utf8(export(state, &stack(), secrets).unwrap()).unwrap()
}

fn plain(state: &State) -> String {
    String::from_utf8(export(state, &stack(), Secrets::Plain { salt: None }).unwrap()).unwrap()
}

/// The export as a tree that a test can edit.
fn editable(state: &State) -> Json {
    serde_json::from_str(&encrypted(state).replace("1e999", "1")).unwrap()
}

fn with_output(value: Value) -> State {
    let mut state = State::default();
    state.apply(Change::Outputs([("it".into(), value)].into()));
    state
}

#[test]
fn a_state_comes_back_the_same() {
    for seed in 0..300 {
        let state = generate::state(seed);
        assert_eq!(state.violations(), [], "seed {seed}");
        for text in [encrypted(&state), plain(&state)] {
            let back =
                import(text.as_bytes()).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            for (ours, theirs) in state.records().zip(back.records()) {
                assert!(
                    matches!(ours, Change::Generation(..)) || ours == theirs,
                    "seed {seed}\n{ours:?}\n{theirs:?}"
                );
            }
            assert!(back == state, "seed {seed}");
        }
        assert!(!encrypted(&state).contains(HUSH), "seed {seed}");
    }
}

#[test]
fn every_edge_of_an_export_points_to_something_earlier() {
    for seed in 0..100 {
        let file = editable(&generate::state(seed));
        let mut earlier = HashSet::new();
        for resource in file["deployment"]["resources"].as_array().unwrap() {
            let lists = ["dependencies", "replaceWith"].map(|key| resource[key].as_array());
            let singles = ["parent", "provider", "deletedWith"].map(|key| &resource[key]);
            for name in
                lists.into_iter().flatten().flatten().chain(singles).filter_map(Json::as_str)
            {
                assert!(earlier.contains(name), "seed {seed}: {name}");
            }
            let urn = resource["urn"].as_str().unwrap();
            earlier.extend([
                urn.to_owned(),
                format!("{urn}::{}", resource["id"].as_str().unwrap_or("")),
            ]);
        }
    }
}

#[test]
fn secrets_are_never_written_under_no_passphrase() {
    let secrets = Secrets::Encrypted { passphrase: &Passphrase::default(), salt: None };
    assert!(export(&with_output("open".into()), &stack(), secrets).is_ok());
    let error = export(&with_output(Value::from(HUSH).secret()), &stack(), secrets).unwrap_err();
    assert!(error.to_string().contains("PULUMI_CONFIG_PASSPHRASE"));
}

#[test]
fn deep_values_and_secrets_within_secrets_stay_small() {
    let nest = |inner: Value, _| Value::List(vec![inner]).secret();
    let value = (0..128).fold(Value::from(HUSH), nest);
    let text = encrypted(&with_output(value.clone()));
    assert!(text.len() < 10_000);
    assert!(import(text.as_bytes()).unwrap().outputs()["it"].same_as(&value));
}

#[test]
fn the_deepest_value_is_read_back_with_a_secret_mark_at_any_level() {
    let nest = |inner: Value, _| Value::Map([("k".into(), inner)].into());
    let secret = (0..200).fold(Value::from(HUSH).secret(), nest).secret();
    let value = (0..56).fold(secret, nest).secret();
    let text = encrypted(&with_output(value.clone()));
    assert_eq!(import(text.as_bytes()).unwrap().outputs()["it"], value);
}

#[test]
fn what_unpacks_or_decrypts_to_too_much_is_refused() {
    use std::io::Write;

    use resmon_model::Limits;
    use resmon_pulumi_state::{Import, ImportError};

    let attempt = |bytes: &[u8], max_resource_bytes, memory| {
        let (stack, passphrase) = (&stack(), &Passphrase::new("x"));
        let limits = Limits { max_resource_bytes, ..Limits::DEFAULT };
        let target =
            Import { stack, passphrase, data_key: None, salt: [0; 32], version: 1, limits, memory };
        resmon_pulumi_state::import(bytes, &target).map(drop)
    };
    let text = encrypted(&with_output(Value::List(vec![1.into(); 10_000]).secret()));
    attempt(text.as_bytes(), 400_000, 2 << 20).unwrap();
    assert!(matches!(attempt(text.as_bytes(), 400_000, 500_000), Err(ImportError::TooLarge)));
    let result = attempt(text.as_bytes(), 1000, 2 << 20);
    assert!(matches!(result, Err(ImportError::TooManyItems { .. })));

    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all((text + &" ".repeat(1 << 20)).as_bytes()).unwrap();
    let packed = packer.finish().unwrap();
    attempt(&packed, 400_000, 8 << 20).unwrap();
    assert!(matches!(attempt(&packed, 400_000, 3 << 20), Err(ImportError::TooLarge)));
}

#[test]
fn an_edge_cut_by_hand_stays_cut() {
    for seed in 0..50 {
        let mut file = editable(&generate::state(seed));
        for resource in file["deployment"]["resources"].as_array_mut().unwrap() {
            for key in
                ["parent", "dependencies", "propertyDependencies", "deletedWith", "replaceWith"]
            {
                resource[key] = Json::Null;
            }
        }
        let state = import(file.to_string().as_bytes()).unwrap();
        assert!(state.entries().all(|it| it.edges.targets().eq(it.edges.provider)), "seed {seed}");
    }
}

#[test]
fn an_export_from_before_a_key_was_added_imports_without_it() {
    for seed in 0..50 {
        let mut file = editable(&generate::state(seed));
        for resource in file["deployment"]["resources"].as_array_mut().unwrap() {
            for key in ["beforeDelete", "renewedLeaders", "configKeys"] {
                resource["resmon"].as_object_mut().unwrap().remove(key);
            }
        }
        for entry in import(file.to_string().as_bytes()).unwrap().entries() {
            assert_eq!(entry.before_delete, None);
            assert!(entry.renewed_leaders.is_empty() && entry.config_keys.is_empty());
        }
    }
}

#[test]
fn a_renewed_leader_that_is_not_in_the_file_is_dropped() {
    let mut file = editable(&generate::state(1));
    for resource in file["deployment"]["resources"].as_array_mut().unwrap() {
        resource["resmon"]["renewedLeaders"] = json!([39]);
    }
    let state = import(file.to_string().as_bytes()).unwrap();
    assert!(state.entries().len() > 0 && state.entries().all(|it| it.renewed_leaders.is_empty()));
}

#[test]
fn a_damaged_file_gives_a_valid_state_or_an_error_with_no_secret() {
    let junk =
        [json!(null), json!(true), json!(-1), json!(u64::MAX), json!(""), json!([]), json!({})];
    let (mut random, mut refused) = (fastrand::Rng::with_seed(1), 0);
    for seed in 0..600 {
        let mut file = editable(&generate::state(seed % 60));
        let mut node = &mut file["deployment"];
        for _ in 0..random.usize(1..7) {
            let count = children(node).len();
            if count > 0 {
                node = children(node).swap_remove(random.usize(..count));
            }
        }
        *node = junk[random.usize(..junk.len())].clone();
        let mut bytes = file.to_string().into_bytes();
        if seed % 4 == 0 {
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..);
        }
        match import(&bytes) {
            Ok(state) => assert_eq!(state.violations(), []),
            Err(error) => {
                assert!(!error.to_string().contains(HUSH));
                refused += 1;
            }
        }
    }
    assert!(refused > 200, "{refused}");
}

fn children(node: &mut Json) -> Vec<&mut Json> {
    match node {
        Json::Array(items) => items.iter_mut().collect(),
        Json::Object(map) => map.values_mut().collect(),
        _ => Vec::new(),
    }
}
