//! One file with the saved plans of several stacks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use resmon_model::StackName;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::files::{self, Readers};
use crate::run::PlanFile;

const NEW_PLAN: &str = "make a new one with `resmon preview --all --save-plan FILE`";

/// Each plan has a format number of its own.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    /// By `PROJECT/STACK`.
    stacks: BTreeMap<String, Box<RawValue>>,
}

pub struct Plans {
    path: PathBuf,
    stacks: BTreeMap<String, PlanFile>,
}

impl Plans {
    pub fn of(plans: impl Iterator<Item = (StackName, PlanFile)>) -> Self {
        let stacks = plans.map(|(stack, plan)| (stack.to_string(), plan)).collect();
        Self { path: PathBuf::new(), stacks }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path).map_err(|why| Failure::unreadable(path, why))?;
        let text =
            resmon_model::decode_file(&bytes).map_err(|why| Failure::unreadable(path, why))?;
        let Stored { stacks } = serde_json::from_str(&text).map_err(|why| {
            Failure::unreadable(path, format!("it is no plan for --all: {why}")).hint(NEW_PLAN)
        })?;
        let read = |(name, plan): (String, Box<RawValue>)| {
            Ok((name, PlanFile::parse(path, plan.get().into())?))
        };
        Ok(Self { path: path.into(), stacks: stacks.into_iter().map(read).collect::<Result<_>>()? })
    }

    pub fn write(self, path: &Path) -> Result<()> {
        let raw = |plan: PlanFile| serde_json::from_slice(&plan.into_bytes()?);
        let stacks = self.stacks.into_iter().map(|(name, plan)| Ok((name, raw(plan)?)));
        let json = stacks
            .collect::<Result<_, _>>()
            .and_then(|stacks| serde_json::to_vec_pretty(&Stored { stacks }));
        files::write(path, &json.map_err(|why| Failure::unwritable(path, why))?, Readers::Owner)
    }

    /// A stack with no plan would be bound by nothing.
    pub fn check_covers(&self, contexts: &[Context]) -> Result<()> {
        let here = BTreeSet::from_iter(contexts.iter().map(|it| it.stack.to_string()));
        let planned = BTreeSet::from_iter(self.stacks.keys().cloned());
        let Some(odd) = here.symmetric_difference(&planned).next() else { return Ok(()) };
        let path = self.path.display();
        let problem = match here.contains(odd) {
            true => format!("{path} has no plan for {odd}"),
            false => format!("{path} has a plan for {odd}, which is no stack of this run"),
        };
        Err(Failure::invalid(problem)
            .hint("give the same folder and --stack as to its preview")
            .hint(NEW_PLAN))
    }

    pub fn take(&mut self, stack: &StackName) -> Option<PlanFile> {
        self.stacks.remove(&stack.to_string())
    }
}
