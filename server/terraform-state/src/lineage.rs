//! Where a stack stands in the line of state files that Terraform and resmon have written of it.

use resmon_model::{Header, State};
use resmon_provider_terraform::uuid;
use sha2::{Digest, Sha256};

#[derive(Debug, thiserror::Error)]
pub enum NotNewer {
    #[error(
        "the state file has another lineage than the stack, so it may be that of another \
         deployment. Pass --force to put it in place of what the stack has recorded"
    )]
    OtherLineage,
    #[error(
        "the state file has the serial {file}, and the stack has come to {stack}, so the file may \
         lack newer values. Pass --force to put it in place of what the stack has recorded"
    )]
    Stale { file: u64, stack: u64 },
}

/// Whether the state that a file has given may follow `old` without losing what that knows.
pub fn check_newer(old: &State, new: &State) -> Result<(), NotNewer> {
    if !old.entries().any(|entry| entry.owns_object()) {
        return Ok(());
    }
    let (old, new) = (old.header(), new.header());
    if lineage(old) != lineage(new) {
        return Err(NotNewer::OtherLineage);
    }
    let (file, stack) = (new.terraform.as_ref().map_or(0, |it| it.serial), serial(old));
    let is_repeat =
        old.terraform.as_ref().is_some_and(|it| it.serial == file && it.imported_at == old.version);
    if file < stack && !is_repeat { Err(NotNewer::Stale { file, stack }) } else { Ok(()) }
}

/// Above that of the import, and of any export before the last commit.
pub fn serial(header: &Header) -> u64 {
    let (serial, since) =
        header.terraform.as_ref().map_or((0, 0), |it| (it.serial, it.imported_at));
    serial.saturating_add(header.version.saturating_sub(since) + 1)
}

/// A stack that came from no file has one of its own, for life.
pub fn lineage(header: &Header) -> String {
    if let Some(origin) = header.terraform.as_ref().filter(|it| !it.lineage.is_empty()) {
        return origin.lineage.clone();
    }
    let digest = Sha256::new().chain_update("lineage").chain_update(header.salt).finalize();
    uuid(std::array::from_fn(|index| digest[index]))
}
