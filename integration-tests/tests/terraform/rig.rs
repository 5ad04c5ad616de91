//! Calls a provider as the engine would, with JSON for values.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use resmon_integration_tests::{Missing, Moto, provider, temp_dir};
use resmon_model::call::{
    Check, Checked, Compare, Create, Delete, Diff, Import, Invoke, Made, ProviderSpec, Read,
    Retype, Update,
};
use resmon_model::{Object, Properties, PropertyPath, StackName, Urn, Value};
use resmon_provider::{Context, Host, LogLine, Provider, Result};
use resmon_provider_terraform::TerraformHost;
use serde_json::Value as Json;
use tempfile::TempDir;
use tokio::sync::mpsc;

/// Properties from JSON, where `"?"` is unknown and `{"$secret": x}` is a secret.
#[macro_export]
macro_rules! props {
    ($($json:tt)*) => { $crate::rig::properties(serde_json::json!({$($json)*})) };
}

pub fn properties(json: Json) -> Properties {
    let Value::Map(map) = value(json) else { panic!("not a map") };
    map
}

pub fn value(json: Json) -> Value {
    match json {
        Json::String(text) if text == "?" => Value::Unknown,
        Json::Array(items) => Value::List(items.into_iter().map(value).collect()),
        Json::Object(mut map) => match map.remove("$secret") {
            Some(inner) => value(inner).secret(),
            None => Value::Map(map.into_iter().map(|(key, it)| (key, value(it))).collect()),
        },
        plain => plain.into(),
    }
}

#[track_caller]
pub fn at(properties: &Properties, path: &str) -> Value {
    let found = path.parse::<PropertyPath>().unwrap().get(properties);
    found.unwrap_or_else(|| panic!("no `{path}` in {properties:?}"))
}

pub fn names(paths: &[PropertyPath]) -> Vec<String> {
    paths.iter().map(ToString::to_string).collect()
}

#[track_caller]
pub fn fails_with<T>(result: Result<T>, text: &str) {
    let message = result.err().expect("it succeeded").message;
    assert!(message.contains(text), "{text:?} is not in: {message}");
}

/// Changes what the host has noted of an object, as if another version of its provider had.
pub fn with_note(object: &Object, name: &str, note: impl Into<Json>) -> Object {
    let mut notes: Json = serde_json::from_slice(&object.private).unwrap();
    notes[name] = note.into();
    Object { private: notes.to_string().into_bytes(), ..object.clone() }
}

/// A home, a working directory and an empty plugin folder.
pub struct Site {
    pub context: Context,
    log: Mutex<mpsc::Receiver<LogLine>>,
    folder: TempDir,
}

impl Site {
    pub fn new() -> Self {
        let (folder, (log, lines)) = (temp_dir(), mpsc::channel(1000));
        std::fs::create_dir(folder.path().join("plugins")).unwrap();
        let environment = [("RESMON_PLUGIN_PATH", "plugins"), ("PATH", "/usr/bin:/bin")];
        let context = Context {
            stack: StackName::new("test", "dev").unwrap(),
            environment: environment.map(|(name, text)| (name.into(), text.into())).into(),
            directory: folder.path().into(),
            plugins: Vec::new(),
            lock: None,
            config: Properties::new(),
            limits: Default::default(),
            log,
        };
        Self { context, log: lines.into(), folder }
    }

    /// A site with the real provider of this name.
    pub fn with(name: &str) -> std::result::Result<Self, Missing> {
        let (site, binary) = (Self::new(), provider(name)?);
        let link = site.path("plugins").join(binary.file_name().unwrap());
        std::os::unix::fs::symlink(binary, link).unwrap();
        Ok(site)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn script(&self, name: &str, body: &str) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, format!("#!/bin/sh\n{body}\n")).unwrap();
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }

    pub fn logged(&self) -> Vec<LogLine> {
        std::iter::from_fn(|| self.log.lock().unwrap().try_recv().ok()).collect()
    }

    pub fn urn(&self, token: &str) -> Urn {
        self.context.stack.urn(None, token, "it").unwrap()
    }

    pub async fn start(&self, name: &str, settings: &Properties) -> Result<Arc<dyn Provider>> {
        let urn = self.urn(&format!("pulumi:providers:tf-{name}"));
        let spec = ProviderSpec { urn, id: None, settings: settings.clone() };
        TerraformHost::new(self.path("home")).start(&spec, &self.context).await
    }

    /// Starts and configures the provider of `kind`, a type such as `random_pet`.
    pub async fn rig(self, kind: &str, settings: Properties) -> Rig {
        let name = kind.split('_').next().unwrap();
        let provider = self.start(name, &settings).await.unwrap();
        provider.configure(&settings).await.unwrap();
        let urn = self.urn(&format!("tf-{name}:index:{kind}"));
        Rig { provider, urn, site: Arc::new(self), ignored: Vec::new(), timeout: None }
    }
}

/// The aws provider, with moto for every service.
pub async fn aws(kind: &str) -> std::result::Result<Rig, Missing> {
    let (moto, mut site) = (Moto::shared()?, Site::with("aws")?);
    let home = site.path("home").display().to_string();
    site.context.environment.extend([
        ("AWS_ENDPOINT_URL".into(), moto.url.clone()),
        ("AWS_EC2_METADATA_DISABLED".into(), "true".into()),
        ("HOME".into(), home),
    ]);
    let settings = props! {
        "region": "us-east-1", "access_key": "test", "secret_key": "test", "max_retries": 1,
        "s3_use_path_style": true, "skip_metadata_api_check": true,
        "skip_credentials_validation": true, "skip_requesting_account_id": true,
    };
    Ok(site.rig(kind, settings).await)
}

/// One type of a configured provider.
#[derive(Clone)]
pub struct Rig {
    pub provider: Arc<dyn Provider>,
    pub site: Arc<Site>,
    pub urn: Urn,
    pub ignored: Vec<PropertyPath>,
    pub timeout: Option<Duration>,
}

impl Rig {
    /// Another type of the same provider.
    pub fn of(&self, kind: &str) -> Self {
        Self { urn: self.site.urn(&format!("{}:index:{kind}", self.urn.package())), ..self.clone() }
    }

    pub async fn check(&self, inputs: Properties) -> Result<Checked> {
        self.provider
            .check(Check { urn: self.urn.clone(), prior: None, inputs, seed: [0; 32] })
            .await
    }

    pub async fn check_settings(&self, inputs: Properties) -> Result<Checked> {
        let request = Check { urn: self.urn.clone(), prior: None, inputs, seed: [0; 32] };
        self.provider.check_settings(request).await
    }

    pub async fn diff(&self, prior: &Object, inputs: Properties) -> Result<Diff> {
        let (urn, prior, ignore_changes) = (self.urn.clone(), prior.clone(), self.ignored.clone());
        let request = Compare { urn, prior: prior.into(), inputs, ignore_changes };
        self.provider.diff(request).await
    }

    pub async fn create(&self, inputs: Properties) -> Result<Object> {
        self.make(None, inputs, false).await
    }

    pub async fn update(&self, prior: &Object, inputs: Properties) -> Result<Object> {
        self.make(Some(prior), inputs, false).await
    }

    pub async fn preview(&self, prior: Option<&Object>, inputs: Properties) -> Object {
        self.make(prior, inputs, true).await.unwrap()
    }

    async fn make(
        &self,
        prior: Option<&Object>,
        inputs: Properties,
        preview: bool,
    ) -> Result<Object> {
        let Checked { inputs: mut kept, write_only } = self.check(inputs).await?;
        let (urn, inputs, timeout) = (self.urn.clone(), kept.clone(), self.timeout);
        let Made { id, outputs, private, .. } = match prior {
            None => self.provider.create(Create { urn, inputs, preview, timeout }).await?,
            Some(prior) => {
                let (prior, ignore_changes) = (prior.clone().into(), self.ignored.clone());
                let request = Update { urn, prior, inputs, ignore_changes, preview, timeout };
                self.provider.update(request).await?
            }
        };
        write_only.iter().for_each(|path| assert!(path.set(&mut kept, None)));
        Ok(Object { id: id.or_else(|| prior?.id.clone()), inputs: kept, outputs, private })
    }

    pub async fn delete(&self, prior: &Object) -> Result<()> {
        let (urn, prior) = (self.urn.clone(), prior.clone().into());
        self.provider.delete(Delete { urn, prior, timeout: self.timeout }).await
    }

    pub async fn read(&self, prior: &Object) -> Result<Option<Object>> {
        self.provider
            .read(Read { urn: self.urn.clone(), prior: prior.clone().into(), timeout: None })
            .await
    }

    pub async fn import(&self, id: &str) -> Result<Option<Object>> {
        self.provider
            .import(Import {
                timeout: None,
                urn: self.urn.clone(),
                id: id.into(),
                hints: props! {},
                takeover: true,
            })
            .await
    }

    /// Turns an object of the type `token` into one of this type.
    pub async fn retype(&self, token: &str, prior: &Object) -> Result<Object> {
        let (urn, from, prior) = (self.urn.clone(), self.site.urn(token), prior.clone().into());
        self.provider.retype(Retype { urn, from, prior }).await
    }

    pub async fn invoke(&self, arguments: Properties) -> Result<Properties> {
        self.provider
            .invoke(Invoke { urn: None, token: self.urn.type_token().into(), arguments })
            .await
    }

    /// Asserts that a read finds nothing new, and that the same inputs change nothing.
    pub async fn assert_settled(&self, object: &Object) {
        let read = self.read(object).await.unwrap().expect("it is gone");
        assert_eq!(names(&resmon_model::changed_paths(&object.outputs, &read.outputs)), [""; 0]);
        assert_eq!(read, *object);
        for object in [object, &read] {
            let diff = self.diff(object, object.inputs.clone()).await.unwrap();
            assert_eq!((diff.differs, diff.changed), (Some(false), vec![]));
        }
    }
}
