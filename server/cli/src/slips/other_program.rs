//! A folder is an HCL project for having .tf files, which may not be what its user means to run.

use std::path::Path;

use resmon_model::{TerraformAddress, Urn};
use resmon_proto::v1::ResourceKind;
use tonic::Code;

use super::owners::vouch;
use crate::context::Context;
use crate::daemon::Daemon;
use crate::failure::{Failure, Result};
use crate::hcl;
use crate::hints::{flag, path_text};
use crate::project::{Program, Project, Workspace};

/// A doubt if the stack has objects, and none of them came from a configuration.
pub async fn built_by_another(context: &Context, daemon: &Daemon) -> Result<Option<Failure>> {
    if context.project.program != Some(Program::Hcl { declared: false }) {
        return Ok(None);
    }
    let request = crate::entries::request(context, "");
    let mut entries = match daemon.connection.stacks().list_entries(request).await {
        Err(status) if status.code() == Code::NotFound => return Ok(None),
        response => response?.into_inner(),
    };
    let mut has_objects = false;
    while let Some(batch) = entries.message().await? {
        for entry in batch.entries.iter().filter(|entry| entry.kind() == ResourceKind::Managed) {
            if Urn::parse(&entry.urn).is_ok_and(|urn| TerraformAddress::of(&urn).is_some()) {
                return Ok(None);
            }
            has_objects = true;
        }
    }
    let doubt = Failure::invalid(format!(
        "{} was made by another program than the configuration in {}",
        context.stack,
        context.project.root.display()
    ));
    let doubt = doubt.hint("to run that program: `resmon up -- COMMAND`").hint(vouch(context));
    Ok(has_objects.then_some(doubt))
}

/// Says so if the command's folder has a configuration, and a project file above it wins.
pub fn passed_over(context: &Context) -> Option<Failure> {
    let Context { folder, project, .. } = context;
    let file = project.file.as_ref()?;
    (*folder != project.root && hcl::has_files(folder)).then(|| {
        Failure::invalid(format!(
            "the configuration in {} is no project, since {} is above it",
            folder.display(),
            file.display()
        ))
        .hint("to make it one, write a resmon.yaml beside it with a `name` of its own")
    })
}

/// Says so if the project may be only a module, of one that resmon knows in a folder above.
pub fn taken_for_root(context: &Context) -> Option<Failure> {
    let is_known = |folder: &&Path| {
        let open = |project| Workspace::open(&resmon_daemon::home(), &project);
        hcl::has_files(folder) && Project::find(folder).and_then(open).is_ok_and(|it| it.is_known())
    };
    if context.project.file.is_some() {
        return None;
    }
    let above = path_text(context.project.root.ancestors().skip(1).find(is_known)?);
    let warning = format!("this folder runs as a project of its own, and not as part of {above}");
    Some(Failure::failed(warning).hint(format!("if it is a module, use `{}`", flag("-C", &above))))
}
