//! Guards for a script that names a `file://` backend, whose stacks are in resmon's store anyway.
//!
//! The script expects two things that the store does not give: that the folder alone keeps a stack,
//! and that stacks of one name in two folders are two stacks.

use std::fs;
use std::path::PathBuf;

use resmon_proto::v1::StackInfo;

use super::backend;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::files::{self, Readers};

const TAG: &str = "resmon:backend";

pub fn tag(context: &Context) -> (&'static str, Option<String>) {
    (TAG, backend::folder(&context.project).map(|it| it.display().to_string()))
}

pub fn check_is_its_own(context: &Context, stack: &StackInfo) -> Result<()> {
    match (stack.tags.get(TAG), tag(context).1) {
        (Some(own), Some(named)) if *own != named => Err(Failure::failed(format!(
            "{} was made for the backend in {own}, and this command names the one in {named}",
            context.stack
        ))
        .hint("to keep their stacks apart, give each backend its own RESMON_STORE")
        .hint(format!("if the folder has moved: `resmon stack tag rm {TAG}`"))),
        _ => Ok(()),
    }
}

pub fn check_is_new(context: &Context) -> Result<()> {
    let Some(mark) = mark(context).filter(|it| it.exists()) else { return Ok(()) };
    Err(Failure::failed(format!(
        "{} was made for this backend before, and this store lacks it, so a new one would build a \
         second copy of everything",
        context.stack
    ))
    .hint("name the store that has it, with `store` in resmon.yaml or RESMON_STORE")
    .hint(format!("if it has been removed, delete {}", mark.display())))
}

pub fn note(context: &Context) -> Result<()> {
    let Some(mark) = mark(context) else { return Ok(()) };
    let folder = mark.parent().unwrap_or(&mark);
    fs::create_dir_all(folder).map_err(|error| Failure::unwritable(folder, error))?;
    files::write(&mark, b"This stack is in resmon's store.\n", Readers::Anyone)
}

pub fn forget(context: &Context) -> Result<()> {
    mark(context).map_or(Ok(()), |mark| files::remove(&mark))
}

fn mark(context: &Context) -> Option<PathBuf> {
    let (project, stack) = (context.stack.project(), context.stack.stack());
    let folder = backend::folder(&context.project)?;
    Some(folder.join(format!(".resmon-stacks/{project}/{stack}.txt")))
}
