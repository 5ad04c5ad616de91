//! Which key opens a store, and what is said of one that does not.

use std::fs;

use resmon_store::{KeySource, StoreError};

use crate::samples::{Home, dev, everything, new_stack, refusal};

async fn assert_refused(home: &Home, key: KeySource, saying: &str) {
    match refusal(home.open_with(key).await) {
        StoreError::Key(message) => assert!(message.contains(saying), "{message}"),
        other => panic!("{other}"),
    }
}

fn passphrase(text: &str) -> KeySource {
    KeySource::Passphrase(text.into())
}

#[tokio::test]
async fn only_its_passphrase_opens_a_store() {
    let home = Home::new();
    assert_refused(&home, passphrase(""), "empty").await;
    let lease = new_stack(&*home.open_with(passphrase("right")).await.unwrap()).await;
    lease.overwrite(everything()).await.unwrap();

    assert_refused(&home, passphrase("wrong"), "wrong passphrase").await;
    assert_refused(&home, KeySource::DefaultFile(home.key()), "set RESMON_PASSPHRASE").await;
    assert!(!home.key().exists());
    let store = home.open_with(passphrase("right")).await.unwrap();
    assert_eq!(store.read(&dev()).await.unwrap(), everything());
    assert!(!format!("{:?}", passphrase("right")).contains("right"));
}

#[tokio::test]
async fn the_default_key_is_made_only_with_a_new_store() {
    let home = Home::new();
    home.open().await.unwrap();
    let key = fs::read_to_string(home.key()).unwrap();
    assert_refused(&home, passphrase("any"), "unset RESMON_PASSPHRASE").await;

    fs::remove_file(home.key()).unwrap();
    assert_refused(&home, KeySource::DefaultFile(home.key()), "does not exist").await;
    assert!(!home.key().exists());

    fs::write(home.key(), "0".repeat(64)).unwrap();
    assert_refused(&home, KeySource::DefaultFile(home.key()), "wrong key").await;

    fs::write(home.key(), key.replace('\n', "\r\n")).unwrap();
    home.open_with(KeySource::File(home.key())).await.unwrap();
}

#[tokio::test]
async fn a_second_store_leaves_the_default_key_as_it_is() {
    let (first, second) = (Home::new(), Home::new());
    first.open().await.unwrap();
    second.open_with(KeySource::DefaultFile(first.key())).await.unwrap();
    first.open().await.unwrap();
}

#[tokio::test]
async fn a_named_key_file_must_exist_and_be_fit_for_a_key() {
    let home = Home::new();
    let key = KeySource::File(home.key());
    assert_refused(&home, key.clone(), "does not exist").await;
    for (length, saying) in [(31, "fewer than 32 bytes"), (100_000, "too large")] {
        fs::write(home.key(), "k".repeat(length)).unwrap();
        assert_refused(&home, key.clone(), saying).await;
    }
    fs::write(home.key(), "k".repeat(32)).unwrap();
    home.open_with(key).await.unwrap();
}

fn marked_key() -> String {
    format!("\u{feff}{}\r\n", "k".repeat(32))
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[tokio::test]
async fn a_key_file_opens_its_store_however_it_is_saved_again() {
    let forms = ["k".repeat(32).into_bytes(), marked_key().into_bytes(), utf16(&marked_key())];
    for first in &forms {
        let home = Home::new();
        for form in [first].into_iter().chain(&forms) {
            fs::write(home.key(), form).unwrap();
            home.open().await.unwrap();
        }
    }
}

#[tokio::test]
async fn a_key_need_not_be_text() {
    let home = Home::new();
    fs::write(home.key(), [0x80; 32]).unwrap();
    home.open().await.unwrap();
    fs::write(home.key(), [0x81; 32]).unwrap();
    assert_refused(&home, KeySource::File(home.key()), "wrong key").await;
}

#[tokio::test]
async fn a_store_made_from_the_bytes_of_a_marked_key_file_opens() {
    let looks_marked = [0xff, 0xfe].into_iter().chain(128..158).collect();
    for (key, manifest) in [
        (marked_key().into_bytes(), include_str!("../fixtures/keys/marked.json")),
        (utf16(&marked_key()), include_str!("../fixtures/keys/utf-16.json")),
        (looks_marked, include_str!("../fixtures/keys/binary.json")),
    ] {
        let home = Home::new();
        fs::create_dir_all(home.state().join("stacks")).unwrap();
        fs::write(home.state().join("store.json"), manifest).unwrap();
        fs::write(home.key(), key).unwrap();
        home.open().await.unwrap();
    }
}

#[tokio::test]
async fn a_store_of_format_1_gains_a_key_and_loses_its_first() {
    let home = Home::copy_of(&crate::samples::fixture(1));
    let first = || passphrase("the fixture's passphrase");
    let store = home.open_with(first()).await.unwrap();
    let (state, history) =
        (store.read(&dev()).await.unwrap(), store.history(&dev(), 9).await.unwrap());
    let for_config = store.keys().for_config(&dev());
    store.keys().add(&passphrase("new"), Some("ci")).await.unwrap();
    home.open_with(first()).await.unwrap();

    let store = home.open_with(passphrase("new")).await.unwrap();
    store.keys().remove("passphrase", false).await.unwrap();
    assert_refused(&home, first(), "wrong passphrase").await;
    let store = home.open_with(passphrase("new")).await.unwrap();
    assert_eq!(store.read(&dev()).await.unwrap(), state);
    assert_eq!(store.history(&dev(), 9).await.unwrap(), history);
    assert_eq!(store.keys().for_config(&dev()), for_config);
}
