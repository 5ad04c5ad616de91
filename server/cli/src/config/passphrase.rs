//! The passphrase of secure config values, and of secrets in an exported state.

use std::path::Path;

use crate::failure::{Failure, Result};
use crate::{files, terminal};

pub const HOW_TO_GIVE: &str = "set RESMON_CONFIG_PASSPHRASE or PULUMI_CONFIG_PASSPHRASE, \
                               or either with _FILE at its end to name a file";

/// An empty passphrase is a passphrase, as it is for Pulumi.
pub fn from_env() -> Result<Option<String>> {
    for name in ["RESMON_CONFIG_PASSPHRASE", "PULUMI_CONFIG_PASSPHRASE"] {
        let (direct, file) = (std::env::var(name).ok(), crate::variable(&format!("{name}_FILE")));
        match (direct, file) {
            (Some(direct), file) if !direct.is_empty() || file.is_none() => {
                return Ok(Some(direct));
            }
            (_, Some(file)) => return read(Path::new(&file)).map(Some),
            _ => {}
        }
    }
    Ok(None)
}

fn read(path: &Path) -> Result<String> {
    let text = files::read_text(path)?.ok_or_else(|| Failure::unreadable(path, "no such file"))?;
    Ok(text.trim().into())
}

/// The passphrase that the secure values in `file` have.
pub fn existing(file: &Path, interactive: bool) -> Result<String> {
    let ask = || terminal::ask_secretly("Passphrase for the stack's secure config:");
    from_env()?.or_else(|| interactive.then(ask).flatten()).ok_or_else(|| {
        Failure::invalid(format!("the secure values in {} need a passphrase", file.display()))
            .hint(HOW_TO_GIVE)
    })
}

/// The passphrase for the first secure value in `file`.
pub fn new(file: &Path, interactive: bool) -> Result<String> {
    let passphrase = existing(file, interactive)?;
    if from_env()?.is_some() { Ok(passphrase) } else { confirmed(passphrase) }
}

/// One that is to stand beside another, or in its place.
pub fn replacement(interactive: bool) -> Result<String> {
    if let Some(given) = crate::variable("RESMON_NEW_PASSPHRASE") {
        return Ok(given);
    }
    let typed = interactive.then(|| terminal::ask_secretly("The new passphrase:")).flatten();
    confirmed(
        typed
            .ok_or_else(|| Failure::invalid("give the new passphrase in RESMON_NEW_PASSPHRASE"))?,
    )
}

fn confirmed(passphrase: String) -> Result<String> {
    if terminal::ask_secretly("The same again:").as_ref() != Some(&passphrase) {
        return Err(Failure::invalid("the two passphrases differ"));
    }
    Ok(passphrase)
}
