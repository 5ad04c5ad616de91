//! Reaching PostgreSQL as people run it: with their certificates, parameters, poolers and failovers.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use resmon_integration_tests::{Postgres, need, run, tool, wait_until};

use crate::postgres::open;
use crate::samples::{self, Home, dev, entry, new_stack, put, refusal};

/// Asserts that a store opens, or else why not.
async fn expect(url: &str, home: &Home, refused_for: Option<&str>) {
    let url = url.replace("HOME", home.0.path().to_str().unwrap());
    match (open(&url, home).await.err().map(|error| error.to_string()), refused_for) {
        (None, None) => {}
        (Some(error), Some(reason)) if error.contains(reason) => {}
        (error, _) => panic!("{url}: {error:?}"),
    }
}

/// `rule` ends the line of `pg_hba.conf`.
fn insist_on_tls(server: &Postgres, certificate: &[u8], key: &[u8], rule: &str) {
    let rules = format!(
        "hostssl postgres all 127.0.0.1/32 {rule}\nhost template1 all 127.0.0.1/32 trust\nlocal all all trust\n"
    );
    server.write("server.crt", certificate);
    server.write("server.key", key);
    server.write("pg_hba.conf", rules.as_bytes());
    let loaded = || server.query_in("template1", "SELECT pg_conf_load_time()");
    let before = loaded();
    server.query_in("template1", "ALTER SYSTEM SET ssl = on");
    server.query_in("template1", "SELECT pg_reload_conf()");
    wait_until("it has reloaded", || loaded() != before);
}

#[tokio::test]
async fn sslmode_decides_how_much_of_the_certificate_is_checked() {
    let (server, home) = (need!(Postgres::start()), Home::with_key());
    let [ours, _] = ["ours", "other"].map(|file| {
        let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        fs::write(home.0.path().join(file), made.cert.pem()).unwrap();
        made
    });
    let (certificate, key) = (ours.cert.pem(), ours.signing_key.serialize_pem());
    insist_on_tls(&server, certificate.as_bytes(), key.as_bytes(), "trust");
    let socket = server.folder().to_str().unwrap().replace('/', "%2F");
    for (host, query, refused_for) in [
        ("127.0.0.1", "sslmode=disable", Some("no encryption")),
        ("127.0.0.1", "", None),
        ("127.0.0.1", "sslmode=require", None),
        (&socket, "sslmode=require", None),
        ("127.0.0.1", "sslmode=require&sslrootcert=HOME/other", Some("certificate")),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=HOME/ours", None),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=HOME/ours", Some("not valid for name")),
        ("localhost", "sslmode=verify-full&sslrootcert=HOME/ours&sslsni=0", None),
        ("localhost", "sslmode=verify-full", Some("certificate")),
    ] {
        let url = format!("postgres://postgres@{host}:{}/postgres?{query}", server.port);
        expect(&url, &home, refused_for).await;
    }
}

/// Makes `NAME.crt` and `NAME.key`, with the common name `subject`.
fn certify(openssl: &Path, home: &Home, name: &str, subject: &str, flags: &str) {
    let line = format!("req -x509 -newkey rsa:2048 -nodes -subj /CN={subject} -config /dev/null");
    let mut command = Command::new(openssl);
    command.current_dir(home.0.path()).args(line.split(' ')).args(flags.split_whitespace());
    run(command.args(["-out", &format!("{name}.crt"), "-keyout", &format!("{name}.key")]))
        .succeeded();
}

#[tokio::test]
async fn the_certificates_that_openssl_makes_are_judged_as_libpq_does() {
    let (server, home, openssl) =
        (need!(Postgres::start()), Home::with_key(), need!(tool("openssl")));
    let has_flag = run(Command::new(&openssl).args(["req", "-help"]));
    // Before that flag, a certificate with no extensions was of version 1 unasked.
    let v1 = if (has_flag.stdout + &has_flag.stderr).contains("-x509v1") { "-x509v1" } else { "" };
    let (authority, by) =
        ("-addext basicConstraints=CA:TRUE", |it| format!("-CA {it}.crt -CAkey {it}.key"));
    for (name, subject, flags) in [
        ("root", "root", authority.into()),
        ("impostor", "root", authority.into()),
        ("middle", "middle", format!("{authority} {}", by("root"))),
        ("own-v1", "localhost", v1.into()),
        ("own-authority", "localhost", authority.into()),
        ("issued-v1", "localhost", format!("{v1} {}", by("root"))),
        ("chained-v1", "localhost", format!("{v1} {}", by("middle"))),
        ("by-a-leaf", "localhost", format!("{v1} {}", by("issued-v1"))),
        ("cn-only", "localhost", format!("-addext basicConstraints=CA:FALSE {}", by("root"))),
        ("other-name", "localhost", format!("-addext subjectAltName=DNS:other {}", by("root"))),
        ("client", "postgres", format!("{v1} {}", by("root"))),
    ] {
        certify(&openssl, &home, name, subject, &flags);
    }
    let read = |name: String| fs::read(home.0.path().join(name)).unwrap();
    let text = run(Command::new(&openssl)
        .args(["x509", "-text", "-in"])
        .arg(home.0.path().join("own-v1.crt")));
    text.succeeded().printed("Version: 1 ");

    let port = server.port;
    let url = |host, query: &str| format!("postgres://postgres@{host}:{port}/postgres?{query}");
    let full = |root| format!("sslmode=verify-full&sslrootcert=HOME/{root}.crt");
    for (chain, root, refused_for) in [
        (&["own-v1"][..], "own-v1", None),
        (&["own-authority"], "own-authority", None),
        (&["issued-v1"], "root", None),
        (&["chained-v1", "middle"], "root", None),
        (&["cn-only"], "root", None),
        (&["by-a-leaf", "issued-v1"], "root", Some("UnknownIssuer")),
        (&["other-name"], "root", Some("not valid for name")),
    ] {
        let certificates = chain.iter().flat_map(|name| read(format!("{name}.crt")));
        insist_on_tls(
            &server,
            &Vec::from_iter(certificates),
            &read(format!("{}.key", chain[0])),
            "trust",
        );
        expect(&url("localhost", ""), &home, None).await;
        expect(&url("localhost", &full(root)), &home, refused_for).await;
        expect(&url("localhost", &full("impostor")), &home, Some("certificate")).await;
        expect(&url("127.0.0.1", &full(root)), &home, Some("certificate")).await;
    }

    server.write("root.crt", &read("root.crt".into()));
    server.query_in("template1", "ALTER SYSTEM SET ssl_ca_file = 'root.crt'");
    server.query_in("template1", "ALTER SYSTEM SET ssl_max_protocol_version = 'TLSv1.2'");
    insist_on_tls(&server, &read("own-v1.crt".into()), &read("own-v1.key".into()), "cert");
    expect(&url("localhost", ""), &home, Some("client certificate")).await;
    expect(&url("localhost", "sslcert=HOME/client.crt&sslkey=HOME/client.key"), &home, None).await;
}

#[tokio::test]
async fn the_parameters_of_libpq_are_taken() {
    let (server, home) = (need!(Postgres::shared()), Home::with_key());
    let url = server.create_database("parameters");
    for (query, refused_for) in [
        ("target_session_attrs=primary&gssencmode=disable&keepalives_count=3", None),
        ("target_session_attrs=prefer-standby&sslsni=1&client_encoding=LATIN1", None),
        ("tcp_user_timeout=5000&fallback_application_name=x&gssencmode=prefer", None),
        ("target_session_attrs=standby", Some("it is not a standby")),
        ("gssencmode=require", Some("no GSSAPI")),
        ("keepalives_count=many", Some("a whole number")),
    ] {
        expect(&format!("{url}&{query}"), &home, refused_for).await;
    }
    server.create_guarded_user("careful");
    server.query("ALTER ROLE careful PASSWORD 'a:b'");
    fs::write(home.0.path().join("pgpass"), "127.0.0.1:*:parameters:careful:a\\:b\n").unwrap();
    expect(&(url.replace("postgres@", "careful@") + "&passfile=HOME/pgpass"), &home, None).await;
}

#[tokio::test]
async fn every_commit_is_synced_behind_pgbouncer() {
    let (server, home) = (need!(Postgres::start()), Home::with_key());
    let (_bouncer, port) = need!(server.start_pgbouncer());
    server.query("ALTER DATABASE postgres SET synchronous_commit = off");
    let store =
        open(&format!("postgres://postgres@127.0.0.1:{port}/postgres"), &home).await.unwrap();
    let lease = new_stack(&*store).await;
    // A deferred trigger fires just before the commit.
    server.query(
        "CREATE TABLE seen (setting text);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN INSERT INTO seen VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER a AFTER INSERT ON resmon_records INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION note();
        CREATE CONSTRAINT TRIGGER b AFTER INSERT ON resmon_runs INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION note()",
    );
    for id in 0..3 {
        lease.commit(vec![put(entry(id, ""))]).await.unwrap();
    }
    lease.record_run(samples::run("a", 1)).await.unwrap();
    assert_eq!(server.query("SELECT string_agg(setting, ' ') FROM seen"), "on on on on");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_holder_passes_over_a_frozen_host_and_waits_for_a_standby_to_be_promoted() {
    let (mut server, home) = (need!(Postgres::start()), Home::with_key());
    // It takes connections, and says nothing.
    let frozen = TcpListener::bind("127.0.0.1:0").unwrap();
    let (frozen_port, query) = (frozen.local_addr().unwrap().port(), "connect_timeout=2");
    let alone = format!("postgres://postgres@127.0.0.1:{frozen_port}/postgres?{query}");
    assert!(refusal(open(&alone, &home).await).to_string().contains("no answer in 2s"));

    let hosts = format!("127.0.0.1:{frozen_port},127.0.0.1:{}", server.port);
    let url = format!("postgres://postgres@{hosts}/postgres?{query}&target_session_attrs=primary");
    let store = open(&url, &home).await.unwrap();
    let lease = new_stack(&*store).await;
    lease.commit(vec![put(entry(1, ""))]).await.unwrap();
    server.crash();
    server.write("standby.signal", b"");
    server.start_again();
    assert!(refusal(open(&url, &home).await).to_string().contains("it is a standby"));
    let commit = tokio::spawn(async move { lease.commit(vec![put(entry(2, ""))]).await });
    assert_eq!(server.query("SELECT pg_promote()"), "t");
    commit.await.unwrap().unwrap();
    assert_eq!(store.read(&dev()).await.unwrap().entries().len(), 2);
}
