//! Providers that have no executable of their own.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use resmon_yaml::Document;

use crate::node::Node;
use crate::program::Language;
use crate::python::Python;
use crate::tool::{Line, Scratch};
use crate::{Environment, LaunchError, Program, Result, Runtime};

/// Starts a provider, once the engine's address is added as the last argument. It owns temporary
/// files, so keep it until the provider has printed its port.
#[derive(Debug)]
pub struct PluginCommand {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    /// The whole environment.
    pub environment: Environment,
    _scratch: Option<Scratch>,
}

impl PluginCommand {
    fn new(line: Line, environment: Environment, scratch: Option<Scratch>) -> Self {
        Self { program: line.program, arguments: line.arguments, environment, _scratch: scratch }
    }
}

/// The provider, inside the SDK of the program in `directory`, that runs code which the program
/// sent along with its resources. `None` if `package` is not one of those.
pub fn dynamic_provider(
    package: &str,
    project: &str,
    directory: &Path,
    environment: &Environment,
) -> Option<Result<PluginCommand>> {
    match package {
        "pulumi-python" => Some(dynamic_python(project, directory, environment.clone())),
        "pulumi-nodejs" => Some(dynamic_node(project, directory, environment.clone())),
        _ => None,
    }
}

fn dynamic_python(
    project: &str,
    directory: &Path,
    mut environment: Environment,
) -> Result<PluginCommand> {
    let line = Python::ambient(directory, &environment)?.line().args(["-m", "pulumi.dynamic"]);
    environment.insert("PULUMI_PROJECT".into(), project.into());
    Ok(PluginCommand::new(line, environment, None))
}

fn dynamic_node(
    project: &str,
    directory: &Path,
    mut environment: Environment,
) -> Result<PluginCommand> {
    let node = Node::find(&Runtime::default(), directory, &environment)?;
    let scratch = Scratch::new()?;
    node.activate(&mut environment);
    environment.insert("PULUMI_NODEJS_PROJECT".into(), project.into());
    Ok(PluginCommand::new(node.line("dynamic-provider", &scratch)?, environment, Some(scratch)))
}

/// The provider whose source is in `folder`, beside a `PulumiPlugin.yaml`. Compiles it if need be.
pub async fn source_plugin(folder: &Path, environment: &Environment) -> Result<PluginCommand> {
    let runtime = read_runtime(&folder.join("PulumiPlugin.yaml"))?;
    let mut source = Program::find(&runtime, folder, None, environment).await?;
    source.prepare().await?;
    let line = match source.language {
        Language::Python(python) => python.line().arg(&source.root),
        Language::Node(node) => node.line("run-plugin", &source.scratch)?.arg(&source.root),
        // Maven and Gradle would take the engine's address for an argument of their own.
        Language::Compiled(_) if runtime.name == "java" && runtime.option("binary").is_none() => {
            return Err(LaunchError::Missing {
                what: "the runtime option `binary`".into(),
                place: folder.join("PulumiPlugin.yaml"),
                remedy: "build the Java plugin into a jar, and name it there",
            });
        }
        Language::Compiled(compiled) => compiled.run,
        Language::Hosted(_) => return Err(LaunchError::HostedPlugin(runtime.name)),
    };
    Ok(PluginCommand::new(line, source.environment, Some(source.scratch)))
}

fn read_runtime(file: &Path) -> Result<Runtime> {
    let bytes = fs::read(file).map_err(LaunchError::io(format!("read {}", file.display())))?;
    let manifest = Document::parse(file, bytes)?;
    let range = manifest.top().read("requiredPulumiVersion", resmon_yaml::Field::text)?;
    crate::check_version(range.unwrap_or_default()).map_err(LaunchError::Version)?;
    Ok(Runtime::read(manifest.top().require("runtime")?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(content: &[u8]) -> Result<Runtime> {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("PulumiPlugin.yaml");
        fs::write(&file, content).unwrap();
        read_runtime(&file)
    }

    #[test]
    fn a_manifest_reads_the_same_however_it_was_saved() {
        let text = "\u{feff}runtime: python\r\n";
        let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(read(text.as_bytes()).unwrap().name, "python");
        assert_eq!(read(&utf16).unwrap().name, "python");
    }

    #[test]
    fn a_mistake_in_a_manifest_is_named_with_its_line() {
        let message = read(b"name: web\nruntime:\n  options: {}\n").unwrap_err().to_string();
        assert!(message.ends_with("PulumiPlugin.yaml:2: `name` is missing"), "{message}");
    }
}
