//! `resmon schema` and `gen`: what an installed Terraform provider offers.

use resmon_provider_terraform::{Language, TerraformHost};

use crate::args::{GenArgs, SchemaArgs, Target};
use crate::failure::{Failure, Result};
use crate::terminal;

pub async fn describe(SchemaArgs { subject, version }: SchemaArgs) -> Result<()> {
    let host = TerraformHost::new(resmon_daemon::home());
    let text = host.describe(&subject, version.as_deref()).await.map_err(Failure::failed)?;
    terminal::print_value(text.trim_end())
}

pub async fn generate(GenArgs { language, provider, types, version }: GenArgs) -> Result<()> {
    let language = match language {
        Target::Python => Language::Python,
        Target::Typescript => Language::TypeScript,
    };
    let host = TerraformHost::new(resmon_daemon::home());
    let source = host.generate(language, &provider, version.as_deref(), &types).await;
    terminal::print_value(source.map_err(Failure::failed)?.trim_end())
}
