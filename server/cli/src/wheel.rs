//! The Python environment that a wheel has installed this command into, along with the SDK.

use std::env;
use std::ffi::OsString;

use crate::variable;

/// A `PATH` on which `python3` is that environment's. `None` if there is no such environment, or
/// if the user has activated one.
pub fn search_path() -> Option<(&'static str, OsString)> {
    let own = env::current_exe().ok()?.canonicalize().ok()?;
    let scripts = own.parent()?;
    let is_chosen = variable("VIRTUAL_ENV").or(variable("CONDA_PREFIX")).is_some();
    if is_chosen || !scripts.parent()?.join("pyvenv.cfg").is_file() {
        return None;
    }
    let usual = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths([scripts.to_owned()].into_iter().chain(env::split_paths(&usual)));
    Some(("PATH", path.ok()?))
}
