//! `resmon schema` and `gen`: what an installed Terraform provider offers.

use futures::TryStreamExt;
use resmon_daemon::Embedded;
use resmon_proto::v1::schemas_client::SchemasClient;
use resmon_proto::v1::{DescribeSchemaRequest, GenerateClassesRequest, Language, Workspace};
use resmon_sdk::{Connection, Endpoint};
use tonic::Status;

use crate::args::{GenArgs, SchemaArgs, Target};
use crate::failure::{Failure, Result};
use crate::project::Project;
use crate::terminal;

pub async fn describe(SchemaArgs { subject, version }: SchemaArgs) -> Result<()> {
    print(async |daemon| {
        let version = version.unwrap_or_default();
        let request = DescribeSchemaRequest { subject, version, workspace: workspace() };
        let pieces = SchemasClient::new(daemon.channel()).describe_schema(request).await?;
        pieces.into_inner().map_ok(|piece| piece.text).try_collect().await
    })
    .await
}

pub async fn generate(GenArgs { language, provider, types, version }: GenArgs) -> Result<()> {
    let language = match language {
        Target::Go => Language::Go,
        Target::Python => Language::Python,
        Target::Typescript => Language::Typescript,
    };
    print(async |daemon| {
        let request = GenerateClassesRequest {
            language: language.into(),
            provider,
            types,
            version: version.unwrap_or_default(),
            workspace: workspace(),
        };
        let pieces = SchemasClient::new(daemon.channel()).generate_classes(request).await?;
        pieces.into_inner().map_ok(|piece| piece.text).try_collect().await
    })
    .await
}

/// Asks a server in this process, which sees the providers that `plugin install` put on this machine.
async fn print(ask: impl AsyncFnOnce(&Connection) -> Result<String, Status>) -> Result<()> {
    let embedded = Embedded::start_for_schemas().map_err(Failure::failed)?;
    let text = ask(&Endpoint::new(embedded.address()).connect().await?).await;
    embedded.shut_down().await;
    terminal::print_value(text?.trim_end())
}

/// The project's folder, for its `resmon.lock`. A schema takes no credentials, and so no environment.
fn workspace() -> Option<Workspace> {
    let directory = Project::here().ok()?.root.display().to_string();
    Some(Workspace { directory, ..Workspace::default() })
}
