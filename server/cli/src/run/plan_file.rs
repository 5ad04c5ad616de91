//! A saved plan. It is the daemon's JSON, with one more key if the program is HCL.

use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::failure::{Failure, Result};
use crate::files::{self, Readers};
use crate::hcl::Start;

const HCL: &str = "hcl";

type Fields = std::collections::BTreeMap<String, Box<RawValue>>;

#[derive(Default)]
pub struct PlanFile {
    /// For the daemon. Empty if there is no plan.
    pub plan: Vec<u8>,
    pub hcl: Option<Start>,
}

impl PlanFile {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, fs::read(path).map_err(|error| Failure::unreadable(path, error))?)
    }

    /// `path` is for messages.
    pub fn parse(path: &Path, plan: Vec<u8>) -> Result<Self> {
        // On the wire an empty plan is no plan, which would bind nothing.
        if plan.is_empty() {
            return Err(Failure::unreadable(path, "it is empty, so it holds no plan"));
        }
        // The daemon says what is wrong with any other file.
        let mut fields: Fields = parse(&plan).unwrap_or_default();
        if fields.contains_key("stacks") {
            return Err(
                Failure::unreadable(path, "it has the plans of several stacks").hint("add --all")
            );
        }
        let Some(start) = fields.remove(HCL) else { return Ok(Self { plan, hcl: None }) };
        let damaged = |error| Failure::unreadable(path, error);
        let hcl = Some(serde_json::from_str(start.get()).map_err(damaged)?);
        Ok(Self { plan: serde_json::to_vec(&fields).map_err(damaged)?, hcl })
    }

    pub fn write(self, path: &Path) -> Result<()> {
        let bytes = self.into_bytes().map_err(|error| Failure::unwritable(path, error))?;
        files::write(path, &bytes, Readers::Owner)
    }

    pub fn into_bytes(self) -> serde_json::Result<Vec<u8>> {
        let Some(start) = &self.hcl else { return Ok(self.plan) };
        let mut fields: Fields = serde_json::from_slice(&self.plan)?;
        fields.insert(HCL.into(), serde_json::value::to_raw_value(start)?);
        serde_json::to_vec_pretty(&fields)
    }

    /// Whether it was saved with `--delete-before-create`, which the wire cannot say no to.
    pub fn deletes_early(&self) -> bool {
        #[derive(Deserialize)]
        struct Plan {
            scope: serde_json::Value,
        }
        parse::<Plan>(&self.plan).is_some_and(|it| it.scope["delete_before_create"].is_string())
    }
}

fn parse<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    serde_json::from_str(&resmon_model::decode_file(bytes).ok()?).ok()
}
