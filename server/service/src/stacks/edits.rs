//! The calls that change a stack outside a run.

use std::sync::Arc;

use prost::Message;
use resmon_engine::edit::{self, Edit};
use resmon_engine::restore::Restored;
use resmon_engine::transfer::check_removal;
use resmon_identity::Role;
use resmon_model::{Header, StackName, Transfer, Urn};
use resmon_store::{Lease, StoreError};

use super::editor::{Editor, HistoryEntry};
use super::moving::{self, Moved};
use super::restore::Restore;
use super::transfer::{self, Import, Imported};
use crate::notes::Notes;
use crate::report::Attribution;
use crate::shared::Shared;
use crate::{Caller, Error, ErrorKind, Result, locking};

const MOST_KEPT_RUNS: u32 = 10_000;
const MOST_TAGS: usize = 100;
const LONGEST_TAG_NAME: usize = 40;
const LONGEST_TAG: usize = 256;

pub struct Edits(pub(crate) Arc<Shared>);

impl Edits {
    /// With `force`, even if that forgets objects.
    pub async fn remove(&self, caller: &Caller, stack: StackName, force: bool) -> Result<()> {
        let editor = self.editor(caller, Attribution::default(), "stack rm");
        self.see_through(editor, Role::Admin, stack, async move |editor, stack| {
            let lease = editor.lock(&stack).await?;
            if !force && let Err(refusal) = check_empty(&*lease).await {
                lease.release().await;
                return Err(refusal);
            }
            Ok(lease.remove().await?)
        })
        .await
    }

    /// Gives the URNs that changed.
    pub async fn edit(
        &self,
        caller: &Caller,
        attribution: Attribution,
        stack: StackName,
        resource: String,
        edit: Edit,
    ) -> Result<Vec<Urn>> {
        let editor = self.editor(caller, attribution, edit.operation());
        self.see_through(editor, role_for(&edit), stack, async move |editor, stack| {
            let lease = editor.lock(&stack).await?;
            let edited = async {
                let state = locking::load_valid(&*lease, &stack).await?;
                let edit::Edited { changes, urns } = edit::apply(state, &resource, &edit)?;
                if !changes.is_empty() {
                    let is_rename = matches!(edit, Edit::Rename { .. });
                    let detail = if is_rename { format!("was {resource}") } else { String::new() };
                    let entry = HistoryEntry { stack: &stack, detail, urns: &urns };
                    editor.record(&*lease, entry, lease.commit(changes)).await?;
                }
                Ok(urns)
            };
            let edited = edited.await;
            lease.release().await;
            edited
        })
        .await
    }

    pub async fn import(
        &self,
        caller: &Caller,
        attribution: Attribution,
        mut import: Import,
    ) -> Result<Imported> {
        let path =
            transfer::search_path(&self.0.access(caller, &import.stack), import.workspace.take())?;
        let (editor, import) = (self.editor(caller, attribution, "stack import"), Arc::new(import));
        self.see_through(editor, Role::Admin, import.stack.clone(), async move |editor, stack| {
            let lease = match editor.lock(&stack).await {
                Err(Error { kind: ErrorKind::NotFound, .. })
                    if locking::may_create(&stack, import.create) =>
                {
                    // A deployment that is refused must not leave an empty stack behind.
                    import.clone().parse(Header::default(), editor.shared.limits).await?;
                    match editor.shared.store.create(&stack).await {
                        Ok(()) | Err(StoreError::StackExists(_)) => editor.lock(&stack).await?,
                        Err(error) => return Err(error.into()),
                    }
                }
                locked => locked?,
            };
            let imported = import.overwrite(&*lease, &editor, &path).await;
            lease.release().await;
            imported
        })
        .await
    }

    pub async fn restore(
        &self,
        caller: &Caller,
        attribution: Attribution,
        restore: Restore,
    ) -> Result<Restored> {
        let editor = self.editor(caller, attribution, "stack restore");
        self.see_through(editor, Role::Admin, restore.stack.clone(), async move |editor, stack| {
            if restore.preview {
                return restore.foresee(&*editor.shared.store).await;
            }
            let lease = editor.lock(&stack).await?;
            let restored = restore.apply(&*lease, &editor).await;
            lease.release().await;
            restored
        })
        .await
    }

    pub async fn set_retention(
        &self,
        caller: &Caller,
        attribution: Attribution,
        stack: StackName,
        kept_runs: u32,
    ) -> Result<()> {
        if !(1..=MOST_KEPT_RUNS).contains(&kept_runs) {
            return Err(Error::invalid(format!("a history keeps from 1 to {MOST_KEPT_RUNS} runs")));
        }
        let editor = self.editor(caller, attribution, "stack retention");
        self.see_through(editor, Role::Admin, stack, async move |editor, stack| {
            let lease = editor.lock(&stack).await?;
            let set = async {
                locking::check_no_transfer(&lease.load().await?)?;
                let entry =
                    HistoryEntry { stack: &stack, detail: format!("keep {kept_runs}"), urns: &[] };
                editor.record(&*lease, entry, lease.keep_runs(kept_runs)).await
            };
            let set = set.await;
            lease.release().await;
            set
        })
        .await
    }

    /// `None` removes it.
    pub async fn set_tag(
        &self,
        caller: &Caller,
        attribution: Attribution,
        stack: StackName,
        (name, value): (String, Option<String>),
    ) -> Result<()> {
        let is_name = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
        if !(1..=LONGEST_TAG_NAME).contains(&name.len()) || !name.chars().all(is_name) {
            return Err(Error::invalid(format!(
                "a tag's name is up to {LONGEST_TAG_NAME} letters, digits, `-`, `_`, `.` and `:`"
            )));
        }
        if value.as_ref().is_some_and(|it| it.chars().count() > LONGEST_TAG) {
            return Err(Error::invalid(format!("a tag's value is up to {LONGEST_TAG} characters")));
        }
        let editor = self.editor(caller, attribution, "stack tag");
        self.see_through(editor, Role::Deploy, stack, async move |editor, stack| {
            let lease = editor.lock(&stack).await?;
            let set = async {
                locking::check_no_transfer(&lease.load().await?)?;
                let mut notes = Notes::read(&lease.notes());
                let detail = format!("{} {name}", if value.is_some() { "set" } else { "remove" });
                notes.tags.remove(&name);
                notes.tags.extend(value.map(|value| (name, value)));
                if notes.tags.len() > MOST_TAGS {
                    return Err(Error::refused(format!(
                        "a stack has up to {MOST_TAGS} tags: remove one first"
                    )));
                }
                lease.set_notes(notes.encode_to_vec());
                let entry = HistoryEntry { stack: &stack, detail, urns: &[] };
                editor.record(&*lease, entry, lease.commit(Vec::new())).await
            };
            let set = set.await;
            lease.release().await;
            set
        })
        .await
    }

    /// A move or, if it names no resources, a rename.
    pub async fn transfer(
        &self,
        caller: &Caller,
        attribution: Attribution,
        transfer: Transfer,
    ) -> Result<Moved> {
        let operation = if transfer.resources.is_empty() { "stack rename" } else { moving::MOVE };
        let editor = self.editor(caller, attribution, operation);
        caller.authorize(operation, Role::Admin, Some(&transfer.to))?;
        let stack = transfer.from.clone();
        self.see_through(editor, Role::Admin, stack, async move |editor, _| {
            moving::transfer(&editor, &transfer).await
        })
        .await
    }

    fn editor(&self, caller: &Caller, attribution: Attribution, operation: &'static str) -> Editor {
        Editor { shared: self.0.clone(), caller: caller.clone(), attribution, operation }
    }

    /// Does `work` to its end, even if the caller leaves.
    async fn see_through<T, F>(
        &self,
        editor: Editor,
        role: Role,
        stack: StackName,
        work: impl FnOnce(Editor, StackName) -> F + Send + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send,
    {
        editor.caller.authorize(editor.operation, role, Some(&stack))?;
        self.0.check_serving()?;
        let task = self.0.work.spawn(async move {
            let (purpose, caller) = (editor.operation, editor.caller.clone());
            let result = work(editor, stack.clone()).await;
            tracing::info!(%stack, purpose, succeeded = result.is_ok(), %caller, "stack edited");
            result
        });
        task.await.unwrap_or_else(|_| Err(Error::call_panicked()))
    }
}

/// A deployer may ask for what a run would then show and do. Only an admin may forget or unprotect.
fn role_for(edit: &Edit) -> Role {
    match edit {
        Edit::PendDelete { .. }
        | Edit::Unpend { .. }
        | Edit::Taint { .. }
        | Edit::Protect { .. } => Role::Deploy,
        _ => Role::Admin,
    }
}

async fn check_empty(lease: &dyn Lease) -> Result<()> {
    let state = lease.load().await?;
    locking::check_no_transfer(&state)?;
    Ok(check_removal(&state)?)
}
