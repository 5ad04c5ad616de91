//! A whole state, out and in, as a Terraform state file.

use std::collections::HashMap;

use resmon_model::{Header, Kind, State};
use resmon_provider_terraform::{Choice, SearchPath, TerraformHost};
use resmon_terraform_state::{self as file, ExportError, Exported, ImportError, KnownProvider};

use super::transfer::{Import, blocking};
use crate::access::Access;
use crate::{Error, Limits, Result, machine};

const DEFAULT_WORKSPACE: &str = "default";
const LONGEST_WORKSPACE: usize = 256;

/// Blocks. `header` is that of the state which is to be replaced.
pub fn read(import: &Import, header: &Header, limits: Limits) -> Result<State> {
    let named = import.terraform_workspace.as_ref();
    let named = named.or(import.selected_terraform_workspace.as_ref());
    let workspace = named.map_or(DEFAULT_WORKSPACE, String::as_str);
    if workspace.len() > LONGEST_WORKSPACE
        || workspace.contains(|c: char| c.is_control() || c == '/')
    {
        return Err(Error::invalid(
            "that is not the name of a Terraform workspace: give one that `tofu workspace list` shows",
        ));
    }
    let target = file::Import {
        stack: &import.stack,
        workspace,
        salt: header.salt,
        version: header.version + 1,
        limits,
        memory: machine::spare_memory(),
    };
    file::import(&import.deployment, &target).map_err(|error| match error {
        ImportError::TooLarge => machine::too_large("the state file"),
        ImportError::TooManyResources(_) | ImportError::OverLimit { .. } => {
            Error::over_limit(error)
        }
        _ => Error::invalid(error),
    })
}

pub async fn write(
    state: State,
    show_secrets: bool,
    host: &TerraformHost,
    access: &Access,
    path: &SearchPath,
) -> Result<Exported> {
    let mut providers = HashMap::new();
    let of_terraform = state.entries().filter(|entry| entry.urn.package().starts_with("tf-"));
    for entry in of_terraform.filter(|entry| entry.kind == Kind::Provider).collect::<Vec<_>>() {
        let choice =
            Choice::of(entry.urn.package(), &entry.object.inputs).map_err(Error::refused)?;
        let source = host.source(&choice, path).await.map_err(Error::refused)?;
        // The way out must not depend on what is installed.
        let catalog = match access.allows(&choice.package) {
            true => host.catalog(&choice, path).await.ok(),
            false => None,
        };
        providers.insert(entry.id, KnownProvider { source, catalog });
    }
    blocking(move || {
        let options =
            file::Export { providers: &providers, show_secrets, memory: machine::spare_memory() };
        file::export(&state, &options).map_err(|error| match error {
            ExportError::TooLarge => Error::over_limit(error),
            _ => Error::refused(error),
        })
    })
    .await
}
