use std::io::{Cursor, Write};
use std::path::PathBuf;
use std::process::Command;

use pgp::composed::{
    DetachedSignature, KeyType, SecretKeyParamsBuilder, SignedPublicKey, SignedSecretKey,
    SubkeyParamsBuilder,
};
use pgp::crypto::hash::HashAlgorithm;
use pgp::ser::Serialize;
use pgp::types::{Password, SigningKey};
use rand::SeedableRng;
use rand::rngs::StdRng;
use resmon_install::terraform::{find, install, installed};
use resmon_install::{Error, Installation, Request, platform};
use serde_json::json;
use tempfile::TempDir;
use zip::write::SimpleFileOptions;

use crate::server::Server;
use crate::{assert_refused, sha256};

const BINARY: &str = "terraform-provider-pets_v1.2.0_x5";

fn key(seed: u64) -> SignedSecretKey {
    let mut subkey = SubkeyParamsBuilder::default();
    let subkey = subkey.key_type(KeyType::Ed25519).can_sign(true).build().unwrap();
    let mut key = SecretKeyParamsBuilder::default();
    key.key_type(KeyType::Ed25519).can_certify(true).can_sign(true).subkey(subkey);
    key.primary_user_id("test".into())
        .build()
        .unwrap()
        .generate(StdRng::seed_from_u64(seed))
        .unwrap()
}

fn sign(key: &impl SigningKey, content: &str) -> Vec<u8> {
    let (random, hash) = (StdRng::seed_from_u64(0), HashAlgorithm::Sha256);
    let signature = DetachedSignature::sign_binary_data(
        random,
        key,
        &Password::empty(),
        hash,
        content.as_bytes(),
    );
    signature.unwrap().to_bytes().unwrap()
}

fn zip(names: &[&str]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for name in names {
        match name.split_once(" -> ") {
            Some((link, target)) => archive.add_symlink(link, target, SimpleFileOptions::default()),
            None => (archive.start_file(name, SimpleFileOptions::default()))
                .map(|()| archive.write_all(b"#!/bin/sh\necho woof\n").unwrap()),
        }
        .unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// A registry whose newest usable `hashicorp/pets` is 1.2.0.
struct Registry {
    server: Server,
    key: SignedSecretKey,
    checksums: String,
    folder: TempDir,
}

impl Registry {
    fn new(archive: &[u8]) -> Self {
        let (server, key, (os, arch)) = (Server::start(), key(1), platform());
        let here = json!([{"os": os, "arch": arch}]);
        let versions = json!({"versions": [
            {"version": "1.1.0", "protocols": ["5.0"], "platforms": here},
            {"version": "1.2.0", "protocols": ["4.0", "6.1"], "platforms": here},
            {"version": "1.3.0-beta", "protocols": ["6.0"], "platforms": here},
            {"version": "1.4.0", "protocols": ["6.0"], "platforms": [{"os": "plan9", "arch": arch}]},
            {"version": "2.0.0", "protocols": ["7.0"], "platforms": here},
        ]});
        let checksums = format!("{}  other.zip\n{}  pets.zip\n", sha256(b""), sha256(archive));
        server.put("/.well-known/terraform.json", r#"{"providers.v1": "/api/"}"#);
        server.put("/api/hashicorp/pets/versions", versions.to_string());
        server.put("/pets.zip", archive);
        server.put("/sums", checksums.as_str());
        server.put("/sums.sig", sign(&key.primary_key, &checksums));
        let armor = SignedPublicKey::from(key.clone()).to_armored_string(Default::default());
        let registry = Self { server, key, checksums, folder: tempfile::tempdir().unwrap() };
        registry.list_keys(json!([{"ascii_armor": "junk"}, {"ascii_armor": armor.unwrap()}]));
        registry
    }

    fn list_keys(&self, keys: serde_json::Value) {
        let package = json!({
            "filename": "pets.zip",
            "download_url": format!("http://{}/pets.zip", self.server.host),
            "shasums_url": "/sums",
            "shasums_signature_url": "/sums.sig",
            "signing_keys": {"gpg_public_keys": keys},
        });
        let (os, arch) = platform();
        self.server
            .put(&format!("/api/hashicorp/pets/1.2.0/download/{os}/{arch}"), package.to_string());
    }

    fn home(&self) -> PathBuf {
        self.folder.path().join("deep/home")
    }

    async fn install(&self, adjust: impl FnOnce(&mut Request)) -> Result<Installation, Error> {
        let url = Some(format!("http://{}", self.server.host));
        let mut request = Request { source: "tf-pets".into(), url, ..Request::default() };
        adjust(&mut request);
        install(&self.home(), &request).await
    }

    async fn assert_refuses(&self, adjust: impl FnOnce(&mut Request), text: &str) {
        assert_refused(self.install(adjust).await, text, self.folder.path());
    }
}

#[tokio::test]
async fn the_newest_usable_version_is_installed_where_the_host_finds_it() {
    let registry = Registry::new(&zip(&["docs/LICENSE", BINARY]));
    let Installation { plugin, fresh } = registry.install(|_| {}).await.unwrap();
    assert!(fresh);
    assert_eq!(plugin.version.as_ref().unwrap().to_string(), "1.2.0");
    assert_eq!(Command::new("/bin/sh").arg(&plugin.path).output().unwrap().stdout, b"woof\n");
    assert_eq!(find(&registry.home(), &[], "tf-pets", None).as_ref(), Some(&plugin));
    assert_eq!(installed(&registry.home(), &[]), [plugin]);

    registry.server.clear();
    assert!(!registry.install(|it| it.version = Some("1.2.0".into())).await.unwrap().fresh);
    let namesake = registry.install(|it| it.source = "someone/pets".into()).await;
    assert!(namesake.unwrap_err().to_string().contains("another source"));
}

#[tokio::test]
async fn two_installs_at_once_both_succeed() {
    let registry = Registry::new(&zip(&[BINARY]));
    let (first, second) = tokio::join!(registry.install(|_| {}), registry.install(|_| {}));
    assert_eq!(first.unwrap().plugin, second.unwrap().plugin);
}

#[tokio::test]
async fn a_source_may_name_its_registry_and_a_subkey_may_sign() {
    let registry = Registry::new(&zip(&[BINARY]));
    registry
        .server
        .put("/sums.sig", sign(&registry.key.secret_subkeys[0].key, &registry.checksums));
    let source = format!("{}/HashiCorp/pets", registry.server.host);
    registry.install(|it| *it = Request { source, ..Request::default() }).await.unwrap();
}

#[tokio::test]
async fn what_cannot_be_found_is_named() {
    let registry = Registry::new(&zip(&["README"]));
    registry.assert_refuses(|it| it.source = "cats".into(), "no provider hashicorp/cats").await;
    registry.assert_refuses(|it| it.source = "../pets".into(), "does not name a provider").await;
    registry.assert_refuses(|it| it.version = Some("~> 2.0".into()), "1.2.0, 1.1.0").await;
    registry.assert_refuses(|it| it.url = Some("ftp://x".into()), "not an http").await;
    registry.assert_refuses(|_| {}, "holds no terraform-provider-pets").await;
    registry.server.put("/.well-known/terraform.json", "<html>");
    registry.assert_refuses(|_| {}, "not what was expected").await;
}

#[tokio::test]
async fn an_archive_that_was_swapped_is_refused() {
    let registry = Registry::new(&zip(&[BINARY]));
    registry.assert_refuses(|it| it.checksum = Some(sha256(b"")), "the checksum of").await;
    let swapped = zip(&[BINARY, "extra"]);
    registry.server.put("/pets.zip", swapped.clone());
    registry.assert_refuses(|_| {}, "the checksum of").await;

    let checksums = format!("{}  pets.zip\n", sha256(&swapped));
    registry.server.put("/sums", checksums.as_str());
    registry.assert_refuses(|_| {}, "the signature").await;
    for signature in [sign(&key(2).primary_key, &checksums), b"junk".into(), Vec::new()] {
        registry.server.put("/sums.sig", signature);
        registry.assert_refuses(|it| it.checksum = Some(sha256(&swapped)), "the signature").await;
    }
}

#[tokio::test]
async fn an_unsigned_provider_needs_a_checksum_from_the_user() {
    let archive = zip(&[BINARY]);
    let registry = Registry::new(&archive);
    registry.list_keys(json!(null));
    registry.assert_refuses(|_| {}, "--checksum").await;
    registry.install(|it| it.checksum = Some(sha256(&archive))).await.unwrap();
}

#[tokio::test]
async fn an_archive_cannot_write_outside_its_folder() {
    let outside = tempfile::tempdir().unwrap();
    let absolute = outside.path().join("escaped").display().to_string();
    for names in
        [&["../escaped"][..], &["a/../../escaped"], &[&absolute], &["up -> ..", "up/escaped"]]
    {
        let registry = Registry::new(&zip(&[&[BINARY], names].concat()));
        registry.assert_refuses(|_| {}, "cannot be unpacked").await;
    }
    assert_eq!(outside.path().read_dir().unwrap().count(), 0);
}

#[test]
fn an_address_is_read_from_the_folders_of_a_binary() {
    let address = |path: &str| resmon_install::terraform::address("tf-pg", Some(path.as_ref()));
    let mirrored = "/m/example.com/shop/pg/1.0.0/linux_amd64/terraform-provider-pg_v1.0.0";
    assert_eq!(address(mirrored), "example.com/shop/pg");
    assert!(address("/a/b/c/d/e/f/terraform-provider-pg").ends_with("/hashicorp/pg"));
}
