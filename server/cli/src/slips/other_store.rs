//! Notices that a run is not in the store that its project file names.

use resmon_daemon::Storage;

use crate::context::Context;
use crate::failure::{Failure, Result};

/// Gives a warning. `would_build` says that the run is about to make its stack unasked, which it
/// must not do merely because some daemon has another store.
pub fn check_store(context: &Context, store: &str, would_build: bool) -> Result<Option<Failure>> {
    let Some(named) = &context.project.store else { return Ok(None) };
    let storage = Storage { store: Some(named.clone()), key_file: None };
    let named = resmon_daemon::store_name(&storage.identity());
    if named == store {
        return Ok(None);
    }
    let failure =
        Failure::failed(format!("the project file names the store {named}, but this is {store}"));
    if would_build && crate::variable("RESMON_ADDR").is_some() {
        let init = format!("`resmon stack init {}`", context.argument());
        return Err(failure
            .hint("unset RESMON_ADDR, or start that daemon with the project's store")
            .hint(format!("to start afresh in this one: {init}")));
    }
    Ok(Some(failure))
}
