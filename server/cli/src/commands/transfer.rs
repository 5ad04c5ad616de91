//! `resmon stack export` and `import`.

use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use resmon_proto::v1::{ExportStackRequest, ImportStackRequest};

use crate::args::Globals;
use crate::config::passphrase;
use crate::context::Context;
use crate::daemon::Daemon;
use crate::failure::{Failure, Result};
use crate::files::{self, Readers};
use crate::slips::{Ownership, Whereabouts};
use crate::{compat, terminal, text};

const CHUNK_BYTES: usize = 1 << 20;

pub async fn export(
    context: &Context,
    daemon: &Daemon,
    file: Option<PathBuf>,
    show_secrets: bool,
) -> Result<()> {
    let mut request =
        ExportStackRequest { stack: context.wire_name(), show_secrets, ..Default::default() };
    if !show_secrets {
        request.passphrase = passphrase::from_env()?.unwrap_or_default();
    }
    if context.owns_stack() {
        request.encryption_salt = context.config(None)?.salt()?.unwrap_or_default().into();
    }
    // All of it or none: half an export must not pass for a backup.
    let mut chunks = daemon.connection.stacks().export_stack(request).await?.into_inner();
    let mut deployment = Vec::new();
    while let Some(response) = chunks.message().await? {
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
    context: &Context,
    daemon: &Daemon,
    file: Option<PathBuf>,
    create: bool,
    force: bool,
) -> Result<()> {
    let deployment = read(file.as_deref())?;
    let blank = context.is_blank(&context.stacks(daemon).await?);
    let first = ImportStackRequest {
        stack: context.wire_name(),
        create,
        force,
        passphrase: passphrase::from_env()?.unwrap_or_default(),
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
    let count = text::counted(response.into_inner().entries as usize, "resource");
    terminal::note(format!("Imported {count} into {}.", context.stack));
    let store = compat::store_name(&daemon.connection).await?;
    Whereabouts::new(context, &globals.storage, &store).settle(daemon).await;
    if !context.owns_stack() {
        return Ok(());
    }
    Ownership::new(context, &store, blank, false).claim(context)?;
    if context.project.file.is_none() { context.workspace.save() } else { Ok(()) }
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
            .hint("pipe `pulumi stack export` into this command, or name a file with --file"));
    }
    Ok(bytes)
}
