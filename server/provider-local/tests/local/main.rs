//! The local provider, through the calls that the engine makes, on a real file system.

mod command;
mod directory;
mod file;
mod values;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use resmon_model::call::{
    Check, Compare, Create, Delete, Diff, Import, ProviderSpec, Read, Update,
};
use resmon_model::{Object, Properties, StackName, Urn, Value};
use resmon_provider::{Context, Host, Provider, Result};
use resmon_provider_local::LocalHost;
use tempfile::TempDir;

/// Properties from JSON, where `"?"` is unknown and a string that starts with `!` is secret.
#[macro_export]
macro_rules! inputs {
    ($($json:tt)*) => { $crate::properties(serde_json::json!({ $($json)* })) };
}

fn properties(json: serde_json::Value) -> Properties {
    fn marked(value: Value) -> Value {
        match value {
            Value::String(text) if text == "?" => Value::Unknown,
            Value::String(text) if text.starts_with('!') => Value::from(&text[1..]).secret(),
            Value::List(items) => Value::List(items.into_iter().map(marked).collect()),
            Value::Map(map) => Value::Map(map.into_iter().map(|(k, v)| (k, marked(v))).collect()),
            plain => plain,
        }
    }
    let Value::Map(map) = marked(json.into()) else { panic!("not a map") };
    map
}

/// One resource of one type, in a project folder of its own.
struct Project {
    provider: Arc<dyn Provider>,
    urn: Urn,
    folder: TempDir,
}

impl Project {
    async fn new(kind: &str) -> Self {
        let (stack, folder) =
            (StackName::new("shop", "dev").unwrap(), tempfile::tempdir().unwrap());
        let urn = stack.urn(None, &format!("resmon:local:{kind}"), "it").unwrap();
        let spec = ProviderSpec {
            urn: stack.urn(None, "pulumi:providers:resmon", "default").unwrap(),
            id: None,
            settings: Properties::new(),
        };
        let context = Context {
            stack,
            environment: [("PATH".into(), "/usr/bin:/bin".into()), ("RUN".into(), "run".into())]
                .into(),
            directory: folder.path().into(),
            plugins: Vec::new(),
            lock: None,
            config: Properties::new(),
            limits: Default::default(),
            log: tokio::sync::mpsc::channel(1).0,
        };
        Self { provider: LocalHost.start(&spec, &context).await.unwrap(), urn, folder }
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn is_empty(&self) -> bool {
        std::fs::read_dir(self.folder.path()).unwrap().next().is_none()
    }

    async fn check(&self, inputs: Properties) -> Result<Properties> {
        let request = Check { urn: self.urn.clone(), prior: None, inputs, seed: [0; 32] };
        Ok(self.provider.check(request).await?.inputs)
    }

    async fn creation(&self, inputs: Properties) -> Create {
        let inputs = self.check(inputs).await.unwrap();
        Create { urn: self.urn.clone(), inputs, preview: false, timeout: None }
    }

    async fn preview(&self, inputs: Properties) -> Properties {
        let request = Create { preview: true, ..self.creation(inputs).await };
        let made = self.provider.create(request).await.unwrap();
        assert_eq!(made.id, None);
        made.outputs
    }

    async fn create(&self, inputs: Properties) -> Result<Arc<Object>> {
        let request = self.creation(inputs).await;
        let inputs = request.inputs.clone();
        let made = self.provider.create(request).await?;
        assert!(made.id.is_some());
        Ok(Arc::new(Object { id: made.id, inputs, outputs: made.outputs, private: made.private }))
    }

    async fn diff(&self, prior: &Arc<Object>, inputs: Properties) -> Diff {
        let (urn, prior, inputs) =
            (self.urn.clone(), prior.clone(), self.check(inputs).await.unwrap());
        self.provider.diff(Compare { urn, prior, inputs, ignore_changes: vec![] }).await.unwrap()
    }

    /// `same`, or `update` or `replace` with the paths that call for it.
    async fn step(&self, prior: &Arc<Object>, inputs: Properties) -> String {
        let Diff { differs, changed, replace, .. } = self.diff(prior, inputs).await;
        let (action, paths) = match differs.unwrap() {
            false => ("same", changed),
            true if replace.is_empty() => ("update", changed),
            true => ("replace", replace),
        };
        paths.iter().fold(action.into(), |text, path| format!("{text} {path}"))
    }

    /// Previews the update first, and checks that what was known then came true.
    async fn update(&self, prior: &Arc<Object>, inputs: Properties) -> Result<Arc<Object>> {
        let inputs = self.check(inputs).await?;
        let request = |preview| Update {
            urn: self.urn.clone(),
            prior: prior.clone(),
            inputs: inputs.clone(),
            ignore_changes: vec![],
            preview,
            timeout: None,
        };
        let previewed = self.provider.update(request(true)).await?.outputs;
        let made = self.provider.update(request(false)).await?;
        for (name, value) in previewed.iter().filter(|(_, value)| !value.has_unknown()) {
            assert_eq!(&made.outputs[name], value);
        }
        let (id, inputs) = (prior.id.clone(), inputs.clone());
        Ok(Arc::new(Object { id, inputs, outputs: made.outputs, private: made.private }))
    }

    async fn delete(&self, prior: &Arc<Object>) -> Result<()> {
        self.provider
            .delete(Delete { urn: self.urn.clone(), prior: prior.clone(), timeout: None })
            .await
    }

    async fn read(&self, prior: &Arc<Object>) -> Option<Arc<Object>> {
        let request = Read { urn: self.urn.clone(), prior: prior.clone(), timeout: None };
        self.provider.read(request).await.unwrap().map(Arc::new)
    }

    async fn import(&self, id: &str, hints: Properties) -> Result<Option<Arc<Object>>> {
        let request =
            Import { urn: self.urn.clone(), id: id.into(), hints, takeover: true, timeout: None };
        Ok(self.provider.import(request).await?.map(Arc::new))
    }
}

#[tokio::test]
async fn a_check_names_every_problem_and_the_nearest_name() {
    for (kind, inputs, problems) in [
        ("Fiel", inputs!(), &["did you mean `resmon:local:File`?"][..]),
        (
            "File",
            inputs!("path": "a", "contents": ""),
            &["did you mean `content`?", "`content` is required"],
        ),
        (
            "File",
            inputs!("path": "", "content": 1, "mode": 644),
            &["a string, not a number", "octal", "`path` is empty"],
        ),
        ("Directory", inputs!("path": "!hunter2", "mode": "0988"), &["octal", "cannot be secret"]),
        (
            "Directory",
            inputs!("path": "a\0", "owner": "me"),
            &["one of path, mode, recursive_delete", "NUL"],
        ),
        (
            "Command",
            inputs!("create": [], "delete": ["rm", 1]),
            &["`create` is empty", "item 1 is a number"],
        ),
        (
            "Command",
            inputs!("create": "ls", "environment": {"A": true}),
            &["variable \"A\" is a boolean"],
        ),
        ("Random", inputs!("alphabet": "!hunter22", "length": 1.5), &["repeats", "whole number"]),
        ("Random", inputs!("alphabet": "a", "length": 0), &["at least two", "from 1 to 65536"]),
    ] {
        let message = Project::new(kind).await.check(inputs).await.unwrap_err().message;
        assert_eq!(message.lines().count(), problems.len(), "{message}");
        assert!(message.lines().zip(problems).all(|(line, it)| line.contains(it)), "{message}");
        assert!(!message.contains("hunter2"));
    }
}
