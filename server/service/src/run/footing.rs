//! What a run stands on: its stack's lock or, for a preview, one reading of the state.

use std::sync::{Arc, Weak};
use std::time::Duration;

use prost::Message;
use resmon_engine::{Mode, Outcome, Problem};
use resmon_model::{Change, Header, StackName, State};
use resmon_store::{Lease, RunRecord, Store, StoreError};

use super::RunRequest;
use crate::locking::{self, Claim};
use crate::notes::Notes;
use crate::{Error, Result};

pub struct Footing {
    store: Arc<dyn Store>,
    stack: StackName,
    /// `None` in a preview.
    lease: Option<Arc<Box<dyn Lease>>>,
    may_create: bool,
    /// Whether the run has made its stack before anyone has agreed to a change.
    is_tentative: bool,
}

/// The state that a run begins with.
pub struct Ground {
    pub state: State,
    pub warnings: Vec<Problem>,
    /// That of a stack which is previewed before it exists.
    pub unborn: Option<Header>,
}

/// How a run asks for its stack.
pub struct Terms {
    stack: StackName,
    create: bool,
    mode: Mode,
    checks_drift: bool,
    operation: &'static str,
    user: String,
    pub lock_timeout: Duration,
}

impl Terms {
    pub fn of(request: &RunRequest) -> Self {
        Self {
            stack: request.stack.clone(),
            create: request.create,
            mode: request.options.mode,
            checks_drift: request.options.checks_drift,
            operation: request.operation(),
            user: request.attribution.user.clone(),
            lock_timeout: request.lock_timeout,
        }
    }
}

impl Footing {
    pub async fn take(store: Arc<dyn Store>, terms: &Terms, patience: Duration) -> Result<Self> {
        let Terms { stack, create, mode, operation, user, .. } = terms;
        let (mut lease, mut is_tentative) = (None, false);
        // A stack that is not there has no drift, but to say so would hide a typo.
        let may_create = locking::may_create(stack, *create) && !terms.checks_drift;
        let is_new =
            may_create && matches!(store.summary(stack).await, Err(StoreError::NoStack(_)));
        if is_new && !create {
            check_not_renamed(&*store, stack).await?;
        }
        if *mode == Mode::Preview {
            locking::wait_until_free(&*store, stack, patience).await;
        } else {
            is_tentative = *mode == Mode::PreviewThenAsk && is_new;
            // Not one that is removed or renamed while this waits for it.
            let create = *create || is_new;
            let claim = Claim { stack, purpose: operation, user, create, patience };
            lease = Some(Arc::new(locking::lock(&*store, claim).await?));
        }
        Ok(Self { store, stack: stack.clone(), lease, may_create, is_tentative })
    }

    pub async fn ground(&self) -> Result<Ground> {
        let Self { store, stack, .. } = self;
        let late =
            |warnings: Vec<String>| Vec::from_iter(warnings.into_iter().map(Problem::LateResult));
        if let Some(lease) = &self.lease {
            let state = locking::load_valid(&***lease, stack).await?;
            return Ok(Ground { state, warnings: late(lease.warnings()), unborn: None });
        }
        match store.foresee(stack).await {
            Ok((state, warnings)) => {
                let mut warnings = late(warnings);
                warnings.extend(store.holder(stack).await?.map(Problem::PreviewBesideRun));
                Ok(Ground { state: locking::usable(state, stack)?, warnings, unborn: None })
            }
            Err(StoreError::NoStack(_)) if self.may_create => {
                let header = resmon_store::new_header()?;
                Ok(Ground {
                    state: State::new(header.salt),
                    warnings: Vec::new(),
                    unborn: Some(header),
                })
            }
            Err(error) => Err(locking::explain(&**store, error).await),
        }
    }

    pub fn lease(&self) -> Weak<Box<dyn Lease>> {
        self.lease.as_ref().map(Arc::downgrade).unwrap_or_default()
    }

    pub async fn commit(&self, changes: Vec<Change>) -> Result<(), String> {
        let lease = self.lease.as_ref().ok_or("a preview changes nothing")?;
        lease.commit(changes).await.map_err(|error| error.to_string())
    }

    pub fn notes(&self) -> Notes {
        self.lease.as_ref().map(|lease| Notes::read(&lease.notes())).unwrap_or_default()
    }

    /// The next commit writes them. Says whether they are new.
    pub fn set_notes(&self, notes: &Notes) -> bool {
        let Some(lease) = &self.lease else { return false };
        let (old, new) = (lease.notes(), notes.encode_to_vec());
        let is_new = old != new;
        lease.set_notes(new);
        is_new
    }

    pub async fn record_start(&self, record: RunRecord) -> Result<()> {
        match &self.lease {
            Some(lease) => Ok(lease.record_run(record).await?),
            None => Ok(()),
        }
    }

    /// Makes a stack that has been previewed. A saved plan is of no use without it.
    pub async fn give_birth(&self, header: Header, saves_plan: bool) -> Result<()> {
        match self.store.create_with(&self.stack, header).await {
            Err(error) if saves_plan => Err(Error::refused(format!(
                "no plan was saved, because {} could not be made for it: {error}",
                self.stack
            ))),
            _ => Ok(()),
        }
    }

    /// A preview by one who may only read leaves no trace, and that is no fault.
    pub async fn record_end(&self, record: RunRecord) -> Result<(), StoreError> {
        match &self.lease {
            Some(lease) => lease.record_run(record).await,
            None => match self.store.record_preview(&self.stack, record).await {
                Err(StoreError::Denied(_) | StoreError::NoStack(_)) => Ok(()),
                recorded => recorded,
            },
        }
    }

    /// For a run that does not begin after all.
    pub async fn give_up(self) {
        self.leave(Outcome::Failed).await;
    }

    pub async fn leave(self, outcome: Outcome) {
        let Some(lease) = self.lease.and_then(Arc::into_inner) else { return };
        let is_empty =
            |state: State| state.entries().next().is_none() && state.intents().is_empty();
        if !(self.is_tentative
            && outcome == Outcome::Failed
            && lease.load().await.is_ok_and(is_empty))
        {
            return lease.release().await;
        }
        if let Err(error) = lease.remove().await {
            tracing::warn!(%error, "the empty stack of a failed run stays");
        }
    }
}

/// A checkout that has not heard of a rename would build a second copy under the old name.
async fn check_not_renamed(store: &dyn Store, stack: &StackName) -> Result<()> {
    let name = stack.to_string();
    match store.list(None).await?.iter().find(|it| it.former_names.contains(&name)) {
        Some(renamed) => Err(Error::refused(format!(
            "{stack} has been renamed to {}. Use that stack, or add --create to start a new {stack}",
            renamed.name
        ))),
        None => Ok(()),
    }
}
