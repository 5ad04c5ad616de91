use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use flate2::write::GzEncoder;
use resmon_install::pulumi::installed;
use resmon_install::{Error, Installation, Request, platform};
use serde_json::json;

use crate::server::Server;
use crate::{assert_refused, sha256};

const BINARY: &str = "pulumi-resource-my-vpc";

async fn install(home: &Path, request: &Request) -> Result<Installation, Error> {
    resmon_install::pulumi::install(home, request, &|_| {}).await
}

fn tar_gz(names: &[&str]) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Default::default()));
    for name in names {
        let mut header = tar::Header::new_gnu();
        let (name, target) = name.split_once(" -> ").unwrap_or((name, ""));
        // The builder's own way to set a name refuses `..`.
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        if !target.is_empty() {
            header.set_entry_type(tar::EntryType::Symlink);
            header.set_link_name(target).unwrap();
        }
        header.set_mode(0o644);
        header.set_size(0);
        header.set_cksum();
        archive.append(&header, &[][..]).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

fn file_name() -> String {
    let (os, arch) = platform();
    format!("{BINARY}-v1.2.0-{os}-{arch}.tar.gz")
}

/// Serves `archive` from a folder whose URL has every placeholder.
fn from_folder(archive: &[u8]) -> Request {
    let (server, (os, arch)) = (Server::start(), platform());
    server.put(&format!("/my-vpc/1.2.0/{os}/{arch}/{}", file_name()), archive);
    let url = format!("http://{}/${{NAME}}/${{VERSION}}/${{OS}}/${{ARCH}}/", server.host);
    Request {
        source: "my-vpc".into(),
        version: Some("v1.2.0".into()),
        url: Some(url),
        checksum: None,
    }
}

#[tokio::test]
async fn a_plugin_is_installed_where_pulumi_would_put_it() {
    let (home, archive) = (
        tempfile::tempdir().unwrap(),
        tar_gz(&[BINARY, "lib/x", "y -> lib/x", "lib/.bin/z -> ../../y"]),
    );
    let request = Request { checksum: Some(sha256(&archive)), ..from_folder(&archive) };
    let installation = install(home.path(), &request).await.unwrap();
    let binary = home.path().join("plugins/resource-my-vpc-v1.2.0").join(BINARY);
    assert_eq!(binary.metadata().unwrap().permissions().mode() & 0o777, 0o755);
    assert_eq!(installed(home.path()), [installation.plugin]);
    assert!(installation.fresh && !install(home.path(), &request).await.unwrap().fresh);
}

#[tokio::test]
async fn an_install_that_pulumi_left_unfinished_is_done_again() {
    let home = tempfile::tempdir().unwrap();
    let folder = home.path().join("plugins/resource-my-vpc-v1.2.0");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("half"), "").unwrap();
    fs::write(home.path().join("plugins/resource-my-vpc-v1.2.0.partial"), "").unwrap();
    assert_eq!(installed(home.path()), []);

    install(home.path(), &from_folder(&tar_gz(&["PulumiPlugin.yaml"]))).await.unwrap();
    assert_eq!(installed(home.path()).len(), 1);
    assert!(folder.join("PulumiPlugin.yaml").exists() && !folder.join("half").exists());
}

#[tokio::test]
async fn the_newest_release_is_fetched_from_github_and_a_named_one_from_gitlab() {
    let server = Server::start();
    let assets = json!([{"name": "other", "url": "/1"}, {"name": file_name(), "url": "/2"}]);
    let release = json!({"tag_name": "v1.2.0", "assets": assets}).to_string();
    server.put("/repos/shop/pulumi-my-vpc/releases/latest", release.as_str());
    server.put("/repos/shop/pulumi-my-vpc/releases/tags/v1.2.0", release);
    server.put("/2", tar_gz(&[BINARY]));
    server.put(
        &format!("/api/v4/projects/7/releases/v1.2.0/downloads/{}", file_name()),
        tar_gz(&[BINARY]),
    );
    for (url, version) in [
        (format!("github://{}/shop", server.host), None),
        (format!("gitlab://{}/7", server.host), Some("1.2.0".into())),
    ] {
        let home = tempfile::tempdir().unwrap();
        let request = Request { source: "my-vpc".into(), version, url: Some(url), checksum: None };
        let plugin = install(home.path(), &request).await.unwrap().plugin;
        assert!(
            plugin.path.ends_with("resource-my-vpc-v1.2.0") && plugin.path.join(BINARY).exists()
        );
    }
}

#[tokio::test]
async fn a_bad_request_or_archive_installs_nothing() {
    let sound = tar_gz(&[BINARY]);
    for (request, text) in [
        (Request { checksum: Some(sha256(b"")), ..from_folder(&sound) }, "the checksum of"),
        (Request { version: None, ..from_folder(&sound) }, "give a version"),
        (Request { version: Some("9.0.0".into()), ..from_folder(&sound) }, "does not exist"),
        (Request { source: "../x".into(), ..from_folder(&sound) }, "not the name"),
        (Request { url: Some("git://x/y".into()), ..from_folder(&sound) }, "cannot download from"),
        (from_folder(&sound[..sound.len() - 4]), "cannot be unpacked"),
        (from_folder(&tar_gz(&["README"])), "holds neither"),
        (from_folder(&tar_gz(&[BINARY, "../escaped"])), "leads out"),
        (from_folder(&tar_gz(&[BINARY, "up -> ..", "up/escaped"])), "leads out"),
        (from_folder(&tar_gz(&[BINARY, "a/up -> ../.."])), "leads out"),
        (from_folder(&tar_gz(&[BINARY, "here -> .", "up -> here/.."])), "leads out"),
        (from_folder(&tar_gz(&[BINARY, "here -> .", "here/up -> .."])), "leads out"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        assert_refused(install(&folder.path().join("home"), &request).await, text, folder.path());
    }
}

#[tokio::test]
async fn a_rate_limit_is_called_one() {
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    let path = "/repos/shop/pulumi-my-vpc/releases/latest";
    server
        .fail_once(path, "403 Forbidden\r\nX-RateLimit-Remaining: 0\r\nContent-Length: 0\r\n\r\n");
    let url = Some(format!("github://{}/shop", server.host));
    let request = Request { source: "my-vpc".into(), url, ..Request::default() };
    assert_refused(install(folder.path(), &request).await, "rate limit is used up", folder.path());
}
