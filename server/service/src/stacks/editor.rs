//! Changes outside a run. Each is made under the stack's lock, and is in its history.

use std::sync::Arc;
use std::time::Duration;

use resmon_model::{StackName, Urn};
use resmon_store::Lease;

use crate::locking::{self, Claim};
use crate::report::history::Recorder;
use crate::report::{Attribution, attribution};
use crate::shared::Shared;
use crate::{Caller, Error, Result, random};

/// One caller's one command.
pub struct Editor {
    pub shared: Arc<Shared>,
    pub caller: Caller,
    pub attribution: Attribution,
    /// As the command is typed: `state delete`.
    pub operation: &'static str,
}

impl Editor {
    pub fn claim<'a>(&'a self, stack: &'a StackName) -> Claim<'a> {
        let (purpose, user) = (self.operation, &self.attribution.user);
        Claim { stack, purpose, user, create: false, patience: Duration::ZERO }
    }

    pub async fn lock(&self, stack: &StackName) -> Result<Box<dyn Lease>> {
        locking::lock(&*self.shared.store, self.claim(stack)).await
    }

    /// Does `write` between its two lines of history, so that not even a crash can hide it. The
    /// state must have been loaded.
    pub async fn record<E: Into<Error>>(
        &self,
        lease: &dyn Lease,
        entry: HistoryEntry<'_>,
        write: impl Future<Output = Result<(), E>>,
    ) -> Result<()> {
        let (id, Self { operation, caller, .. }) = (random::hex::<8>(), self);
        let info = attribution::begun(&id, entry.stack, operation, caller, &self.attribution);
        let mut recorder = Recorder::of_edit(info, entry.detail, entry.urns);
        lease.record_run(recorder.record()).await?;
        let written = write.await.map_err(Into::into);
        recorder.end_edit(written.is_ok());
        if let Err(error) = lease.record_run(recorder.record()).await {
            tracing::warn!(stack = %entry.stack, %error, "the end of an edit is not in the history");
        }
        written
    }
}

pub struct HistoryEntry<'a> {
    pub stack: &'a StackName,
    /// What the operation and the URNs leave unsaid.
    pub detail: String,
    pub urns: &'a [Urn],
}
