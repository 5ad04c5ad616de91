//! Only a configuration's files say what a destroy must spare. The stack does not.

use resmon_model::{TerraformAddress, Urn};
use tonic::Code;

use super::Ownership;
use crate::context::Context;
use crate::daemon::Daemon;
use crate::failure::{Failure, Result};

const SKIPPED: &str =
    "`prevent_destroy`, `removed` blocks, `destroy = false` and destroy provisioners";

/// Refuses to destroy a configuration's stack without its files, or warns if that was asked for.
/// `evaluates` tells whether the run executes some configuration, and `asked` is `--run-program`.
pub async fn check_unguarded_destroy(
    context: &Context,
    daemon: &Daemon,
    ownership: &Ownership,
    evaluates: bool,
    asked: Option<bool>,
) -> Result<Option<Failure>> {
    let is_guarded = evaluates && (asked == Some(true) || ownership.is_at_home(context));
    if is_guarded || !is_of_configuration(context, daemon).await? {
        return Ok(None);
    }
    let stack = &context.stack;
    if asked == Some(false) {
        return Ok(Some(Failure::failed(format!(
            "--run-program=false skips the configuration's {SKIPPED}, and deletes what they would \
             keep in {stack}"
        ))));
    }
    let mut refusal = Failure::invalid(format!(
        "{stack} was built from a Terraform configuration, and without that a destroy would skip \
         its {SKIPPED}"
    ))
    .hint("run this in the configuration's folder, or name the folder with -C");
    if evaluates {
        let folder = context.project.root.display();
        refusal = refusal.hint(format!("if it is the one in {folder}, add --run-program"));
    }
    Err(refusal.hint("to delete everything all the same, add --run-program=false"))
}

async fn is_of_configuration(context: &Context, daemon: &Daemon) -> Result<bool> {
    let request = crate::entries::request(context, "");
    let mut entries = match daemon.connection.stacks().list_entries(request).await {
        Err(status) if status.code() == Code::NotFound => return Ok(false),
        response => response?.into_inner(),
    };
    while let Some(batch) = entries.message().await? {
        if batch.entries.iter().filter_map(|it| Urn::parse(&it.urn).ok()).any(has_hcl_name) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn has_hcl_name(urn: Urn) -> bool {
    match urn.is_provider() {
        true => urn.package().starts_with("tf-") && urn.name().contains("provider[\""),
        false => TerraformAddress::of(&urn).is_some(),
    }
}
