use std::process::Command;

use resmon_install::terraform::{Source, find, installed, unpacked};
use resmon_install::{Installation, Notice, Request, platform};
use serde_json::json;

use crate::registry::{BINARY, Registry, key, pack, sign, zip};
use crate::sha256;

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
async fn a_provider_with_no_key_is_held_to_the_registrys_checksum_with_a_warning() {
    let archive = zip(&[BINARY]);
    let registry = Registry::new(&archive);
    registry.describe("1.2.0", |package| package["shasums_url"] = json!(null));
    registry.server.put("/pets.zip", zip(&[BINARY, "extra"]));
    registry.assert_refuses(|_| {}, "the checksum of").await;
    registry.server.put("/pets.zip", archive);
    registry.install(|_| {}).await.unwrap();
    registry.assert_warned("hashicorp/pets 1.2.0 is not signed");
}

#[tokio::test]
async fn a_provider_with_no_checksum_or_a_missing_signature_needs_a_checksum_from_the_user() {
    let archive = zip(&[BINARY]);
    let key = json!({"gpg_public_keys": [{"ascii_armor": "a key"}]});
    for changes in [
        json!({"shasum": "", "shasums_url": "/gone"}),
        json!({"signing_keys": key, "shasums_signature_url": null}),
    ] {
        let registry = Registry::new(&archive);
        let changes = changes.as_object().unwrap().clone();
        registry.describe("1.2.0", |package| package.as_object_mut().unwrap().extend(changes));
        registry.assert_refuses(|_| {}, "SHA256SUMS").await;
        registry.install(|it| it.checksum = Some(sha256(&archive))).await.unwrap();
    }
}

#[tokio::test]
async fn a_download_is_tried_again_and_tells_of_itself() {
    let archive = zip(&[BINARY]);
    let registry = Registry::new(&archive);
    let versions = json!({"versions": [{"version": "1.2.0"}], "warnings": ["it is archived"]});
    registry.server.put("/api/hashicorp/pets/versions", versions.to_string());
    registry.server.fail_once("/sums", "503 Busy\r\nContent-Length: 0\r\n\r\n");
    registry.server.fail_once("/pets.zip", "200 OK\r\nContent-Length: 99\r\n\r\nPK cut short");
    registry.install(|_| {}).await.unwrap();
    let (url, size) = (format!("http://{}/pets.zip", registry.server.host), archive.len() as u64);
    let started = Notice::Progress { url, received: 0, size: Some(size) };
    assert!(registry.notices.lock().unwrap().contains(&started));
    registry.assert_warned("it is archived");
}

#[tokio::test]
async fn a_server_may_be_a_registry_under_a_path_or_a_mirror_of_either_kind() {
    let (archive, (os, arch)) = (zip(&[BINARY]), platform());
    let under_path = Registry::new(&archive);
    under_path.server.put("/.well-known/terraform.json", r#"{"providers.v1": "/other/"}"#);
    under_path.server.put("/team/.well-known/terraform.json", r#"{"providers.v1": "/api"}"#);
    let url = format!("http://{}/team", under_path.server.host);
    under_path.install(|it| it.url = Some(url)).await.unwrap();

    let mirror = Registry::new(&archive);
    let folder = "/m/registry.terraform.io/hashicorp/pets";
    let list = |hash: String| {
        let archives = json!({format!("{os}_{arch}"): {"url": "a.zip", "hashes": [hash]}});
        mirror
            .server
            .put(&format!("{folder}/1.2.0.json"), json!({"archives": archives}).to_string());
    };
    mirror.server.clear();
    mirror.server.put(&format!("{folder}/index.json"), r#"{"versions": {"1.2.0": {}}}"#);
    mirror.server.put(&format!("{folder}/a.zip"), archive.clone());
    let url = Some(format!("http://{}/m", mirror.server.host));
    list("h1:other".into());
    mirror.assert_refuses(|it| it.url = url.clone(), "not h1:other").await;
    list(format!("zh:{}", sha256(&archive)));
    mirror.install(|it| it.url = url).await.unwrap();

    let (on_disk, packed) = (Registry::new(b""), tempfile::tempdir().unwrap());
    pack(packed.path(), "registry.opentofu.org/hashicorp/pets", "1.2.0", &archive);
    on_disk.install(|it| it.url = Some(packed.path().display().to_string())).await.unwrap();
}

#[test]
fn an_archive_on_the_search_path_is_found_and_unpacked_once() {
    let (home, mirror) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    pack(mirror.path(), "example.com/shop/pets", "1.5.0", &zip(&[BINARY]));
    let found = find(home.path(), &[mirror.path().into()], "tf-pets", None).unwrap();
    let plugin = unpacked(home.path(), &found).unwrap();
    assert_eq!(plugin.version.as_ref().unwrap().to_string(), "1.5.0");
    assert_eq!(Command::new("/bin/sh").arg(&plugin.path).output().unwrap().stdout, b"woof\n");
    assert_eq!(unpacked(home.path(), &found).unwrap(), plugin);

    pack(mirror.path(), "example.com/shop/pets", "1.5.0", b"damaged");
    assert!(unpacked(home.path(), &found).unwrap_err().to_string().contains("pets_1.5.0"));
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
    let address = |path: &str| Some(Source::of_binary("tf-pg", path.as_ref())?.to_string());
    for file in ["1.0.0/linux_amd64/terraform-provider-pg", "terraform-provider-pg_1.0.0_a_b.zip"] {
        let found = address(&format!("/m/example.com/shop/pg/{file}"));
        assert_eq!(found.as_deref(), Some("example.com/shop/pg"));
    }
    assert_eq!(address("/a/b/c/d/e/f/terraform-provider-pg"), None);
}
