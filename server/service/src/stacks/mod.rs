//! The calls that make and read stacks outside a run. [`Edits`] has those that change one.

mod editor;
mod edits;
mod entries;
mod marks;
mod moving;
mod restore;
mod terraform;
mod transfer;

use std::collections::BTreeMap;
use std::sync::Arc;

use resmon_identity::Role;
use resmon_model::{StackName, State};
pub use resmon_pulumi_state::{Passphrase, WrappedKey};
use resmon_store::{StackSummary, StoreError};
pub use resmon_terraform_state::Exported;

pub use self::edits::Edits;
pub use self::entries::{EntryQuery, ListedEntry, PendingReason, ShownEntry};
pub(crate) use self::marks::mark_echoes;
pub use self::moving::Moved;
pub use self::restore::Restore;
use self::restore::read_at;
pub use self::transfer::{Export, Format, Import, Imported};
use crate::report::{self, Secrets};
use crate::run::veil;
use crate::shared::Shared;
use crate::{Caller, DEFAULT_STACK, Error, ErrorKind, Result, locking};

pub struct Stacks {
    shared: Arc<Shared>,
    store_identity: String,
}

impl Stacks {
    pub(crate) fn new(shared: Arc<Shared>, store_identity: String) -> Self {
        Self { shared, store_identity }
    }

    /// The store's name, and its identity. That can hold a password, so only a local caller is told.
    pub fn store(&self, caller: &Caller) -> Result<(String, Option<&str>)> {
        caller.authorize("get store", Role::Read, None)?;
        let identity = self.store_identity.as_str();
        Ok((resmon_store::name_of(identity), caller.is_local().then_some(identity)))
    }

    pub async fn create(&self, caller: &Caller, stack: &StackName) -> Result<()> {
        caller.authorize("stack init", Role::Deploy, Some(stack))?;
        Ok(self.shared.store.create(stack).await?)
    }

    /// The stacks of one project, or of all. With `only`, just that one of the project's.
    pub async fn list(
        &self,
        caller: &Caller,
        project: Option<&str>,
        only: Option<&str>,
    ) -> Result<Vec<StackSummary>> {
        caller.authorize("stack ls", Role::Read, None)?;
        let named = project.map(|project| StackName::new(project, only.unwrap_or(DEFAULT_STACK)));
        if let Some(stack) = named.transpose().map_err(Error::invalid)?.filter(|_| only.is_some()) {
            match self.shared.store.summary(&stack).await {
                _ if !caller.may_read(&stack) => return Ok(Vec::new()),
                Ok(summary) => return Ok(vec![summary]),
                Err(StoreError::NoStack(_)) => return Ok(Vec::new()),
                // A listing says what is wrong with it.
                Err(_) => {}
            }
        }
        let mut stacks = self.shared.store.list(project).await?;
        stacks.retain(|stack| caller.may_read(&stack.name));
        Ok(stacks)
    }

    pub fn config_key(&self, caller: &Caller, stack: &StackName) -> Result<[u8; 32]> {
        caller.authorize("secure config", Role::Deploy, Some(stack))?;
        Ok(self.shared.store.keys().for_config(stack))
    }

    pub async fn outputs(
        &self,
        caller: &Caller,
        stack: &StackName,
        show_secrets: bool,
    ) -> Result<BTreeMap<String, report::Value>> {
        authorize_look(caller, "stack output", stack, show_secrets)?;
        let mut state = self.read(stack).await?;
        if !caller.may_have_secrets(stack) {
            veil::mark_copies(&mut state);
        }
        let mut secrets = if show_secrets { Secrets::Shown } else { Secrets::Withheld };
        Ok(secrets.properties(state.outputs()))
    }

    /// Every entry, each after those that it depends on.
    pub async fn entries(&self, caller: &Caller, mut query: EntryQuery) -> Result<Vec<ShownEntry>> {
        authorize_look(caller, "state list", &query.stack, query.show_secrets)?;
        let mut state = self.read(&query.stack).await?;
        veil::drop_foreign(&mut state, &query.stack, caller);
        if query.with_values && !query.show_secrets {
            if state.header().terraform.is_some() {
                let access = self.shared.access(caller, &query.stack);
                let path = transfer::search_path(&access, query.workspace.take())?;
                marks::mark_all_sensitive(&mut state, &self.shared.terraform, &access, &path)
                    .await?;
            }
            marks::mark_echoes(&mut state);
        }
        entries::shown(&state, &query)
    }

    /// What is marked, queued for deletion or in doubt.
    pub async fn pending(&self, caller: &Caller, stack: &StackName) -> Result<Vec<ListedEntry>> {
        caller.authorize("state pending", Role::Read, Some(stack))?;
        Ok(entries::pending(&self.read(stack).await?, caller.may_have_secrets(stack)))
    }

    /// What is wrong with the stored state.
    pub async fn check(&self, caller: &Caller, stack: &StackName) -> Result<Vec<String>> {
        caller.authorize("state check", Role::Read, Some(stack))?;
        match self.read(stack).await {
            Ok(state) => {
                let unfinished = locking::check_no_transfer(&state).err().map(|it| it.message);
                Ok(state.violations().iter().map(ToString::to_string).chain(unfinished).collect())
            }
            Err(Error { kind: ErrorKind::Damaged, message }) => Ok(vec![message]),
            Err(other) => Err(other),
        }
    }

    pub async fn export(&self, caller: &Caller, export: Export) -> Result<Exported> {
        // The caller chooses the passphrase.
        caller.authorize("stack export", Role::Deploy, Some(&export.stack))?;
        let mut state = match &export.run {
            Some(run) => read_at(&*self.shared.store, &export.stack, run).await?,
            None => self.read(&export.stack).await?,
        };
        veil::drop_foreign(&mut state, &export.stack, caller);
        let unfinished = locking::check_no_transfer(&state).err();
        let mut exported = export.write(state, &self.shared, caller).await?;
        exported.warnings.extend(unfinished.map(|error| error.message));
        Ok(exported)
    }

    async fn read(&self, stack: &StackName) -> Result<State> {
        match self.shared.store.read(stack).await {
            Ok(state) => Ok(state),
            Err(error) => Err(locking::explain(&*self.shared.store, error).await),
        }
    }
}

pub fn tags(stack: &StackSummary) -> BTreeMap<String, String> {
    crate::notes::Notes::read(&stack.notes).tags
}

fn authorize_look(
    caller: &Caller,
    call: &str,
    stack: &StackName,
    show_secrets: bool,
) -> Result<()> {
    match show_secrets {
        true => caller.authorize(&format!("{call} --show-secrets"), Role::Deploy, Some(stack)),
        false => caller.authorize(call, Role::Read, Some(stack)),
    }
}
