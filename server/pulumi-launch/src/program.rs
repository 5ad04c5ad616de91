use std::path::{Path, PathBuf};

use tokio::process::Command;

use crate::compiled::Compiled;
use crate::node::Node;
use crate::python::Python;
use crate::tool::{Line, Scratch};
use crate::{Environment, LaunchError, Result, Runtime};

/// A Pulumi program whose language's tools have been found. It lasts for one run.
#[derive(Debug)]
pub struct Program {
    pub(crate) language: Language,
    /// The folder of `Pulumi.yaml`.
    pub(crate) root: PathBuf,
    /// `directory`, or a file in it.
    pub(crate) entry: PathBuf,
    pub(crate) directory: PathBuf,
    pub(crate) environment: Environment,
    pub(crate) scratch: Scratch,
}

#[derive(Debug)]
pub(crate) enum Language {
    Python(Python),
    Node(Node),
    Compiled(Compiled),
    /// Any other, by its language host.
    Hosted(Line),
}

/// Where a program is, and how its project says to run it.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The folder of `Pulumi.yaml`.
    pub root: PathBuf,
    pub directory: PathBuf,
    /// `directory`, or a file in it.
    pub entry: PathBuf,
    pub runtime: Runtime,
}

impl Layout {
    /// `main` is relative to `root`.
    pub fn find(runtime: &Runtime, root: &Path, main: Option<&str>) -> Result<Self> {
        let root =
            root.canonicalize().map_err(LaunchError::io(format!("open {}", root.display())))?;
        let main = main.unwrap_or(".");
        let entry = root.join(main).canonicalize().map_err(|_| LaunchError::Missing {
            what: format!("`{main}`"),
            place: root.clone(),
            remedy: "correct `main` in Pulumi.yaml, or build the program first",
        })?;
        let directory = entry.ancestors().find(|place| place.is_dir()).unwrap_or(&root).to_owned();
        Ok(Self { root, directory, entry, runtime: runtime.clone() })
    }
}

impl Program {
    /// `main` is relative to `root`, the folder of `Pulumi.yaml`. The program and its tools get
    /// `environment`, and nothing from this process's.
    pub async fn find(
        runtime: &Runtime,
        root: &Path,
        main: Option<&str>,
        environment: &Environment,
    ) -> Result<Self> {
        let Layout { root, directory, entry, .. } = Layout::find(runtime, root, main)?;
        let scratch = Scratch::new()?;
        let language = match (runtime.name.as_str(), runtime.option("binary")) {
            ("python", _) => Language::Python(Python::find(runtime, &root, environment).await?),
            ("nodejs", _) => Language::Node(Node::find(runtime, &directory, environment)?),
            ("go" | "java" | "dotnet", Some(binary)) => {
                Language::Compiled(Compiled::prebuilt(binary, &root, environment)?)
            }
            ("go", None) => {
                Language::Compiled(Compiled::go(runtime, &root, environment, &scratch)?)
            }
            ("java", None) => Language::Compiled(Compiled::java(&directory, environment)?),
            ("dotnet", None) => Language::Compiled(Compiled::dotnet(&entry, environment)?),
            (other, _) => match Line::on_path(&format!("pulumi-language-{other}"), environment) {
                Ok(host) if !other.contains('/') => Language::Hosted(host),
                _ => return Err(LaunchError::UnknownRuntime(other.into())),
            },
        };
        let mut environment = environment.clone();
        match &language {
            Language::Python(python) => python.activate(&mut environment),
            Language::Node(node) => node.activate(&mut environment),
            Language::Compiled(_) | Language::Hosted(_) => {}
        }
        Ok(Self { language, root, entry, directory, environment, scratch })
    }

    /// Where the program runs. Its providers must run there too, to agree on relative paths.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub fn is_hosted(&self) -> bool {
        matches!(self.language, Language::Hosted(_))
    }

    /// The command that starts its language host, if it has one. The host prints its port.
    pub fn host(&self, engine_address: &str) -> Option<Command> {
        let Language::Hosted(host) = &self.language else { return None };
        Some(host.clone().arg(engine_address).command(&self.directory, &self.environment))
    }

    /// What to add to the environment of providers, so that dynamic ones run as the program does.
    pub fn provider_environment(&self) -> Environment {
        match &self.language {
            Language::Python(python) => python.for_providers(),
            _ => Environment::new(),
        }
    }

    /// Compiles the program, if its language needs that and it has not been done.
    pub async fn prepare(&mut self) -> Result<()> {
        if let Language::Compiled(compiled) = &mut self.language
            && let Some(build) = &compiled.build
        {
            build.run(&self.directory, &self.environment).await?;
            compiled.build = None;
        }
        Ok(())
    }
}
