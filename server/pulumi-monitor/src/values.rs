//! Values and source positions, as they arrive from the program.

use std::path::Path;

use percent_encoding::percent_decode_str;
use resmon_engine::{Expr, Inputs, Source};
use resmon_model::{Properties, Size, Value};
use resmon_proto_pulumi as rpc;
use resmon_provider_pulumi::{assets, wire};

use crate::execution::{Execution, Refusal, Result};

impl Execution {
    /// Decodes what the program sent, and hashes its assets so that an edited file is a change.
    pub async fn receive(&self, sent: Option<&rpc::Struct>) -> Result<Properties> {
        self.admit(self.decode(sent)?).await
    }

    pub fn decode(&self, sent: Option<&rpc::Struct>) -> Result<Properties> {
        Ok(wire::decode(sent, &self.settings.limits)?)
    }

    pub async fn admit(&self, mut properties: Properties) -> Result<Properties> {
        let beyond = |excess| Refusal::Thrown(format!("what the program sent is {excess}"));
        self.settings.limits.check(Size::of_all(&properties)).map_err(beyond)?;
        self.conceal(&properties)?;
        let directory = &self.settings.directory;
        let sources = assets::Sources {
            directory: directory.clone().unwrap_or_default(),
            may_read: directory.is_some(),
        };
        self.outside(assets::add_hashes(&mut properties, &sources)).await?;
        Ok(properties)
    }

    /// Has the secrets among these masked, wherever the program or a provider may quote them.
    pub fn conceal(&self, properties: &Properties) -> Result<()> {
        for value in properties.values().filter(|value| value.has_secret()) {
            self.run()?.conceal(value);
        }
        Ok(())
    }

    pub fn source(&self, position: Option<&rpc::SourcePosition>) -> Option<Source> {
        let position = position?;
        let file = percent_decode_str(position.uri.strip_prefix("file://")?).decode_utf8_lossy();
        let file = Path::new(file.as_ref());
        let inside = self.settings.directory.as_ref().and_then(|top| file.strip_prefix(top).ok());
        Some(Source {
            file: inside.unwrap_or(file).display().to_string().into(),
            line: position.line.try_into().unwrap_or(0),
            column: position.column.try_into().unwrap_or(0),
        })
    }
}

pub fn literals(properties: Properties) -> Inputs {
    properties.into_iter().map(|(key, value)| (key, Expr::Literal(value))).collect()
}

/// An id, which travels as a bare string even when it is unknown.
pub fn id_value(id: &str) -> Value {
    if id == wire::UNKNOWN { Value::Unknown } else { id.into() }
}

/// SDKs mark an exported resource, but only in a dry run, where it would look like a change.
pub fn drop_resource_marks(value: &mut Value) {
    match value {
        Value::Map(map) => {
            map.remove("@isPulumiResource");
            map.values_mut().for_each(drop_resource_marks);
        }
        Value::List(items) => items.iter_mut().for_each(drop_resource_marks),
        Value::Secret(inner) => drop_resource_marks(inner),
        _ => {}
    }
}

pub fn has_unknown(properties: &Properties) -> bool {
    properties.values().any(Value::has_unknown)
}
