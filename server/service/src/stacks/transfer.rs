//! A whole state, out and in, as Pulumi's deployment JSON or a Terraform state file.

use std::sync::Arc;

use resmon_engine::transfer::check_overwrite;
use resmon_model::{Change, Header, StackName, State};
use resmon_provider_terraform::SearchPath;
use resmon_pulumi_state::{ImportError, Passphrase, Secrets, WrappedKey};
use resmon_store::Lease;
use resmon_terraform_state::{Exported, check_newer, is_state_file};

use super::editor::{Editor, HistoryEntry};
use super::{marks, terraform};
use crate::access::Access;
use crate::shared::Shared;
use crate::{Caller, Error, Limits, Result, Workspace, locking, machine};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Pulumi,
    Terraform,
}

pub struct Export {
    pub stack: StackName,
    /// The run whose state is wanted, in place of the present one.
    pub run: Option<String>,
    pub format: Format,
    /// Says where Terraform providers are, as in a run.
    pub workspace: Option<Workspace>,
    /// Write secrets in the clear. Otherwise, a state with secrets needs a passphrase.
    pub show_secrets: bool,
    pub passphrase: Passphrase,
    /// That of the stack's Pulumi config file. `None` makes a new one.
    pub encryption_salt: Option<String>,
    /// In place of those two, with the key itself.
    pub wrapped_key: Option<(WrappedKey, Vec<u8>)>,
}

pub struct Import {
    pub stack: StackName,
    /// Make the stack if it does not exist.
    pub create: bool,
    /// Even if that forgets objects, or newer values.
    pub force: bool,
    pub passphrase: Passphrase,
    pub data_key: Option<Vec<u8>>,
    /// In either format.
    pub deployment: Vec<u8>,
    /// Says where Terraform providers are, as in a run.
    pub workspace: Option<Workspace>,
    /// The one that a Terraform state file belongs to. `None` for the default.
    pub terraform_workspace: Option<String>,
    /// Stands in for that one, and is no error with the other format.
    pub selected_terraform_workspace: Option<String>,
}

pub struct Imported {
    pub format: Format,
    /// For a Terraform state file, only those that have objects.
    pub entries: usize,
    pub has_objects: bool,
    pub warnings: Vec<String>,
}

pub(super) fn search_path(access: &Access, asked: Option<Workspace>) -> Result<SearchPath> {
    let workspace = access.workspace(asked)?;
    // The way out must not depend on a file that cannot be read.
    let lock = workspace.lock().unwrap_or_default();
    Ok(SearchPath::new(&workspace.environment, &workspace.directory).locked_by(lock))
}

impl Export {
    pub(super) async fn write(
        mut self,
        mut state: State,
        shared: &Shared,
        caller: &Caller,
    ) -> Result<Exported> {
        if self.format == Format::Terraform {
            let access = shared.access(caller, &self.stack);
            let path = search_path(&access, self.workspace.take())?;
            return terraform::write(state, self.show_secrets, &shared.terraform, &access, &path)
                .await;
        }
        // The import may not have had the providers, and an old file marks nothing itself.
        if !self.show_secrets && state.header().terraform.is_some() {
            let access = shared.access(caller, &self.stack);
            let path = search_path(&access, self.workspace.take())?;
            marks::mark_all_sensitive(&mut state, &shared.terraform, &access, &path).await?;
        }
        blocking(move || {
            let salt = self.encryption_salt.as_deref();
            let secrets = match (&self.wrapped_key, self.show_secrets) {
                (Some((key, _)), true) => Secrets::Wrapped { key, plain: None },
                (Some((key, plain)), false) => Secrets::Wrapped { key, plain: Some(plain) },
                (None, true) => Secrets::Plain { salt },
                (None, false) => Secrets::Encrypted { passphrase: &self.passphrase, salt },
            };
            if !self.show_secrets {
                marks::mark_echoes(&mut state);
            }
            let bytes = resmon_pulumi_state::export(&state, &self.stack, secrets);
            Ok(Exported { bytes: bytes.map_err(Error::refused)?, warnings: Vec::new() })
        })
        .await
    }
}

impl Import {
    /// The state that is to follow the one with this header.
    pub(super) async fn parse(
        self: Arc<Self>,
        header: Header,
        limits: Limits,
    ) -> Result<(State, Format)> {
        blocking(move || {
            let (mut state, format) = match is_state_file(&self.deployment) {
                true => (terraform::read(&self, &header, limits)?, Format::Terraform),
                false => (self.read_deployment(&header, limits)?, Format::Pulumi),
            };
            let former_names = header.former_names;
            state.apply(Change::Header(Header { former_names, ..state.header().clone() }));
            Ok((state, format))
        })
        .await
    }

    fn read_deployment(&self, header: &Header, limits: Limits) -> Result<State> {
        let Self { stack, passphrase, deployment, .. } = self;
        let (salt, version, memory) = (header.salt, header.version + 1, machine::spare_memory());
        let data_key = self.data_key.as_deref();
        let target = resmon_pulumi_state::Import {
            stack,
            passphrase,
            data_key,
            salt,
            version,
            limits,
            memory,
        };
        let state =
            resmon_pulumi_state::import(deployment, &target).map_err(|error| match error {
                ImportError::Secrets(_) => Error::refused(error),
                ImportError::TooLarge => machine::too_large("the deployment"),
                ImportError::TooManyResources(_) | ImportError::TooManyItems { .. } => {
                    Error::over_limit(error)
                }
                _ => Error::invalid(error),
            })?;
        if self.terraform_workspace.is_some() {
            return Err(Error::invalid(
                "only a Terraform state file has a workspace, and this is Pulumi's deployment \
                 JSON: leave out --workspace",
            ));
        }
        Ok(state)
    }

    pub(super) async fn overwrite(
        self: Arc<Self>,
        lease: &dyn Lease,
        editor: &Editor,
        path: &SearchPath,
    ) -> Result<Imported> {
        let Editor { shared, caller, .. } = editor;
        let old = lease.load().await?;
        let (mut new, format) = self.clone().parse(old.header().clone(), shared.limits).await?;
        if !self.force {
            locking::check_no_transfer(&old)?;
            check_overwrite(&old, &new)?;
            if format == Format::Terraform {
                check_newer(&old, &new).map_err(Error::refused)?;
            }
        }
        let access = shared.access(caller, &self.stack);
        let lacking = marks::mark_sensitive(&mut new, &shared.terraform, &access, path).await;
        let warning = |package| {
            format!(
                "The provider {package} is not at hand, so secrets that the file does not mark are \
                 marked only when a run reads its objects. `resmon install` fetches it"
            )
        };
        let warnings = lacking.into_iter().map(warning).collect();
        let has_objects = new.entries().any(|it| it.owns_object());
        let entries =
            new.entries().filter(|it| format == Format::Pulumi || it.owns_object()).count();
        let entry =
            HistoryEntry { stack: &self.stack, detail: format!("{entries} resources"), urns: &[] };
        editor.record(lease, entry, lease.overwrite(new)).await?;
        Ok(Imported { format, entries, has_objects, warnings })
    }
}

/// Deriving a key takes about a second.
pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| Err(Error::call_panicked()))
}
