//! Finds the interpreter of a Python project.

use std::path::{Path, PathBuf};

use crate::tool::{Line, find_upwards, is_executable};
use crate::{Environment, LaunchError, Result, Runtime};

pub const BOOTSTRAP: &str = include_str!("../bootstrap/run_program.py");
/// A module that the bootstrap imports.
pub const DEADLOCK: &str = include_str!("../bootstrap/resmon_deadlock.py");
/// Pulumi's variable for the interpreter to use where no virtual environment is named.
const INTERPRETER_VARIABLE: &str = "PULUMI_PYTHON_CMD";

#[derive(Debug)]
pub struct Python {
    interpreter: PathBuf,
    virtualenv: Option<PathBuf>,
}

impl Python {
    pub async fn find(runtime: &Runtime, root: &Path, environment: &Environment) -> Result<Self> {
        let named = runtime.option("virtualenv").map(|folder| root.join(folder));
        match (runtime.option("toolchain").unwrap_or("auto"), named) {
            ("poetry", _) => Self::of_poetry(root, environment).await,
            ("uv", named) => {
                let folder = named.unwrap_or_else(|| uv_environment(root, environment));
                Self::inside(folder, "run `uv sync`")
            }
            ("auto" | "pip", Some(folder)) => Self::inside(
                folder,
                "make it with `python3 -m venv`, and install the program's requirements there",
            ),
            ("pip", None) => Self::ambient(root, environment),
            ("auto", None) => match Self::of_lock_file(root, environment).await {
                Some(python) => Ok(python),
                None => Self::ambient(root, environment),
            },
            (other, _) => Err(LaunchError::BadOption {
                name: "toolchain",
                value: other.into(),
                expected: "use pip, uv or poetry",
            }),
        }
    }

    /// The interpreter that the environment points to.
    pub fn ambient(directory: &Path, environment: &Environment) -> Result<Self> {
        let line = match environment.get(INTERPRETER_VARIABLE).filter(|name| !name.is_empty()) {
            Some(path) if path.contains('/') => Line::new(directory.join(path)),
            Some(name) => Line::on_path(name, environment)?,
            None => Line::on_path("python3", environment)
                .or_else(|missing| Line::on_path("python", environment).map_err(|_| missing))?,
        };
        Ok(Self { interpreter: line.program, virtualenv: None })
    }

    async fn of_lock_file(root: &Path, environment: &Environment) -> Option<Self> {
        if find_upwards(root, "uv.lock").is_some() {
            return Self::inside(uv_environment(root, environment), "").ok();
        }
        find_upwards(root, "poetry.lock")?;
        Self::of_poetry(root, environment).await.ok()
    }

    async fn of_poetry(root: &Path, environment: &Environment) -> Result<Self> {
        const REMEDY: &str = "run `poetry install`";
        let ask = Line::on_path("poetry", environment)?.args(["env", "info", "--path"]);
        match ask.run(root, environment).await {
            Ok(folder) => Self::inside(root.join(folder), REMEDY),
            // Poetry fails without a word if it has made no environment yet.
            Err(LaunchError::ToolFailed { output, .. }) if output.is_empty() => {
                let what = "Poetry's virtual environment".into();
                Err(LaunchError::Missing { what, place: root.into(), remedy: REMEDY })
            }
            Err(other) => Err(other),
        }
    }

    fn inside(folder: PathBuf, remedy: &'static str) -> Result<Self> {
        let interpreter = folder.join("bin/python");
        if !is_executable(&interpreter) {
            let what = "a Python virtual environment".into();
            return Err(LaunchError::Missing { what, place: folder, remedy });
        }
        Ok(Self { interpreter, virtualenv: Some(folder) })
    }

    pub fn line(&self) -> Line {
        Line::new(&self.interpreter).arg("-u")
    }

    /// What leads a provider to this interpreter.
    pub fn for_providers(&self) -> Environment {
        Environment::from([(INTERPRETER_VARIABLE.into(), self.interpreter.display().to_string())])
    }

    /// Does what the virtual environment's `activate` script would.
    pub fn activate(&self, environment: &mut Environment) {
        let Some(folder) = &self.virtualenv else { return };
        let rest = environment.get("PATH").map(|path| format!(":{path}")).unwrap_or_default();
        environment.insert("PATH".into(), format!("{}/bin{rest}", folder.display()));
        environment.insert("VIRTUAL_ENV".into(), folder.display().to_string());
        environment.remove("PYTHONHOME");
    }
}

/// uv keeps one environment for a whole workspace, beside its lock file.
fn uv_environment(root: &Path, environment: &Environment) -> PathBuf {
    let lock = find_upwards(root, "uv.lock");
    let workspace = lock.as_deref().and_then(Path::parent).unwrap_or(root);
    workspace.join(environment.get("UV_PROJECT_ENVIRONMENT").map_or(".venv", String::as_str))
}
