//! integration-tests/pulumi-interop compares more of these hashes with those of Pulumi's CLI.

use std::path::Path;

use serde_json::{Value as Json, json};
use tempfile::tempdir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;
use crate::testing::{properties, write};

const HELLO: &str = "2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824";

async fn hash_in(directory: &Path, may_read: bool, value: Value) -> Result<String, AssetError> {
    let mut inputs = Properties::from([("code".into(), value)]);
    add_hashes(&mut inputs, &Sources { directory: directory.into(), may_read }).await?;
    let Value::Map(asset) = inputs["code"].revealed() else { panic!("not a map") };
    Ok(asset[HASH].as_str().unwrap().into())
}

async fn hash(directory: &Path, json: Json) -> Result<String, AssetError> {
    hash_in(directory, true, json.into()).await
}

/// A URL that answers once.
async fn serve(status: &'static str) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/a.txt?token=hush", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await.unwrap();
        assert!(stream.read(&mut [0; 4096]).await.unwrap() > 0);
        let reply = format!("HTTP/1.1 {status}\r\ncontent-length: 5\r\n\r\nhello");
        stream.write_all(reply.as_bytes()).await.unwrap();
    });
    url
}

#[tokio::test]
async fn an_asset_hashes_its_content_wherever_that_is() {
    let root = tempdir().unwrap();
    write(&root.path().join("a.txt"), "hello");
    let (file, http) = (format!("file://{}/a.txt", root.path().display()), serve("200 OK").await);
    for (key, source) in [("text", "hello"), ("path", "a.txt"), ("uri", &file), ("uri", &http)] {
        assert_eq!(hash(root.path(), json!({SIGNATURE: ASSET, key: source})).await.unwrap(), HELLO);
    }
}

#[tokio::test]
async fn a_folder_hashes_as_the_map_of_its_files() {
    let root = tempdir().unwrap();
    for name in ["site/a.txt", "site/sub/b.txt", "site/.pulumi/ignored"] {
        write(&root.path().join(name), "hello");
    }
    let file = json!({SIGNATURE: ASSET, "text": "hello"});
    let sub = json!({SIGNATURE: ARCHIVE, "assets": {"b.txt": file}});
    let map = json!({SIGNATURE: ARCHIVE, "assets": {"a.txt": file, "sub": sub}});
    let folder = json!({SIGNATURE: ARCHIVE, "path": "site"});
    let before = hash(root.path(), folder.clone()).await.unwrap();
    assert_eq!(before, hash(root.path(), map).await.unwrap());

    write(&root.path().join("site/sub/b.txt"), "edited");
    assert_ne!(before, hash(root.path(), folder).await.unwrap());
}

#[tokio::test]
async fn a_folder_of_awkward_names_has_the_hash_that_pulumi_gave_it() {
    let root = tempdir().unwrap();
    let long = |letter: &str, count, rest: &str| letter.repeat(count) + rest;
    let names = [
        "a.txt",
        "a/b.txt",
        "a-b.txt",
        "é/naïve.txt",
        &long("n", 100, ""),
        &long("n", 101, ""),
        &(long("d", 60, "/") + &"f".repeat(100)),
        &long("d", 155, "/f"),
        &long("d", 156, "/f"),
        &(long("p", 99, "/") + &"f".repeat(101)),
        &(long("q", 87, "/") + &"f".repeat(101)),
        &format!("é{}", "r".repeat(88)),
        &format!("é{}", "r".repeat(89)),
    ];
    for (size, name) in names.into_iter().enumerate() {
        write(&root.path().join(name), "x".repeat(128 * size));
    }
    std::os::unix::fs::symlink("a-b.txt", root.path().join("to-file")).unwrap();
    std::os::unix::fs::symlink("a", root.path().join("to-folder")).unwrap();
    assert_eq!(
        hash(root.path(), json!({SIGNATURE: ARCHIVE, "path": "."})).await.unwrap(),
        "5339fb57e0ea8a00b11ebb9c0d3264f1084df60d503f4ba105fe50ac7c3aaabc"
    );
}

#[tokio::test]
async fn what_cannot_be_read_is_named_without_its_credentials() {
    let root = tempdir().unwrap();
    write(&root.path().join("plain.txt"), "");
    for (source, complaint) in [
        (json!({SIGNATURE: ASSET, "path": "absent.txt"}), "absent.txt: No such file"),
        (json!({SIGNATURE: ASSET, "path": "."}), "it is a folder"),
        (json!({SIGNATURE: ASSET, "uri": serve("404 Not Found").await}), "404"),
        (json!({SIGNATURE: ARCHIVE, "path": "plain.txt"}), "it is no folder"),
        (json!({SIGNATURE: ARCHIVE, "assets": {"a": 1}}), "is no asset or archive"),
    ] {
        let message = hash(root.path(), source).await.unwrap_err().to_string();
        assert!(message.contains("`code`") && message.contains(complaint), "{message}");
        assert!(!message.contains("hush"), "{message}");
    }
    let secret = Value::from(json!({SIGNATURE: ASSET, "path": "hush"})).secret();
    assert!(!hash_in(root.path(), true, secret).await.unwrap_err().to_string().contains("hush"));
}

#[tokio::test]
async fn a_daemon_that_may_not_read_takes_only_text() {
    let root = tempdir().unwrap();
    write(&root.path().join("a.txt"), "hello");
    let text = json!({SIGNATURE: ASSET, "text": "hello"});
    assert_eq!(hash_in(root.path(), false, text.into()).await.unwrap(), HELLO);

    let file = json!({SIGNATURE: ASSET, "path": "a.txt", HASH: HELLO});
    let archive = json!({SIGNATURE: ARCHIVE, "assets": {"a": file}, HASH: HELLO});
    let error = hash_in(root.path(), false, archive.into()).await.unwrap_err();
    assert!(error.to_string().contains("reads no file"));
}

#[test]
fn every_sdk_gives_the_same_asset() {
    let from_node = json!({SIGNATURE: ASSET, "__pulumiAsset": true, "text": "a", "path": ""});
    assert_eq!(normalize(properties(from_node)), json!({SIGNATURE: ASSET, "text": "a"}).into());
}
