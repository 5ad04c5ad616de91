//! Whether a run may begin at all, and where its providers will run.

use resmon_identity::Role;
use tokio::sync::OwnedSemaphorePermit;

use super::{Registry, RunRequest};
use crate::access::Access;
use crate::shared::Shared;
use crate::{Caller, Result, Workspace};

pub struct Admitted {
    pub workspace: Workspace,
    pub access: Access,
    /// Whether the client is elsewhere, and has said where its files are.
    pub has_job: bool,
    /// Its place among `--max-runs`. A scheduled check takes none from a deploy.
    pub permit: Option<OwnedSemaphorePermit>,
}

pub fn admit(
    shared: &Shared,
    registry: &Registry,
    caller: &Caller,
    request: &mut RunRequest,
) -> Result<Admitted> {
    let stack = Some(&request.stack);
    let role = if request.is_preview() { Role::Plan } else { Role::Deploy };
    caller.authorize(request.operation(), role, stack)?;
    if request.options.report_secrets {
        caller.authorize("--show-secrets", Role::Deploy, stack)?;
    }
    request.options.withholds_secrets = !caller.may_have_secrets(&request.stack);
    shared.check_serving()?;
    let permit = request.scheduled.is_none().then(|| registry.admit()).transpose()?;
    let mut access = shared.access(caller, &request.stack);
    let mut workspace = access.workspace(request.workspace.take())?;
    let job = request.job.take().filter(|_| !caller.is_local());
    let has_job = job.is_some() && request.scheduled.is_none();
    if let Some(job) = job
        && shared.jobs.admit(job, &mut workspace)?
    {
        access = access.in_job(workspace.directory.clone(), shared.jobs.clone());
    }
    if request.provider_lock.is_none() && caller.is_local() {
        request.provider_lock = workspace.lock()?;
    }
    Ok(Admitted { workspace, access, has_job, permit })
}
