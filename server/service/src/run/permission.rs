//! What a run's providers may do, at the last moment before each call.

use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use resmon_model::call::{ProviderError, ProviderSpec};
use resmon_provider::{Permission, Result};
use resmon_store::{Lease, OUTAGE};
use tokio::time::{Instant, sleep};

use super::RunHandle;
use super::handle::Message;
use super::versions::ProviderVersions;

const POLL: Duration = Duration::from_millis(200);
const LOST: &str = "this daemon no longer holds the stack's lock";

pub struct RunPermission {
    pub run: Arc<RunHandle>,
    /// It leads nowhere in a preview.
    pub lease: Weak<Box<dyn Lease>>,
    pub versions: Arc<ProviderVersions>,
}

#[async_trait]
impl Permission for RunPermission {
    fn to_call(&self, spec: &ProviderSpec, version: &str, publisher: Option<&str>) -> Result<()> {
        publisher
            .map_or(Ok(()), |it| self.versions.admit_publisher(spec, it))
            .map_err(ProviderError::new)?;
        let notices = self.versions.admit(spec, version).map_err(ProviderError::new)?;
        notices.into_iter().for_each(|notice| self.run.send(Message::Notice(notice)));
        Ok(())
    }

    /// A lease that has lapsed is held again if the store comes back and nobody has taken it.
    async fn to_change(&self) -> Result<()> {
        let deadline = Instant::now() + OUTAGE;
        loop {
            match self.lease.upgrade().map(|lease| (lease.is_held(), lease.is_lost())) {
                Some((true, _)) => return Ok(()),
                Some((_, false)) if Instant::now() < deadline => self.run.note_silent_store(),
                _ => break self.run.stop(LOST),
            }
            if self.run.stopping.run_until_cancelled(sleep(POLL)).await.is_none() {
                break;
            }
        }
        Err(ProviderError::new(format!("not started, because {LOST}")))
    }
}
