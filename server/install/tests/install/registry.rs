//! A provider registry to install from.

use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use pgp::composed::{
    DetachedSignature, KeyType, SecretKeyParamsBuilder, SignedPublicKey, SignedSecretKey,
    SubkeyParamsBuilder,
};
use pgp::crypto::hash::HashAlgorithm;
use pgp::ser::Serialize;
use pgp::types::{Password, SigningKey};
use rand::SeedableRng;
use rand::rngs::StdRng;
use resmon_install::terraform::install;
use resmon_install::{Error, Installation, Notice, Request, platform};
use serde_json::json;
use tempfile::TempDir;
use zip::write::SimpleFileOptions;

use crate::server::Server;
use crate::{assert_refused, sha256};

pub const BINARY: &str = "terraform-provider-pets_v1.2.0_x5";

pub fn key(seed: u64) -> SignedSecretKey {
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

pub fn sign(key: &impl SigningKey, content: &str) -> Vec<u8> {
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

pub fn zip(names: &[&str]) -> Vec<u8> {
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

/// Puts an archive where `tofu providers mirror` would.
pub fn pack(mirror: &Path, source: &str, version: &str, archive: &[u8]) {
    let (folder, (os, arch)) = (mirror.join(source), platform());
    std::fs::create_dir_all(&folder).unwrap();
    let name = format!("terraform-provider-pets_{version}_{os}_{arch}.zip");
    std::fs::write(folder.join(name), archive).unwrap();
}

/// A registry whose newest usable `hashicorp/pets` is 1.2.0.
pub struct Registry {
    pub server: Server,
    pub key: SignedSecretKey,
    pub checksums: String,
    pub folder: TempDir,
    pub notices: Mutex<Vec<Notice>>,
    sha256: String,
}

impl Registry {
    pub fn new(archive: &[u8]) -> Self {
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
        let (folder, notices) = (tempfile::tempdir().unwrap(), Mutex::default());
        let registry = Self { server, key, checksums, folder, notices, sha256: sha256(archive) };
        registry.list_keys(json!([{"ascii_armor": "junk"}, {"ascii_armor": armor.unwrap()}]));
        registry
    }

    pub fn list_keys(&self, keys: serde_json::Value) {
        self.describe("1.2.0", |package| package["signing_keys"]["gpg_public_keys"] = keys);
    }

    /// Offers the archive with no key, unless `adjust` adds one.
    pub fn describe(&self, version: &str, adjust: impl FnOnce(&mut serde_json::Value)) {
        let mut package = json!({
            "filename": "pets.zip",
            "download_url": format!("http://{}/pets.zip", self.server.host),
            "shasums_url": "/sums",
            "shasums_signature_url": "/sums.sig",
            "shasum": self.sha256,
        });
        adjust(&mut package);
        let (os, arch) = platform();
        self.server.put(
            &format!("/api/hashicorp/pets/{version}/download/{os}/{arch}"),
            package.to_string(),
        );
    }

    pub fn home(&self) -> PathBuf {
        self.folder.path().join("deep/home")
    }

    pub async fn install(&self, adjust: impl FnOnce(&mut Request)) -> Result<Installation, Error> {
        let url = Some(format!("http://{}", self.server.host));
        let mut request = Request { source: "tf-pets".into(), url, ..Request::default() };
        adjust(&mut request);
        install(&self.home(), &request, &|notice| self.hear(notice)).await
    }

    pub fn hear(&self, notice: Notice) {
        self.notices.lock().unwrap().push(notice);
    }

    #[track_caller]
    pub fn assert_warned(&self, text: &str) {
        let notices = std::mem::take(&mut *self.notices.lock().unwrap());
        let says = |notice: &Notice| matches!(notice, Notice::Warning(it) if it.contains(text));
        assert!(notices.iter().any(says), "{text:?} is not in: {notices:?}");
    }

    pub async fn assert_refuses(&self, adjust: impl FnOnce(&mut Request), text: &str) {
        assert_refused(self.install(adjust).await, text, self.folder.path());
    }
}
