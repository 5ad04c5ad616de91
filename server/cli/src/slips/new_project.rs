//! `resmon new` names a project after its folder, and another project may have that name.

use super::owners::vouch;
use crate::context::Context;
use crate::daemon::Daemon;
use crate::failure::{Failure, Result};

/// An error if a project that has never been deployed finds resources under its name.
pub async fn check_new_project(context: &Context, daemon: &Daemon) -> Result<()> {
    if !context.workspace.is_new || context.qualified {
        return Ok(());
    }
    let name = context.stack.project();
    let stacks = daemon.stacks(name, "").await?;
    let Some(built) = stacks.iter().find(|it| it.entries > 0).and_then(|it| it.name.as_ref())
    else {
        return Ok(());
    };
    Err(Failure::invalid(format!(
        "this project is new, but another called {name} has resources in {name}/{}",
        built.stack
    ))
    .hint("to keep the two apart, change `name` in resmon.yaml")
    .hint(vouch(context)))
}
