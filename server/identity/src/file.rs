//! The access file, as it stands at each call.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use resmon_https::ApiClient;

use crate::issuer::{KeySet, PATIENCE, Unverified};
use crate::rules::{Rules, subject};
use crate::{Identity, Rejection, signature};

pub struct AccessFile {
    path: PathBuf,
    client: ApiClient,
    loaded: Mutex<Loaded>,
    /// By issuer's URL. They outlast a reload.
    keys: Mutex<HashMap<String, Arc<KeySet>>>,
}

struct Loaded {
    /// The last that were valid.
    rules: Arc<Rules>,
    /// What the last look found, so that each change is read, and logged, once.
    seen: Result<Vec<u8>, String>,
    is_valid: bool,
}

impl AccessFile {
    pub fn open(path: &Path) -> Result<Self, String> {
        signature::install();
        let seen = read(path);
        let rules = parse(path, &seen)?;
        Ok(Self {
            path: path.into(),
            client: ApiClient::new("RESMON_OIDC_CA", PATIENCE)?,
            loaded: Mutex::new(Loaded { rules, seen, is_valid: true }),
            keys: Mutex::default(),
        })
    }

    pub async fn identify(&self, token: &str) -> Result<Identity, Rejection> {
        let rules = self.loaded().rules.clone();
        if let Some(identity) = rules.holder_of(token) {
            return Ok(identity.clone());
        }
        let token = Unverified::read(token).ok_or(Rejection::Unknown)?;
        let mut rejection =
            Rejection::Invalid("the token's issuer is not one of this daemon's".into());
        // One issuer may be listed with several audiences.
        for issuer in rules.issuers.iter().filter(|it| it.url == token.issuer) {
            match self.keys_of(&issuer.url).verify(&token, &issuer.audience).await {
                Ok(claims) => match rules.bearer_of(issuer, &claims) {
                    Some(identity) => return Ok(identity),
                    None => {
                        rejection = Rejection::NoRole(format!(
                            "the token of {} is genuine, but no caller in the daemon's access \
                             file has its claims",
                            subject(&claims)
                        ));
                    }
                },
                Err(_) if matches!(rejection, Rejection::NoRole(_)) => {}
                Err(why) => rejection = why,
            }
        }
        Err(rejection)
    }

    /// Whether the token is a caller's, or says that it is from one of the issuers.
    pub fn is_about(&self, token: &str) -> bool {
        let (rules, unverified) = (self.loaded().rules.clone(), Unverified::read(token));
        rules.holder_of(token).is_some()
            || unverified.is_some_and(|token| rules.issuers.iter().any(|it| it.url == token.issuer))
    }

    /// False while the rules that hold are not those in the file.
    pub fn is_valid(&self) -> bool {
        self.loaded().is_valid
    }

    /// The file is small, and reading it each time makes a change count from the very next call.
    fn loaded(&self) -> MutexGuard<'_, Loaded> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        let seen = read(&self.path);
        if seen != loaded.seen {
            let parsed = parse(&self.path, &seen);
            loaded.is_valid = parsed.is_ok();
            match parsed {
                Ok(rules) => {
                    tracing::info!("the access file is reloaded");
                    loaded.rules = rules;
                }
                Err(why) => tracing::error!(why, "the access file's last valid rules still hold"),
            }
            loaded.seen = seen;
        }
        loaded
    }

    fn keys_of(&self, url: &str) -> Arc<KeySet> {
        let mut keys = self.keys.lock().unwrap_or_else(PoisonError::into_inner);
        let new = || Arc::new(KeySet::new(url, self.client.clone()));
        keys.entry(url.into()).or_insert_with(new).clone()
    }
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    let unreadable = |why: &dyn std::fmt::Display| format!("cannot read {}: {why}", path.display());
    // A pipe would be empty the second time, or block.
    if !path.metadata().map_err(|why| unreadable(&why))?.is_file() {
        return Err(unreadable(&"it is not a regular file"));
    }
    std::fs::read(path).map_err(|why| unreadable(&why))
}

fn parse(path: &Path, content: &Result<Vec<u8>, String>) -> Result<Arc<Rules>, String> {
    let rules = Rules::parse(path, content.as_ref()?);
    let explained =
        |error: resmon_yaml::Error| [vec![error.message], error.hints].concat().join("; ");
    rules.map(Arc::new).map_err(explained)
}
