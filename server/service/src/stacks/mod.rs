//! The calls that read and change a stack outside a run.

mod entries;
mod marks;
mod terraform;
mod transfer;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use resmon_engine::edit::{self, Edit};
use resmon_engine::transfer::check_removal;
use resmon_model::{Header, StackName, State, Urn};
use resmon_provider_terraform::SearchPath;
pub use resmon_pulumi_state::Passphrase;
use resmon_store::{Lease, StackSummary, StoreError};
pub use resmon_terraform_state::Exported;

pub use self::entries::{ListedEntry, PendingReason};
pub use self::transfer::{Export, Format, Import, Imported};
use crate::locking::{self, Claim};
use crate::report::{self, Secrets};
use crate::shared::Shared;
use crate::{Caller, DEFAULT_STACK, Error, ErrorKind, Result};

pub struct Stacks {
    shared: Arc<Shared>,
    store_identity: String,
}

impl Stacks {
    pub(crate) fn new(shared: Arc<Shared>, store_identity: String) -> Self {
        Self { shared, store_identity }
    }

    /// It can hold a password, so only a local caller is told.
    pub fn store_identity(&self, caller: &Caller) -> Option<&str> {
        caller.log_call("get store");
        caller.is_local().then_some(&self.store_identity)
    }

    /// The identity with no password, which any caller may know.
    pub fn store_name(&self, _: &Caller) -> String {
        resmon_store::name_of(&self.store_identity)
    }

    pub async fn create(&self, caller: &Caller, stack: &StackName) -> Result<()> {
        caller.log_call("create stack");
        Ok(self.shared.store.create(stack).await?)
    }

    /// The stacks of one project, or of all.
    pub async fn list(&self, caller: &Caller, project: Option<&str>) -> Result<Vec<StackSummary>> {
        caller.log_call("list stacks");
        if let Some(project) = project {
            StackName::new(project, DEFAULT_STACK).map_err(Error::invalid)?;
        }
        Ok(self.shared.store.list(project).await?)
    }

    /// With `force`, even if that forgets objects.
    pub async fn remove(&self, caller: &Caller, stack: &StackName, force: bool) -> Result<()> {
        caller.log_call("remove stack");
        self.locked(caller, stack, "stack rm", move |lease| remove(lease, force)).await
    }

    pub async fn outputs(
        &self,
        caller: &Caller,
        stack: &StackName,
        show_secrets: bool,
    ) -> Result<BTreeMap<String, report::Value>> {
        caller.log_call("get outputs");
        let state = self.read(stack).await?;
        let mut secrets = if show_secrets { Secrets::Shown } else { Secrets::Withheld };
        Ok(secrets.properties(state.outputs()))
    }

    /// Every entry, each after those that it depends on.
    pub async fn entries(&self, caller: &Caller, stack: &StackName) -> Result<Vec<ListedEntry>> {
        caller.log_call("list entries");
        Ok(entries::all(&self.read(stack).await?))
    }

    /// What is marked, queued for deletion or in doubt.
    pub async fn pending(&self, caller: &Caller, stack: &StackName) -> Result<Vec<ListedEntry>> {
        caller.log_call("list pending");
        Ok(entries::pending(&self.read(stack).await?))
    }

    /// What is wrong with the stored state.
    pub async fn check(&self, caller: &Caller, stack: &StackName) -> Result<Vec<String>> {
        caller.log_call("check stack");
        match self.read(stack).await {
            Ok(state) => Ok(state.violations().iter().map(ToString::to_string).collect()),
            Err(Error { kind: ErrorKind::Damaged, message }) => Ok(vec![message]),
            Err(other) => Err(other),
        }
    }

    /// Gives the URNs that changed.
    pub async fn edit(
        &self,
        caller: &Caller,
        stack: &StackName,
        resource: String,
        edit: Edit,
    ) -> Result<Vec<Urn>> {
        caller.log_call("edit state");
        let name = stack.clone();
        let work = move |lease: Box<dyn Lease>| async move {
            let urns = commit_edit(&*lease, &name, &resource, &edit).await;
            lease.release().await;
            urns
        };
        self.locked(caller, stack, "state", work).await
    }

    pub async fn export(&self, caller: &Caller, export: Export) -> Result<Exported> {
        caller.log_call("export stack");
        let state = self.read(&export.stack).await?;
        export.write(state, &self.shared, caller).await
    }

    pub async fn import(&self, caller: &Caller, mut import: Import) -> Result<Imported> {
        caller.log_call("import stack");
        let (stack, create) = (import.stack.clone(), import.create);
        let path = transfer::search_path(&self.shared.access(caller), import.workspace.take())?;
        let import = Arc::new(import);
        match self.import_into_existing(caller, &stack, import.clone(), path.clone()).await {
            Err(Error { kind: ErrorKind::NotFound, .. }) if locking::may_create(&stack, create) => {
            }
            result => return result,
        }
        // A deployment that is refused must not leave an empty stack behind.
        import.clone().parse(Header::default(), self.shared.limits).await?;
        match self.shared.store.create(&stack).await {
            Ok(()) | Err(StoreError::StackExists(_)) => {}
            Err(error) => return Err(error.into()),
        }
        self.import_into_existing(caller, &stack, import, path).await
    }

    async fn import_into_existing(
        &self,
        caller: &Caller,
        stack: &StackName,
        import: Arc<Import>,
        path: SearchPath,
    ) -> Result<Imported> {
        let (shared, importer) = (self.shared.clone(), caller.clone());
        let work = |lease: Box<dyn Lease>| async move {
            let imported = import.overwrite(&*lease, &shared, &importer, &path).await;
            lease.release().await;
            imported
        };
        self.locked(caller, stack, "stack import", work).await
    }

    async fn read(&self, stack: &StackName) -> Result<State> {
        match self.shared.store.read(stack).await {
            Ok(state) => Ok(state),
            Err(error) => Err(locking::explain(&*self.shared.store, error).await),
        }
    }

    /// Does `work` under the stack's lock, and to its end even if the caller leaves.
    async fn locked<T, F>(
        &self,
        caller: &Caller,
        stack: &StackName,
        purpose: &'static str,
        work: impl FnOnce(Box<dyn Lease>) -> F + Send + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send,
    {
        self.shared.check_serving()?;
        let (store, caller, stack) = (self.shared.store.clone(), caller.clone(), stack.clone());
        let task = self.shared.work.spawn(async move {
            let claim = Claim { stack: &stack, purpose, create: false, patience: Duration::ZERO };
            let result = work(locking::lock(&*store, claim).await?).await;
            tracing::info!(%stack, purpose, succeeded = result.is_ok(), %caller, "stack edited");
            result
        });
        task.await.unwrap_or_else(|_| Err(Error::call_panicked()))
    }
}

async fn commit_edit(
    lease: &dyn Lease,
    stack: &StackName,
    resource: &str,
    edit: &Edit,
) -> Result<Vec<Urn>> {
    let state = locking::load_valid(lease, stack).await?;
    let edited = edit::apply(state, resource, edit)?;
    if !edited.changes.is_empty() {
        lease.commit(edited.changes).await?;
    }
    Ok(edited.urns)
}

async fn remove(lease: Box<dyn Lease>, force: bool) -> Result<()> {
    if !force && let Err(refusal) = check_empty(&*lease).await {
        lease.release().await;
        return Err(refusal);
    }
    Ok(lease.remove().await?)
}

async fn check_empty(lease: &dyn Lease) -> Result<()> {
    Ok(check_removal(&lease.load().await?)?)
}
