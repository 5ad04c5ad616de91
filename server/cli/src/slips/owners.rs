//! Which folders' programs a stack belongs to.
//!
//! A project file says whose a stack is. A folder that has none only borrows a name: its own, which
//! another folder can share, or that of the project above it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::daemon::Daemon;
use crate::failure::{Failure, Result};
use crate::hints::{flag, path_text};
use crate::{compat, files, hcl};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Owner {
    folder: String,
    has_project_file: bool,
    store: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Note {
    owners: BTreeSet<Owner>,
    /// Folders whose program was not known to be the stack's when it last ran.
    strangers: BTreeSet<String>,
}

/// One command's claim to a stack.
pub struct Ownership {
    path: PathBuf,
    note: Note,
    claimant: Owner,
    /// Whether the stack had nothing in it, and so was nobody's.
    blank: bool,
}

impl Ownership {
    /// `has_command` tells whether the program is given on the command line.
    pub fn new(context: &Context, store: &str, blank: bool, has_command: bool) -> Self {
        let (stack, project) = (&context.stack, &context.project);
        let name = format!("owners/{}+{}.json", stack.project(), stack.stack());
        let path = resmon_daemon::home().join(name);
        let folder = if has_command { &context.folder } else { &project.root };
        let claimant = Owner {
            folder: path_text(folder),
            has_project_file: project.file.is_some() && *folder == project.root,
            store: store.into(),
        };
        Self { note: files::read_note(&path).unwrap_or_default(), path, claimant, blank }
    }

    /// An error if the claimant may not touch the stack, and a doubt if it may delete nothing.
    pub fn judge(&self, context: &Context) -> Result<Option<Failure>> {
        let (owners, stack) = (self.owners(), &context.stack);
        if self.blank || context.qualified || self.is_owner(&self.claimant.folder) {
            return Ok(None);
        }
        let folder = &self.claimant.folder;
        let Some(file) = &context.project.file else {
            self.refuse_namesake(context)?;
            if owners.is_empty() && !context.workspace.lists_owners {
                return Ok(None);
            }
            return Err(Failure::invalid(format!(
                "{stack} has resources, but was not made from {folder}, which has no project file"
            ))
            .hint(format!("if it is this folder's: `resmon stack select {}`", context.argument()))
            .hint("if not, write a resmon.yaml here with another `name`"));
        };
        if !self.claimant.has_project_file {
            // A project with no program is always run with a command, as on a fresh CI machine.
            let is_usual = !context.project.names_program() && owners.is_empty();
            return Ok((!is_usual).then(|| below(context, file)));
        }
        let is_loose =
            |owner: &&Owner| !owner.has_project_file && Path::new(&owner.folder).exists();
        let Some(other) = owners.first().filter(|_| owners.iter().all(is_loose)) else {
            return Ok(None);
        };
        let doubt = Failure::invalid(format!(
            "{stack} was made by a program in {}, and not by that of {}",
            other.folder,
            file.display()
        ));
        Ok(Some(doubt.hint(vouch(context)).hint("if not, give this project another `name`")))
    }

    /// For commands that start no run: an error if the stack is another configuration's.
    pub async fn check_namesake(context: &Context, daemon: &Daemon) -> Result<()> {
        if context.project.file.is_some() || !context.project.is_hcl() || context.qualified {
            return Ok(());
        }
        let store = compat::store_name(&daemon.connection).await?;
        let blank = context.is_blank(&context.stacks(daemon).await?);
        Self::new(context, &store, blank, false).refuse_namesake(context)
    }

    /// Folders such as `envs/a/app` and `envs/b/app` are common, and so are scripts that select a
    /// stack or import a state in each. So it takes more than those to share one.
    fn refuse_namesake(&self, context: &Context) -> Result<()> {
        let (folder, stack) = (&self.claimant.folder, &context.stack);
        if self.blank || !context.project.is_hcl() || self.is_owner(folder) {
            return Ok(());
        }
        let is_rival = |owner: &&Owner| {
            owner.store == self.claimant.store && hcl::has_files(Path::new(&owner.folder))
        };
        let Some(rival) = self.note.owners.iter().find(is_rival) else { return Ok(()) };
        Err(Failure::invalid(format!(
            "{stack} was made from {}, and not from {folder}, which only has the same name",
            rival.folder
        ))
        .hint("to keep the two apart, write a resmon.yaml here with another `name`")
        .hint(format!("if both are the same configuration: `resmon stack select {stack}`")))
    }

    /// The same as [`Ownership::judge`], for a command that is out to delete or forget everything.
    pub fn check_destroy(&self, context: &Context) -> Result<()> {
        let here = path_text(&context.folder);
        if self.blank || context.qualified || self.is_owner(&here) {
            return Ok(());
        }
        let project = &context.project;
        let doubt = self.judge(context)?;
        // Terraform would take the configuration that is here.
        if project.is_hcl()
            && project.names_program()
            && let Some(failure) = super::passed_over(context)
        {
            return Err(failure.hint(vouch(context)));
        }
        if let Some(file) = &project.file
            && self.note.strangers.contains(&here)
        {
            return Err(doubt.unwrap_or_else(|| below(context, file)));
        }
        // A project with no program of its own is there for those in its folders.
        let is_inside = |owner: &&Owner| Path::new(&owner.folder).starts_with(&project.root);
        let is_ours = self.claimant.has_project_file
            && !project.names_program()
            && self.owners().iter().all(is_inside);
        doubt.filter(|_| !is_ours).map_or(Ok(()), Err)
    }

    /// False if only `--stack PROJECT/STACK` ties the folder to the stack, as it could any other.
    pub(super) fn is_at_home(&self, context: &Context) -> bool {
        !context.qualified
            || context.project.file.is_some()
            || self.is_owner(&self.claimant.folder)
            || context.owns_stack() && self.owners().is_empty()
    }

    /// Notes that the stack is the claimant's.
    pub fn claim(&mut self, context: &Context) -> Result<()> {
        let Owner { folder, store, .. } = &self.claimant;
        if self.blank {
            self.note.owners.retain(|owner| owner.store != *store);
            self.note.strangers.clear();
        } else if self.owners().is_empty() && context.project.file.is_some() {
            // It was made before this machine knew of it, and presumably by the project.
            let folder = path_text(&context.project.root);
            self.note.owners.insert(Owner { folder, has_project_file: true, store: store.clone() });
        }
        self.note.strangers.remove(folder);
        self.note.owners.insert(self.claimant.clone());
        let saved = files::write_note(&self.path, &self.note);
        // A project file needs no note to be let in, and so no home that can be written.
        if context.project.file.is_some() { Ok(()) } else { saved }
    }

    pub fn note_stranger(&mut self) {
        self.note.strangers.insert(self.claimant.folder.clone());
        let _ = files::write_note(&self.path, &self.note);
    }

    fn is_owner(&self, folder: &str) -> bool {
        self.owners().iter().any(|owner| owner.folder == folder)
    }

    /// Those in this store or, since a store can move, in any if it has none.
    fn owners(&self) -> Vec<&Owner> {
        let (here, elsewhere): (Vec<_>, Vec<_>) =
            self.note.owners.iter().partition(|owner| owner.store == self.claimant.store);
        if here.is_empty() { elsewhere } else { here }
    }
}

fn below(context: &Context, file: &Path) -> Failure {
    Failure::invalid(format!(
        "{} belongs to {}, and was not made by a program in {}",
        context.stack,
        file.display(),
        context.folder.display()
    ))
    .hint(vouch(context))
    .hint("if not, write a resmon.yaml in that folder, with another `name`")
}

pub(super) fn vouch(context: &Context) -> String {
    let flag = flag("--stack", &context.stack.to_string());
    format!("if you do mean that stack, run again with `{flag}`")
}
