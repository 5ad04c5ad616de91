//! Go, Java and .NET, whose SDKs need no runner: they read everything from the environment.

use std::path::Path;

use crate::tool::{Line, Scratch, find_upwards, is_executable};
use crate::{Environment, LaunchError, Result, Runtime};

#[derive(Debug)]
pub struct Compiled {
    /// Run once, before `run`.
    pub build: Option<Line>,
    pub run: Line,
}

impl Compiled {
    /// The runtime option `binary`: something that the user has built already.
    pub fn prebuilt(binary: &str, root: &Path, environment: &Environment) -> Result<Self> {
        let file = root.join(binary);
        let run = match file.extension().and_then(|extension| extension.to_str()) {
            Some("jar") => Line::on_path("java", environment)?.arg("-jar").arg(file),
            Some("dll") => Line::on_path("dotnet", environment)?.arg(file),
            _ if is_executable(&file) => Line::new(file),
            _ => Line::on_path(binary, environment).map_err(|_| LaunchError::Missing {
                what: format!("the executable `{binary}`"),
                place: root.into(),
                remedy: "build it, or remove the runtime option `binary`",
            })?,
        };
        Ok(Self { build: None, run })
    }

    pub fn go(
        runtime: &Runtime,
        root: &Path,
        environment: &Environment,
        scratch: &Scratch,
    ) -> Result<Self> {
        let target = runtime.option("buildTarget");
        let binary = target.map_or_else(|| scratch.file("program"), |file| root.join(file));
        let build = Line::on_path("go", environment)?.args(["build", "-o"]).arg(&binary);
        Ok(Self { build: Some(build), run: Line::new(binary) })
    }

    pub fn java(directory: &Path, environment: &Environment) -> Result<Self> {
        let tool = |wrapper, name| match find_upwards(directory, wrapper) {
            Some(script) => Ok(Line::new(script)),
            None => Line::on_path(name, environment),
        };
        let has = |file: &str| directory.join(file).exists();
        if has("pom.xml") {
            let maven = tool("mvnw", "mvn")?;
            let goal = |goal| maven.clone().args([goal, "--quiet", "--batch-mode"]);
            return Ok(Self { build: Some(goal("compile")), run: goal("exec:java") });
        }
        let gradle_files =
            ["settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"];
        if gradle_files.into_iter().any(has) {
            let gradle = tool("gradlew", "gradle")?;
            let task = |task| gradle.clone().args([task, "--quiet", "--console=plain"]);
            return Ok(Self { build: Some(task("classes")), run: task("run") });
        }
        Err(LaunchError::Missing {
            what: "a pom.xml or Gradle build file".into(),
            place: directory.into(),
            remedy: "add one, or name a jar in the runtime option `binary`",
        })
    }

    /// `entry` is a project file, or the folder of one.
    pub fn dotnet(entry: &Path, environment: &Environment) -> Result<Self> {
        let dotnet = Line::on_path("dotnet", environment)?;
        Ok(Self {
            build: Some(dotnet.clone().args(["build", "-nologo"]).arg(entry)),
            run: dotnet.args(["run", "--no-build", "--project"]).arg(entry).arg("--"),
        })
    }
}
