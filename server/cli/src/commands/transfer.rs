//! `resmon stack export` and `import`.

use std::io::{self, IsTerminal, Read};
use std::path::Path;

use resmon_proto::v1::{self, ExportStackRequest, ImportStackRequest, Severity};

use crate::args::{ExportArgs, Globals, StackImportArgs, StateFormat};
use crate::config::{passphrase, service_key};
use crate::context::Context;
use crate::daemon::Daemon;
use crate::failure::{Failure, Result};
use crate::files::{self, Readers};
use crate::slips::{Ownership, Whereabouts};
use crate::{attribution, compat, hcl, terminal, text};

const CHUNK_BYTES: usize = 1 << 20;

pub async fn export(
    context: &Context,
    daemon: &Daemon,
    ExportArgs { file, show_secrets, format, at }: ExportArgs,
) -> Result<()> {
    let (stack, workspace) = (context.wire_name(), context.provider_places());
    let mut request = ExportStackRequest { stack, show_secrets, workspace, ..Default::default() };
    if let Some(run) = at {
        if run.is_empty() {
            return Err(Failure::invalid("--at needs a run from `resmon stack history`"));
        }
        compat::require_current(&daemon.connection, "--at").await?;
        request.run_id = run;
    }
    if let StateFormat::Tfstate = format {
        request.set_format(v1::StateFormat::Tfstate);
    } else {
        if !show_secrets {
            request.passphrase = passphrase::from_env()?.unwrap_or_default();
        }
        if context.owns_stack() {
            let config = context.config(None)?;
            request.encryption_salt = config.salt()?.unwrap_or_default().into();
            if let Some(key) = config.wrapped_key()? {
                compat::require_current(&daemon.connection, "a key in KMS or Vault").await?;
                let plain = if show_secrets { None } else { service_key::unwrap(&key).await? };
                let plain = plain.map(|it| it.to_vec()).unwrap_or_default();
                request.wrapped_key =
                    Some(v1::WrappedKey { url: key.url, encrypted: key.encrypted, plain });
            }
        }
    }
    // All of it or none: half an export must not pass for a backup.
    let mut chunks = daemon.connection.stacks().export_stack(request).await?.into_inner();
    let mut deployment = Vec::new();
    while let Some(response) = chunks.message().await? {
        response
            .warnings
            .into_iter()
            .for_each(|text| Failure::failed(text).show(Severity::Warning));
        deployment.extend(response.chunk);
    }
    match file {
        Some(file) => files::write(&file, &deployment, Readers::Owner),
        None => terminal::print_bytes(
            text::inert_json(&String::from_utf8_lossy(&deployment)).as_bytes(),
        ),
    }
}

pub async fn import(
    globals: &Globals,
    context: &mut Context,
    daemon: &Daemon,
    StackImportArgs { file, create, force, workspace }: StackImportArgs,
) -> Result<()> {
    let deployment = read(file.as_deref())?;
    let blank = context.is_blank(&context.stacks(daemon).await?);
    let root = &context.project.root;
    let suggested = file.as_deref().and_then(|file| hcl::workspace::of_file(root, file));
    let suggested = suggested.unwrap_or_else(|| hcl::workspace::selected(root));
    let workspace = workspace.filter(|it| !it.is_empty());
    let data_key = match resmon_pulumi_state::needed_key(&deployment) {
        Some(key) => service_key::unwrap(&key).await?,
        None => None,
    };
    let first = ImportStackRequest {
        data_key: data_key.map(|it| it.to_vec()).unwrap_or_default(),
        stack: context.wire_name(),
        create,
        force,
        passphrase: passphrase::from_env()?.unwrap_or_default(),
        workspace: context.provider_places(),
        terraform_workspace: workspace.clone().unwrap_or_default(),
        selected_terraform_workspace: suggested.clone(),
        attribution: attribution::gather(globals, context).await,
        ..Default::default()
    };
    let chunk = |bytes: &[u8]| ImportStackRequest { chunk: bytes.into(), ..Default::default() };
    let requests: Vec<_> =
        [first].into_iter().chain(deployment.chunks(CHUNK_BYTES).map(chunk)).collect();
    let response = daemon.connection.stacks().import_stack(tokio_stream::iter(requests)).await;
    let response = response.map_err(|status| {
        let source = file.map_or("standard input".into(), |file| file.display().to_string());
        let failure = Failure::from(status);
        Failure { message: format!("cannot import {source}: {}", failure.message), ..failure }
    })?;
    let response = response.into_inner();
    let count = text::counted(response.entries as usize, "resource");
    terminal::note(format!("Imported {count} into {}.", context.stack));
    if response.format() == v1::StateFormat::Tfstate {
        let workspace = workspace.unwrap_or(suggested);
        terminal::note(format!(
            "Its workspace is `{workspace}`. If the state is of another, import it again with \
             --workspace."
        ));
    }
    response.warnings.iter().for_each(|text| Failure::failed(text).show(Severity::Warning));
    let store = compat::store_name(&daemon.connection).await?;
    Whereabouts::new(context, &globals.storage, &store).settle(daemon).await;
    if !context.owns_stack() {
        return Ok(());
    }
    Ownership::new(context, &store, blank, false).claim(context)?;
    // The state that is left behind is no reason to refuse the stack, should it become empty.
    let takes_over = response.has_objects && context.project.is_hcl();
    if takes_over {
        context.workspace.started_afresh.insert(context.stack.stack().into());
    }
    if takes_over || context.project.file.is_none() { context.workspace.save() } else { Ok(()) }
}

fn read(file: Option<&Path>) -> Result<Vec<u8>> {
    if let Some(file) = file {
        return std::fs::read(file).map_err(|error| Failure::unreadable(file, error));
    }
    let mut bytes = Vec::new();
    if !io::stdin().is_terminal() {
        let read = io::stdin().read_to_end(&mut bytes);
        read.map_err(|error| Failure::unreadable(Path::new("standard input"), error))?;
    }
    if bytes.is_empty() {
        return Err(Failure::invalid("there is no deployment on standard input")
            .hint("pipe `pulumi stack export` or `tofu state pull` into this command, or name a file with --file"));
    }
    Ok(bytes)
}
