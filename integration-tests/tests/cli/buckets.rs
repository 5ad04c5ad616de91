//! A project whose state is in a bucket, and the credentials that reach it.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use resmon_integration_tests::{
    Daemon, Fate, Garage, Home, Seaweed, Service, http_proxy, need, run, wait_until,
};
use serde_json::json;

use crate::{Shop, exits_with};

fn shop_in(server: &'static Seaweed, more: &str) -> Shop {
    Shop::new().keeping_state_in(&(server.new_prefix().url_at(server.port) + more)).with_team_key()
}

#[test]
fn a_fresh_clone_finds_the_store_and_goes_on_after_a_killed_job_with_no_flag() {
    let shop = shop_in(need!(Seaweed::shared()), "&lease_seconds=2");
    let marker = shop.0.work().join("killed");
    let once = format!("[ -e {0} ] || {{ touch {0}; sleep 600; }}", marker.display());
    shop.configure(json!({"values": {"a": 1}, "commands": [once]}));
    let mut job = Service::spawn(&mut shop.command("up --yes"));
    job.wait_until("start its command", |_| marker.exists());

    let clone = shop.clone_elsewhere().with_team_key();
    exits_with(3, clone.resmon("up --yes")).failed_with("is in use by `up`");
    job.kill();
    // Its last renewal may still be on its way.
    wait_until("the clone gets in", || clone.resmon("up --yes").status.code() != Some(3));
    assert_eq!(
        (clone.outputs(), clone.names("")),
        (json!({"a": 1}), vec!["a".into(), "c0".into()])
    );
    assert!(!clone.0.path().join("state").exists());
}

#[test]
fn a_run_waits_out_an_outage_that_is_longer_than_its_lease() {
    let (server, cut) = (need!(Seaweed::shared()), Arc::<AtomicBool>::default());
    let (is_cut, prefix) = (cut.clone(), server.new_prefix());
    let port =
        http_proxy(server.port, move |_| if is_cut.load(SeqCst) { Fate::Drop } else { Fate::Pass });
    let shop =
        Shop::new().keeping_state_in(&(prefix.url_at(port) + "&lease_seconds=1")).with_team_key();
    shop.configure(
        json!({"commands": ["touch a; until [ -e go ]; do sleep 0.1; done", "touch b"]}),
    );
    let mut job = Service::spawn(&mut shop.command("up --yes"));
    job.wait_until("start its command", |_| shop.has("a"));
    cut.store(true, SeqCst);
    shop.0.write("go", "");
    job.wait_until("say why it waits", |it| {
        (it.stdout() + &it.stderr()).contains("is not answering")
    });
    assert!(!shop.has("b"));
    cut.store(false, SeqCst);
    job.wait().succeeded();
    assert!(shop.has("b"));
}

#[test]
fn a_server_that_ignores_conditions_is_refused() {
    let garage = need!(Garage::start());
    let store = format!("s3://state/shop?endpoint=http://127.0.0.1:{}", garage.port);
    let shop = Shop::new().keeping_state_in(&store).with_team_key();
    shop.configure(json!({"commands": ["touch made"]}));
    for _ in 0..2 {
        let mut up = shop.command("up --yes");
        run(up.env("AWS_ACCESS_KEY_ID", Garage::KEY).env("AWS_SECRET_ACCESS_KEY", Garage::SECRET))
            .failed_with("ignores the conditions of a write");
    }
    assert!(!shop.has("made"));
}

/// Answers every request as AWS's SSO portal does one for a role's credentials.
fn sso_portal() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let role = json!({"accessKeyId": "test", "secretAccessKey": "test", "expiration": 4_000_000_000_000_u64});
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut request = [0; 8192];
            let length = client.read(&mut request).unwrap();
            let is_known = String::from_utf8_lossy(&request[..length]).contains("the-login-token");
            let body =
                if is_known { json!({"roleCredentials": role}) } else { json!({}) }.to_string();
            let head =
                format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}", body.len());
            _ = write!(client, "{head}\r\n\r\n{body}");
        }
    });
    port
}

#[test]
fn credentials_come_from_profiles_processes_and_sso_logins() {
    let server = need!(Seaweed::shared());
    let (prefix, shop) = (server.new_prefix(), Shop::new().with_team_key());
    let process = json!({"Version": 1, "AccessKeyId": "test", "SecretAccessKey": "test"});
    let endpoint = format!("endpoint_url = http://127.0.0.1:{}\nregion = us-east-1", server.port);
    shop.0.write(
        ".aws/credentials",
        "[plain]\naws_access_key_id = test\naws_secret_access_key = test\n",
    );
    shop.0.write("process.json", process.to_string());
    shop.0.write(
        ".aws/config",
        format!(
            "[profile plain]\n{endpoint}\n[profile process]\n{endpoint}\n\
             credential_process = cat process.json\n[profile login]\n{endpoint}\nsso_session = team\n\
             sso_account_id = 111111111111\nsso_role_name = deploy\n[sso-session team]\n\
             sso_start_url = http://127.0.0.1/start\nsso_region = us-east-1\n"
        ),
    );
    let portal = format!("http://127.0.0.1:{}", sso_portal());
    let list = |profile: &str| {
        let mut command = shop.command(&format!("stack ls --store {}", prefix.url()));
        command.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
        command.env("AWS_ENDPOINT_URL_SSO", &portal).env("AWS_ENDPOINT_URL_SSO_OIDC", &portal);
        run(command.env("AWS_PROFILE", profile))
    };
    list("plain").succeeded();
    list("process").succeeded();
    list("login").failed_with("aws sso login");
    // The file is named by the SHA-1 of the session's name.
    let token = json!({"accessToken": "the-login-token", "expiresAt": "2100-01-01T00:00:00Z"});
    shop.0.write(".aws/sso/cache/d25187dc137f35c88bc80ec8c3ffbdb17b5eb873.json", token.to_string());
    list("login").succeeded();

    // The environment's credentials are for providers, and would be refused here.
    let mut command = shop.command(&format!("stack ls --store {}?profile=plain", prefix.url()));
    run(command.env("AWS_SECRET_ACCESS_KEY", "wrong")).succeeded();
    let mut command = shop.command(&format!("stack ls --store {}", prefix.url_at(server.port)));
    run(command.env("AWS_SECRET_ACCESS_KEY", "wrong")).failed_with("SignatureDoesNotMatch");
    run(command.env_remove("AWS_ACCESS_KEY_ID")).failed_with("found no AWS credentials");
}

#[test]
fn the_project_file_names_a_store_but_never_a_password() {
    let leaky = Shop::new().keeping_state_in("postgres://me:hunter2@127.0.0.1:1/state");
    let refused = exits_with(2, leaky.resmon("stack ls")).failed_with("must hold no password");
    assert!(!refused.stderr.contains("hunter2"), "{refused:?}");

    let shop = Shop::new().keeping_state_in("shared/state");
    shop.up(json!({"a": 1}));
    shop.0.write("below/file", "");
    assert_eq!(
        (shop.names("-C below"), shop.has("shared/state/store.json")),
        (vec!["a".into()], true)
    );
    shop.resmon("preview --store ./other").succeeded().printed("the project file names the store");

    let (daemon, clone) = (Daemon::start_in(&Home::new(), |_| {}), shop.clone_elsewhere());
    run(clone.command("up --yes").env("RESMON_ADDR", &daemon.endpoint.address))
        .failed_with("start that daemon with the project's store");
}

#[test]
fn a_store_that_is_blank_or_a_variable_is_not_taken_for_a_local_one() {
    for (store, saying) in
        [("", "a folder or a URL"), ("${STATE}", "RESMON_STORE"), ("~/state", "`~`")]
    {
        let shop = Shop::new();
        shop.0.write("resmon.yaml", format!("name: shop\ncommand: 'true'\nstore: {store}\n"));
        shop.resmon("up --yes").failed_with(saying);
    }
}
