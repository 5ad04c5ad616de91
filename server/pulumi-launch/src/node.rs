//! Runs the scripts of a project's own `@pulumi/pulumi`, behind our preload.

use std::path::{Path, PathBuf};

use crate::tool::{Line, Scratch, find_upwards};
use crate::{Environment, LaunchError, Result, Runtime};

const PRELOAD: &str = include_str!("../bootstrap/preload.cjs");

#[derive(Debug)]
pub struct Node {
    /// `node` and the project's `nodeargs`.
    node: Line,
    sdk: PathBuf,
    typescript: bool,
    tsconfig: Option<String>,
}

impl Node {
    pub fn find(runtime: &Runtime, directory: &Path, environment: &Environment) -> Result<Self> {
        let nodeargs = runtime.option("nodeargs").unwrap_or_default();
        let arguments = shlex::split(nodeargs).ok_or_else(|| LaunchError::BadOption {
            name: "nodeargs",
            value: nodeargs.into(),
            expected: "close its quotes",
        })?;
        let sdk = find_upwards(directory, "node_modules/@pulumi/pulumi")
            .and_then(|folder| folder.canonicalize().ok())
            .ok_or_else(|| LaunchError::Missing {
                what: "the package @pulumi/pulumi".into(),
                place: directory.join("node_modules"),
                remedy: "run `npm install`",
            })?;
        Ok(Self {
            node: Line::on_path("node", environment)?.args(arguments),
            sdk,
            typescript: !runtime.turns_off("typescript"),
            tsconfig: runtime.option("tsconfig").map(Into::into),
        })
    }

    /// The command for one of the SDK's scripts, such as `run`.
    pub fn line(&self, script: &str, scratch: &Scratch) -> Result<Line> {
        let preload = scratch.write("preload.cjs", PRELOAD)?;
        // In one word: the SDK turns its support for ES modules off if it sees a bare `--require`.
        let line = self.node.clone().arg(format!("--require={}", preload.display()));
        Ok(line.arg(self.sdk.join("cmd").join(script)))
    }

    pub fn activate(&self, environment: &mut Environment) {
        environment.insert("RESMON_NODE_SDK".into(), self.sdk.display().to_string());
        environment.insert("PULUMI_NODEJS_TYPESCRIPT".into(), self.typescript.to_string());
        if let Some(tsconfig) = &self.tsconfig {
            environment.insert("PULUMI_NODEJS_TSCONFIG_PATH".into(), tsconfig.clone());
        }
    }
}
