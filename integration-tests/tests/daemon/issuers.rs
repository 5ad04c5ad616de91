//! Tokens from an OpenID Connect issuer, which the test serves itself.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use resmon_integration_tests::Daemon;
use resmon_sdk::proto;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as P256, EcdsaKeyPair, KeyPair};
use serde_json::{Value, json};
use tonic::Code;

use crate::roles::{connect, run_as, with_access};
use crate::support::*;

struct Key {
    id: &'static str,
    pair: EcdsaKeyPair,
}

impl Key {
    fn new(id: &'static str) -> Self {
        let random = SystemRandom::new();
        let der = EcdsaKeyPair::generate_pkcs8(&P256, &random).unwrap();
        Self { id, pair: EcdsaKeyPair::from_pkcs8(&P256, der.as_ref(), &random).unwrap() }
    }

    fn jwk(&self) -> Value {
        let (x, y) = self.pair.public_key().as_ref()[1..].split_at(32);
        json!({"kty": "EC", "crv": "P-256", "kid": self.id, "x": BASE64.encode(x), "y": BASE64.encode(y)})
    }

    fn sign(&self, claims: &Value) -> String {
        let message = unsigned(json!({"alg": "ES256", "kid": self.id}), claims);
        let signature = self.pair.sign(&SystemRandom::new(), message.as_bytes()).unwrap();
        format!("{message}.{}", BASE64.encode(signature))
    }
}

fn unsigned(header: Value, claims: &Value) -> String {
    [&header, claims].map(|it| BASE64.encode(it.to_string())).join(".")
}

struct Issuer {
    url: String,
    /// `None` while it is down.
    keys: Arc<Mutex<Option<Value>>>,
    fetches: Arc<AtomicUsize>,
}

impl Issuer {
    fn start(key: &Key) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let issuer = Self { url, keys: Arc::default(), fetches: Arc::default() };
        issuer.publish(key);
        let (url, keys, fetches) =
            (issuer.url.clone(), issuer.keys.clone(), issuer.fetches.clone());
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let lines = BufReader::new(&client).lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).concat();
                let Some(mut body) = keys.lock().unwrap().clone() else { continue };
                match head.starts_with("GET /keys") {
                    true => _ = fetches.fetch_add(1, SeqCst),
                    false => body = json!({"issuer": url, "jwks_uri": format!("{url}/keys")}),
                }
                _ = write!(client, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{body}");
            }
        });
        issuer
    }

    fn publish(&self, key: &Key) {
        let of_another_kind = json!({"kty": "new", "kid": "later"});
        *self.keys.lock().unwrap() = Some(json!({"keys": [of_another_kind, key.jwk()]}));
    }

    fn daemon(&self) -> Daemon {
        let file = json!({
            "issuers": {"ci": {"url": self.url, "audience": "resmon"}},
            "callers": {
                "main": {"issuer": "ci", "claims": {"repository": "a/b", "ref": "main"}, "deploy": "*"},
                "branch": {"issuer": "ci", "claims": {"repository": "a/b"}, "plan": "*"},
            },
        });
        with_access(&file.to_string(), |_| {})
    }

    /// A null takes a claim out.
    fn claims(&self, changes: Value) -> Value {
        let mut claims = json!({"iss": self.url, "aud": "resmon", "exp": now() + 3600, "sub": "job-7", "repository": "a/b", "ref": "main"});
        let fields = claims.as_object_mut().unwrap();
        fields.extend(changes.as_object().unwrap().clone());
        fields.retain(|_, value| !value.is_null());
        claims
    }
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

async fn list(daemon: &Daemon, token: &str) -> Result<(), tonic::Status> {
    connect(daemon, token).await.stacks().list_runs(proto::ListRunsRequest {}).await.map(drop)
}

#[tokio::test]
async fn the_claims_decide_the_role_and_the_history_has_the_subject() {
    let key = Key::new("one");
    let issuer = Issuer::start(&key);
    let (daemon, token) = (issuer.daemon(), |changes| key.sign(&issuer.claims(changes)));
    let shop = daemon.stack("shop");
    let up = async |changes| run_as(&daemon, &token(changes), shop.open.clone(), Vec::new()).await;
    up(json!({"aud": ["other", "resmon"]})).await.unwrap().succeeded();
    assert_eq!(history(&shop).await[0].caller, "main (job-7)");
    assert_refused(
        up(json!({"ref": "fix"})).await,
        Code::PermissionDenied,
        "branch (job-7) has only `plan`",
    );
    assert_refused(up(json!({"repository": "a/c"})).await, Code::PermissionDenied, "no caller");
    assert_eq!(issuer.fetches.load(SeqCst), 1);
}

#[tokio::test]
async fn a_token_that_is_wrong_in_any_way_is_refused() {
    let key = Key::new("one");
    let issuer = Issuer::start(&key);
    let (daemon, good) = (issuer.daemon(), issuer.claims(json!({})));
    let token = |changes| key.sign(&issuer.claims(changes));
    let signature = key.sign(&good).rsplit('.').next().unwrap().to_owned();
    let altered =
        unsigned(json!({"alg": "ES256", "kid": "one"}), &issuer.claims(json!({"sub": "x"})));
    // The public key as a shared secret.
    let shared = unsigned(json!({"alg": "HS256", "kid": "one"}), &good);
    let mac = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, key.pair.public_key().as_ref());
    let mac = BASE64.encode(ring::hmac::sign(&mac, shared.as_bytes()));
    for (token, why) in [
        (token(json!({"exp": now() - 2})), "has expired"),
        (token(json!({"exp": null})), "is not valid"),
        (token(json!({"nbf": now() + 3000})), "not valid yet"),
        (token(json!({"aud": "another"})), "another audience"),
        (token(json!({"aud": null})), "is not valid"),
        (token(json!({"iss": format!("{}/other", issuer.url)})), "not one of this daemon's"),
        (Key::new("one").sign(&good), "not signed by"),
        (Key::new("two").sign(&good), "not signed by"),
        (format!("{altered}.{signature}"), "not signed by"),
        (unsigned(json!({"alg": "ES256", "kid": "one"}), &good) + ".", "not signed by"),
        (unsigned(json!({"alg": "none"}), &good) + ".", "not signed with a public key"),
        (format!("{shared}.{mac}"), "not signed with a public key"),
    ] {
        assert_refused(list(&daemon, &token).await, Code::Unauthenticated, why);
    }
    list(&daemon, &key.sign(&good)).await.unwrap();
}

#[tokio::test]
async fn keys_outlast_an_outage_and_follow_a_rotation() {
    let (old, new) = (Key::new("old"), Key::new("new"));
    let issuer = Issuer::start(&old);
    let (daemon, claims) = (issuer.daemon(), issuer.claims(json!({})));
    list(&daemon, &old.sign(&claims)).await.unwrap();
    *issuer.keys.lock().unwrap() = None;
    assert_refused(
        list(&daemon, &new.sign(&claims)).await,
        Code::Unavailable,
        "cannot get the keys",
    );
    list(&daemon, &old.sign(&claims)).await.unwrap();

    issuer.publish(&new);
    list(&daemon, &new.sign(&claims)).await.unwrap();
    assert_refused(list(&daemon, &old.sign(&claims)).await, Code::Unauthenticated, "not signed by");
}
