use std::fs;
use std::path::Path;

use resmon_install::Error;
use resmon_install::terraform::{Lock, Need, Outcome, Project, Source, Verdict, installed};
use serde_json::{Value, json};

use crate::registry::{BINARY, Registry, pack, zip};
use crate::server::Server;
use crate::{assert_refused, sha256};

const SOURCE: &str = "registry.opentofu.org/hashicorp/pets";

/// The public registry's `hashicorp/pets`, with the local server in that registry's place.
fn need(registry: &Registry, constraints: &str, lock: Value) -> Value {
    let location = format!("http://{}/api/", registry.server.host);
    let place = json!({"kind": "registry", "location": location, "token": "sesame"});
    json!({"source": SOURCE, "constraints": constraints, "lock": lock, "places": [place]})
}

async fn install_all(
    registry: &Registry,
    needs: Value,
    upgrade: bool,
) -> Result<Vec<Outcome>, Error> {
    let project = Project {
        home: registry.home(),
        search_path: vec![registry.folder.path().join("own")],
        initialized: registry.folder.path().join(".terraform/providers"),
        upgrade,
        listener: &|notice| registry.hear(notice),
    };
    project.install(&serde_json::from_value::<Vec<Need>>(needs).unwrap()).await
}

async fn install(registry: &Registry, constraints: &str, lock: Value) -> Result<Outcome, Error> {
    let needs = json!([need(registry, constraints, lock)]);
    Ok(install_all(registry, needs, false).await?.remove(0))
}

fn version(outcome: &Outcome) -> String {
    outcome.installation.plugin.version.as_ref().unwrap().to_string()
}

fn lock_of(outcome: &Outcome) -> Value {
    json!({"version": version(outcome), "hashes": outcome.hashes})
}

#[tokio::test]
async fn the_lock_gets_every_platforms_hash_and_then_spares_the_network() {
    let archive = zip(&[BINARY]);
    let registry = Registry::new(&archive);
    let first = install(&registry, "", json!(null)).await.unwrap();
    assert!(first.hashes[0].starts_with("h1:"));
    let mut published = [sha256(b""), sha256(&archive)].map(|sum| format!("zh:{sum}"));
    published.sort();
    assert_eq!(first.hashes[1..], published);

    // Another project learns the same hashes, with no second download.
    registry.server.requests();
    assert_eq!(install(&registry, "", json!(null)).await.unwrap().hashes, first.hashes);
    assert!(registry.server.requests().iter().all(|(path, _)| path != "/pets.zip"));

    assert_eq!(install(&registry, "", lock_of(&first)).await.unwrap().hashes, first.hashes);
    let hashes = [&["h1:another platform's".into()][..], &published].concat();
    let elsewhere = install(&registry, "", json!({"version": "1.2.0", "hashes": hashes})).await;
    assert!(elsewhere.unwrap().hashes.contains(&first.hashes[0]));
    assert_eq!(registry.server.requests(), []);
}

#[tokio::test]
async fn the_locked_version_holds_until_an_upgrade() {
    let registry = Registry::new(&zip(&[BINARY]));
    registry.describe("1.1.0", |_| {});
    let old = install(&registry, "!= 1.2.0", json!(null)).await.unwrap();
    assert_eq!(version(&install(&registry, "", lock_of(&old)).await.unwrap()), "1.1.0");
    let needs = json!([need(&registry, ">= 1.0.0", lock_of(&old))]);
    assert_eq!(version(&install_all(&registry, needs, true).await.unwrap()[0]), "1.2.0");
    assert!(
        install(&registry, ">= 1.3.0-beta", json!(null))
            .await
            .err()
            .unwrap()
            .to_string()
            .contains("no version")
    );
}

#[tokio::test]
async fn one_mismatch_installs_nothing_even_in_an_upgrade() {
    let registry = Registry::new(&zip(&[BINARY]));
    registry.describe("1.1.0", |_| {});
    for (hash, upgrade) in [("h1:other", false), ("zh:00", false), ("h1:other", true)] {
        let lock = json!({"version": "1.2.0", "hashes": [hash]});
        let needs = json!([need(&registry, "1.1.0", json!(null)), need(&registry, "", lock)]);
        let outcome = install_all(&registry, needs, upgrade).await;
        assert_refused(outcome, "matches none of the checksums", registry.folder.path());
    }
}

#[tokio::test]
async fn a_changed_binary_is_noticed_and_fetched_again() {
    let registry = Registry::new(&zip(&[BINARY, "LICENSE"]));
    let first = install(&registry, "", json!(null)).await.unwrap();
    let (plugin, home) = (&first.installation.plugin, registry.home());
    let lock: Lock = serde_json::from_value(lock_of(&first)).unwrap();
    assert_eq!(lock.judge(&home, plugin).unwrap(), Verdict::Matches);
    fs::write(&plugin.path, "#!/bin/sh\necho growl\n").unwrap();
    assert_eq!(lock.judge(&home, plugin).unwrap(), Verdict::Differs);

    assert!(install(&registry, "", lock_of(&first)).await.unwrap().installation.fresh);
    assert_eq!(lock.judge(&home, plugin).unwrap(), Verdict::Matches);
    fs::remove_dir_all(home.join("cache")).unwrap();
    assert_eq!(lock.judge(&home, plugin).unwrap(), Verdict::Matches);
    assert_eq!(installed(&home, &[]).len(), 1);
}

#[tokio::test]
async fn the_users_own_copy_needs_no_network_unless_it_is_not_the_locked_one() {
    let registry = Registry::new(&zip(&[BINARY]));
    let own = registry.folder.path().join("own");
    pack(&own, "registry.terraform.io/hashicorp/pets", "1.2.0", &zip(&[BINARY, "extra"]));
    pack(&own, "registry.terraform.io/someone/pets", "9.0.0", &zip(&[BINARY]));
    let mine = install(&registry, "", json!(null)).await.unwrap();
    assert_eq!((version(&mine).as_str(), registry.server.requests()), ("1.2.0", vec![]));

    let theirs = json!({"version": "1.2.0", "hashes": [format!("zh:{}", sha256(&zip(&[BINARY])))]});
    assert!(install(&registry, "", theirs).await.unwrap().installation.fresh);
    registry.server.clear();
    let neither = install(&registry, "", json!({"version": "1.2.0", "hashes": ["h1:x"]})).await;
    assert!(neither.err().unwrap().to_string().contains(".zip matches none of the checksums"));
}

#[tokio::test]
async fn a_token_goes_to_its_registry_and_to_no_other_server() {
    let (archive, files) = (zip(&[BINARY]), Server::start());
    let registry = Registry::new(&archive);
    files.put("/pets.zip", archive);
    let url = format!("http://{}/pets.zip", files.host);
    registry.describe("1.1.0", |package| package["download_url"] = json!(url));
    registry.server.fail_once("/pets.zip", &format!("302 Found\r\nLocation: {url}\r\n\r\n"));
    for version in ["1.1.0", "1.2.0"] {
        install(&registry, version, json!(null)).await.unwrap();
        assert_eq!(files.requests(), [("/pets.zip".into(), None)]);
    }
    assert!(registry.server.requests().iter().all(|(_, token)| token.as_deref() == Some("sesame")));

    registry
        .server
        .fail_once("/api/hashicorp/pets/versions", "401 No\r\nContent-Length: 0\r\n\r\n");
    let refusal = install(&registry, "2.0.0", json!(null)).await.err().unwrap().to_string();
    assert!(refusal.contains("TF_TOKEN_registry_opentofu_org") && !refusal.contains("sesame"));
}

#[test]
fn either_public_hosts_entry_counts() {
    let folder = tempfile::tempdir().unwrap();
    let read = |folder: &Path, source| Lock::read(folder, &Source::parse(source).unwrap()).unwrap();
    assert_eq!(read(folder.path(), SOURCE), None);
    let text = r#"provider "registry.terraform.io/hashicorp/pets" { version = "1.2.0" }"#;
    fs::write(folder.path().join(".terraform.lock.hcl"), text).unwrap();
    assert_eq!(read(folder.path(), SOURCE).unwrap().version().unwrap().to_string(), "1.2.0");
    assert_eq!(read(folder.path(), "example.com/hashicorp/pets"), None);
}
