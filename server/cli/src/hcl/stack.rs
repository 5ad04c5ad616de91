//! What a configuration's files may read of their stack, even to say what is protected.

use std::collections::BTreeMap;

use resmon_proto::v1::ConfigValue;
use serde::Serialize;

use crate::config::Settings;
use crate::context::Context;
use crate::daemon::Daemon;
use crate::failure::Result;

#[derive(Serialize)]
pub struct Stack {
    /// What `terraform.workspace` gives.
    workspace: String,
    /// The project's own keys, which set variables of the same names.
    pub(super) config: BTreeMap<String, Setting>,
}

#[derive(Serialize)]
pub struct Setting {
    pub text: String,
    secret: bool,
}

impl Stack {
    pub async fn of(context: &Context, daemon: &Daemon, settings: &Settings) -> Result<Self> {
        let stacks = context.stacks(daemon).await?;
        let imported_from = context.find(&stacks).map(|it| it.terraform_workspace.as_str());
        let workspace = imported_from.filter(|it| !it.is_empty()).unwrap_or(context.stack.stack());
        let namespace = format!("{}:", context.stack.project());
        let own =
            settings.to_wire().into_iter().filter_map(|(key, ConfigValue { text, secret })| {
                Some((key.strip_prefix(&namespace)?.to_owned(), Setting { text, secret }))
            });
        Ok(Self { workspace: workspace.into(), config: own.collect() })
    }
}
