//! `resmon stack tag`.

use resmon_proto::v1::SetTagRequest;

use crate::args::{Globals, TagCommand};
use crate::context::Context;
use crate::daemon::Daemon;
use crate::failure::{Failure, Result};
use crate::{attribution, compat, terminal, text};

/// Holds the stack's organization, unless the project or the environment names one.
pub const ORGANIZATION: &str = "resmon:organization";

pub async fn run(
    globals: &Globals,
    context: &Context,
    daemon: &Daemon,
    command: TagCommand,
) -> Result<()> {
    compat::require_current(&daemon.connection, "`stack tag`").await?;
    let stacks = context.stacks(daemon).await?;
    let tags = &context.find(&stacks).ok_or_else(|| context.no_such_stack(&stacks))?.tags;
    let (name, value) = match command {
        TagCommand::Set { name, value } => (name, Some(value)),
        TagCommand::Rm { name } => (name, None),
        TagCommand::Get { name } => {
            let missing = || Failure::failed(format!("{} has no tag `{name}`", context.stack));
            let missing = || missing().suggest(&name, tags.keys().map(String::as_str));
            return terminal::print_value(tags.get(&name).ok_or_else(missing)?);
        }
        TagCommand::Ls(format) if format.json => return terminal::print_json(tags),
        TagCommand::Ls(_) => {
            let rows =
                Vec::from_iter(tags.iter().map(|(name, value)| [name.clone(), value.clone()]));
            return terminal::print(&text::table(["NAME", "VALUE"], &rows));
        }
    };
    if tags.get(&name) != value.as_ref() {
        let attribution = attribution::gather(globals, context).await;
        let request = SetTagRequest { stack: context.wire_name(), name, value, attribution };
        daemon.connection.stacks().set_tag(request).await?;
    }
    Ok(())
}

/// Programs build names from it, so two answers are an error, and not a choice. `spelled` is the
/// one in the stack's name.
pub fn organization(
    context: &Context,
    spelled: Option<&String>,
    tagged: Option<String>,
) -> Result<Option<String>> {
    let set =
        crate::variable("RESMON_ORGANIZATION").or(context.project.organization.clone()).or(tagged);
    match (set, spelled) {
        (Some(set), Some(spelled)) if set != *spelled => Err(Failure::invalid(format!(
            "the stack's name has the organization `{spelled}`, but `{set}` is set for it"
        ))
        .hint(format!(
            "correct the name, or RESMON_ORGANIZATION, `organization` in resmon.yaml or the tag `{ORGANIZATION}`"
        ))),
        (set, spelled) => Ok(set.or(spelled.cloned())),
    }
}
