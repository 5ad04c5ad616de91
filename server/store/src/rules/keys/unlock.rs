//! Finding the slot that the user's key opens, and saying why there is none.

use resmon_keys::{KeyService, KeySource, Material};

use super::slot::{Key, Slot};
use crate::StoreError;

/// With no key named, the services that the store names are asked too. `profile` is one of AWS's.
pub async fn unlock<'a>(
    slots: &'a [Slot],
    source: &KeySource,
    profile: Option<&str>,
) -> Result<(&'a Slot, Material), StoreError> {
    let (mut failures, is_named) = (Vec::new(), !matches!(source, KeySource::DefaultFile(_)));
    let services = slots.iter().filter(|_| !is_named).filter_map(|it| Some((it, it.guard.url()?)));
    match with_key(slots, source).await {
        Ok(opened) => return Ok(opened),
        Err(failure) => failures.push(failure.to_string()),
    }
    for (slot, url) in services {
        match async { KeyService::stored(url, profile)?.decrypt(&slot.data_key).await }.await {
            Ok(data_key) => return Ok((slot, data_key)),
            Err(failure) => failures.push(failure.to_string()),
        }
    }
    if !is_named && slots.iter().all(|slot| slot.guard.url().is_some()) {
        failures.remove(0);
    }
    if slots.len() > 1 {
        let all = slots.iter().map(|slot| format!("{} ({})", slot.name, slot.guard.kind()));
        failures.push(format!("The store's keys are {}", Vec::from_iter(all).join(", ")));
    }
    Err(StoreError::Key(failures.join("\n")))
}

async fn with_key<'a>(
    slots: &'a [Slot],
    source: &KeySource,
) -> Result<(&'a Slot, Material), StoreError> {
    if !slots.iter().any(|slot| slot.guard.suits(source)) {
        return Err(StoreError::Key(other_kind(slots, source)));
    }
    let (key, mut failure) = (Key::fetch(source).await?, None);
    for slot in slots.iter().filter(|slot| slot.guard.suits(source)) {
        match key.unlock(slot).await {
            Ok(Some(data_key)) => return Ok((slot, data_key)),
            Ok(None) => {}
            Err(error) => failure = Some(error),
        }
    }
    Err(failure.unwrap_or_else(|| StoreError::Key(wrong_key(source))))
}

fn other_kind(slots: &[Slot], source: &KeySource) -> String {
    let has_passphrase = slots.iter().any(|slot| slot.guard.kind() == "passphrase");
    match source {
        KeySource::Passphrase(_) => "no key of this store is a passphrase: unset RESMON_PASSPHRASE",
        KeySource::Service(_) => "no key of this store is kept by that service: unset RESMON_KEY",
        KeySource::DefaultFile(_) => "this store needs a passphrase: set RESMON_PASSPHRASE",
        _ if has_passphrase => {
            "no key of this store is a file: set RESMON_PASSPHRASE, and name no other"
        }
        _ => "no key of this store is a file: leave out --key-file, RESMON_KEY_FILE and RESMON_KEY",
    }
    .into()
}

fn wrong_key(source: &KeySource) -> String {
    match source {
        KeySource::Passphrase(_) => {
            "wrong passphrase: set RESMON_PASSPHRASE to one of this store's".into()
        }
        KeySource::File(path) | KeySource::DefaultFile(path) => format!(
            "wrong key: {} is not one of this store's. Name its key file with --key-file",
            path.display()
        ),
        _ => "wrong key: RESMON_KEY does not give one of this store's".into(),
    }
}
