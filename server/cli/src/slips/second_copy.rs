//! Notices that a checkout is about to build again what it has already built: under another
//! project name, or in another store.

use std::{fs, path};

use resmon_daemon::Storage;
use resmon_proto::v1::{ListEntriesRequest, ResourceKind, StackName};

use super::checkout::{Checkout, Deployment};
use crate::context::{Choice, Context};
use crate::daemon::Daemon;
use crate::failure::{Failure, Result};
use crate::hints::{flag, path_text, quote};

/// A stack with more entries than this is not read to see whether any has an object.
const FEW_ENTRIES: u64 = 100;

/// Where a command's stack is, and where the checkout last deployed it.
pub struct Whereabouts {
    checkout: Checkout,
    key: String,
    here: Deployment,
    /// `None` once it is known not to matter.
    last: Option<Deployment>,
}

pub struct SecondCopy {
    pub description: Failure,
    /// False if there is no first copy to go back to, or the user has asked for a second.
    pub stops: bool,
}

impl Whereabouts {
    pub fn new(context: &Context, storage: &Storage, store: &str) -> Self {
        let (stack, home) = (&context.stack, resmon_daemon::home());
        let key_file = storage.key_file.as_ref().and_then(|file| path::absolute(file).ok());
        let default_key = crate::variable("RESMON_PASSPHRASE").is_none().then(|| home.join("key"));
        let here = Deployment {
            project: stack.project().into(),
            stack: stack.stack().into(),
            selected: context.choice == Choice::Selected,
            store: store.into(),
            address: crate::variable("RESMON_ADDR"),
            home: path_text(&home),
            key_file: key_file.or(default_key).as_deref().map(path_text),
            waived_for: None,
        };
        let key = if context.owns_stack() { here.stack.clone() } else { stack.to_string() };
        let checkout = Checkout::at(&context.project.root);
        let mut all = checkout.deployments();
        let own = all.remove(&key);
        // A selection is lost with the project's name or the home, which leaves the run on `dev`.
        let lost_selection = all.into_values().find(|it| {
            let moved = it.project != here.project || it.home != here.home;
            context.choice == Choice::Default && it.selected && moved
        });
        Self { checkout, key, here, last: own.or(lost_selection) }
    }

    /// `exists` tells whether the store has the stack at all.
    pub async fn look(&mut self, daemon: &Daemon, exists: bool) -> Result<Option<SecondCopy>> {
        let Some(last) = self.last.take() else { return Ok(None) };
        if last.is(&self.here) {
            return Ok((!exists).then(|| self.vanished(&last)));
        }
        if holds_objects(daemon, &self.here).await? {
            return Ok(None);
        }
        let is_there = fs::read_dir(&last.store).is_ok_and(|mut files| files.next().is_some());
        let holds = if last.shares_store_with(&self.here) {
            holds_objects(daemon, &last).await?
        } else if last.is_in_folder() && is_there {
            let key_file = last.key_file.as_ref().map(Into::into);
            let storage = Storage { store: Some(last.store.clone()), key_file };
            let look = async |daemon: &Daemon| holds_objects(daemon, &last).await;
            Daemon::hosting(storage, look).await.unwrap_or(true)
        } else if last.is_in_folder() && !last.is_remote() {
            return Ok(Some(self.vanished(&last)));
        } else {
            // Its password or token is not kept, so the note has to be believed.
            true
        };
        if !holds {
            return Ok(None);
        }
        let stops = last.waived_for != Some(self.waiver());
        let description = self.describe(&last);
        self.last = Some(last);
        Ok(Some(SecondCopy { description, stops }))
    }

    /// Notes that the stack is here, or is about to be.
    pub fn note(&self) {
        self.checkout.set(&self.key, Some(self.here.clone()));
    }

    /// Keeps the note only if the stack has objects, now that a command has changed it.
    pub async fn settle(&self, daemon: &Daemon) {
        match holds_objects(daemon, &self.here).await {
            Ok(true) => self.note(),
            Ok(false) => self.checkout.set(&self.key, self.first_copy().cloned()),
            Err(_) => {}
        }
    }

    /// Lets later runs build the second copy that `look` has found.
    pub fn waive(&self) {
        if let Some(last) = &self.last {
            let waived = Deployment { waived_for: Some(self.waiver()), ..last.clone() };
            self.checkout.set(&self.key, Some(waived));
        }
    }

    fn first_copy(&self) -> Option<&Deployment> {
        self.last.as_ref().filter(|last| !last.is(&self.here) && last.stack == self.here.stack)
    }

    fn waiver(&self) -> (String, String) {
        (self.here.project.clone(), self.here.store.clone())
    }

    fn vanished(&self, last: &Deployment) -> SecondCopy {
        let description = Failure::failed(format!(
            "this checkout deployed {}, which is gone, and {} is empty: if the objects are still \
             there, `up` builds a second copy",
            place(last),
            place(&self.here)
        ));
        SecondCopy { description, stops: false }
    }

    fn describe(&self, last: &Deployment) -> Failure {
        let here = &self.here;
        let mut failure = Failure::failed(format!(
            "this checkout deployed {}, but {} is empty: `up` would build a second copy of \
             everything",
            place(last),
            place(here)
        ));
        if last.project != here.project {
            let name = &last.project;
            failure =
                failure.hint(format!("to go on with it, set `name: {name}` in the project file"));
        }
        failure.hints.extend(way_back(last, here));
        failure
    }
}

fn place(Deployment { project, stack, store, address, .. }: &Deployment) -> String {
    let daemon = address.as_ref().map(|it| format!(" (through {it})")).unwrap_or_default();
    format!("{project}/{stack} in {store}{daemon}")
}

/// How to reach the store of `last`, unless the command does.
fn way_back(last: &Deployment, here: &Deployment) -> Option<String> {
    let mut changes = Vec::new();
    if last.home != here.home {
        changes.push(format!("`RESMON_HOME={}`", quote(&last.home)));
    }
    if !last.shares_store_with(here) {
        match &last.address {
            Some(address) => changes.push(format!("`RESMON_ADDR={}`", quote(address))),
            None if !last.store.starts_with("postgres") => {
                changes.push(format!("`{}`", flag("--store", &last.store)))
            }
            None => changes.push("that URL, and its password, in RESMON_STORE".into()),
        }
        if last.address.is_none() && here.address.is_some() {
            changes.push("no RESMON_ADDR".into());
        }
    }
    let daemon = if last.store == here.store { "" } else { "; or start its daemon, if it had one" };
    (!changes.is_empty())
        .then(|| format!("to use that one, run again with {}{daemon}", changes.join(" and ")))
}

/// One that cannot be read may.
async fn holds_objects(daemon: &Daemon, at: &Deployment) -> Result<bool> {
    let mut stacks = daemon.connection.stacks();
    let stack = Some(StackName { project: at.project.clone(), stack: at.stack.clone() });
    let listed = daemon.stacks(&at.project, &at.stack).await?;
    let Some(info) = listed.into_iter().find(|info| info.name == stack) else {
        return Ok(false);
    };
    if info.entries > FEW_ENTRIES || !info.problem.is_empty() {
        return Ok(true);
    }
    let mut entries =
        stacks.list_entries(ListEntriesRequest { stack, ..Default::default() }).await?.into_inner();
    while let Some(batch) = entries.message().await? {
        if batch.entries.iter().any(|entry| entry.kind() == ResourceKind::Managed) {
            return Ok(true);
        }
    }
    Ok(false)
}
