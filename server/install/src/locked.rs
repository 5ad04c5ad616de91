//! Which of the entries of `resmon.lock` a provider takes.

use resmon_model::{LockedProvider, ProviderLock};

use crate::{Error, Version, version};

/// The newest of a package's entries that `admits` takes.
pub fn locked<'a>(
    lock: &'a ProviderLock,
    package: &'a str,
    admits: impl Fn(&LockedProvider, &Version) -> bool,
) -> Result<Option<(&'a LockedProvider, Version)>, Error> {
    let mut admitted = Vec::new();
    for entry in lock.of(package) {
        let version = version::exact(&entry.version).ok_or_else(|| {
            let (file, text) = (ProviderLock::FILE, &entry.version);
            Error::Request(format!("{file} has {text:?} for a version of {package}"))
        })?;
        admitted.extend(admits(entry, &version).then_some((entry, version)));
    }
    Ok(admitted.into_iter().max_by(|a, b| a.1.cmp(&b.1)))
}
