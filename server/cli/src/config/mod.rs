//! A stack's config file, over its project's defaults.

mod change;
mod declared;
pub mod passphrase;
mod protection;
pub mod service_key;
#[cfg(test)]
mod tests;
pub mod typos;

use std::collections::BTreeMap;
use std::path::Path;

use resmon_model::{MASK, PropertyPath, Redactor, Segment, WITHHELD};
use resmon_proto::v1::ConfigValue;
use resmon_pulumi_state::Cipher;
use resmon_yaml::{Data, Document, Field, Node, Scalar};

pub use change::{Assignment, Key, Secrecy};
pub use declared::Declaration;

use self::change::{reach, within};
use self::protection::{KEY_NAME, PROVIDER, Unlocked};
use crate::args::SecretsProvider;
use crate::failure::{Failure, Result};
use crate::files;
use crate::hints::quote;
use crate::project::Project;

const SALT: &str = "encryptionsalt";
const KEYS: [&str; 5] = ["config", SALT, PROVIDER, KEY_NAME, "environment"];
const SWITCH: &str =
    "to switch, with Pulumi's own CLI: `pulumi stack change-secrets-provider passphrase`";

pub struct StackConfig<'a> {
    project: &'a Project,
    file: Document,
    /// Whether a missing passphrase may be asked for.
    interactive: bool,
    /// Made on first use, since deriving its key is slow by design.
    unlocked: Option<Unlocked>,
}

/// A value with no ciphertext left in it.
#[derive(Clone)]
pub struct Setting {
    pub node: Node,
    /// What stands in place of each secure part.
    secrets: Vec<String>,
}

/// By `namespace:key`.
#[derive(Default)]
pub struct Settings(pub BTreeMap<String, Setting>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Secrets {
    Masked,
    /// The daemon keeps their key from this caller, and takes them for unknowns.
    Withheld,
    Decrypted,
}

/// `key` as `namespace:key`. A bare key belongs to the project.
pub fn full_key(key: &str, project: &str) -> Result<String> {
    match key.split(':').collect::<Vec<_>>()[..] {
        [name] if !name.is_empty() => Ok(format!("{project}:{name}")),
        [namespace, name] | [namespace, "config", name]
            if !namespace.is_empty() && !name.is_empty() =>
        {
            Ok(format!("{namespace}:{name}"))
        }
        _ => Err(Failure::invalid(format!(
            "`{key}` is not a config key: write KEY or NAMESPACE:KEY"
        ))),
    }
}

impl<'a> StackConfig<'a> {
    /// A file that does not exist reads as an empty one.
    pub fn open(project: &'a Project, path: &Path, interactive: bool) -> Result<Self> {
        let file = match files::read_yaml(path)? {
            Some(file) => file,
            None => Document::parse(path, "")?,
        };
        // Pulumi passes over keys that it does not know, so its files may have some.
        let odd = |field: &Field| resmon_model::nearest(field.name, KEYS).is_none();
        let mut known = KEYS.to_vec();
        if project.is_pulumi() {
            known.extend(file.top().entries()?.into_iter().filter(odd).map(|field| field.name));
        }
        file.top().allow(&known)?;
        Ok(Self { project, file, interactive, unlocked: None })
    }

    pub fn salt(&self) -> Result<Option<&str>> {
        Ok(self.file.top().read(SALT, Field::text)?)
    }

    /// Every value of the stack, with the project's defaults for the rest.
    pub fn settings(&mut self, secrets: Secrets) -> Result<Settings> {
        self.select(secrets, |_| true)
    }

    /// The value at one key, decrypted.
    pub fn get(&mut self, key: &Key) -> Result<Setting> {
        let found = self.select(Secrets::Decrypted, |name| name == key.name)?.0.remove(&key.name);
        let inner = |setting: Setting| {
            Some(Setting { node: key.within(&setting.node)?.clone(), secrets: setting.secrets })
        };
        found.and_then(inner).ok_or_else(|| self.missing(key))
    }

    fn select(&mut self, secrets: Secrets, wanted: impl Fn(&str) -> bool) -> Result<Settings> {
        self.check_supported()?;
        let has_secure =
            |(key, field): (&String, &Field)| wanted(key) && !sealed(field.node).is_empty();
        if secrets == Secrets::Decrypted && self.fields()?.iter().any(has_secure) {
            self.unlock()?;
        }
        let cipher = match secrets {
            Secrets::Decrypted => self.unlocked.as_ref().map(|it| &it.cipher).ok_or(MASK),
            Secrets::Withheld => Err(WITHHELD),
            Secrets::Masked => Err(MASK),
        };
        let mut settings = BTreeMap::new();
        let declared = self.project.config.iter().filter(|declared| wanted(&declared.key));
        let (wholes, parts): (Vec<_>, Vec<_>) = declared.partition(|it| it.path.is_empty());
        for declared in wholes {
            let default = declared.default.clone().map(|node| Setting::new(node, declared.secret));
            settings.extend(default.map(|default| (declared.key.clone(), default)));
        }
        for (key, field) in self.fields()?.into_iter().filter(|(key, _)| wanted(key)) {
            let mut setting = Setting::new(field.node.clone(), false);
            open_secure(&mut setting.node, cipher, &mut setting.secrets)
                .map_err(|cause| field.error(format!("cannot decrypt `{key}`: {cause}")))?;
            settings.insert(key, setting);
        }
        for Declaration { key, path, default, secret, .. } in parts {
            let Some(default) = default else { continue };
            let setting =
                settings.entry(key.clone()).or_insert_with(|| Setting::new(Node::null(), false));
            if within(&setting.node, path).is_none() {
                *reach(&mut setting.node, path).map_err(|cause| {
                    Failure::invalid(format!(
                        "the project has a default inside `{key}`, but {cause}"
                    ))
                })? = default.clone();
                setting.secrets.extend(Setting::new(default.clone(), *secret).secrets);
            }
        }
        Ok(Settings(settings))
    }

    fn fields(&self) -> Result<BTreeMap<String, Field<'_>>> {
        let mut fields = BTreeMap::new();
        for field in self.file.top().read("config", Field::entries)?.unwrap_or_default() {
            let key = full_key(field.name, &self.project.name);
            let key = key.map_err(|failure| field.error(failure.message))?;
            if let Some(other) = fields.insert(key, field) {
                let problem = format!("`{}` and `{}` are one key", other.name, field.name);
                return Err(field.error(problem).into());
            }
        }
        Ok(fields)
    }

    fn missing(&self, key: &Key) -> Failure {
        let fields = self.fields().unwrap_or_default();
        let others = fields.keys().map(String::as_str).filter(|name| *name != key.name);
        Failure::failed(format!("`{}` is not set in {}", key.written, self.file.path.display()))
            .suggest(&key.name, others)
    }

    /// Going on without these would give the program other settings than Pulumi gives it.
    fn check_supported(&self) -> Result<()> {
        let top = self.file.top();
        if let Some(provider) = top.get(PROVIDER)?
            && !provider.text()?.is_empty()
            && let Err(why) = provider.text()?.parse::<SecretsProvider>()
        {
            let name = provider.text()?.split(':').next().unwrap_or_default();
            return Err(provider
                .error(format!("cannot use the secrets provider `{name}`: {why}"))
                .hint(SWITCH)
                .hint("then export the stack again, if you have not imported it yet")
                .into());
        }
        let is_empty =
            |field: &Field| ["[]", "{}", "\"\""].contains(&field.node.to_json().as_str());
        match top.get("environment")?.filter(|field| !is_empty(field)) {
            Some(environment) => Err(environment
                .error("resmon cannot open Pulumi ESC environments")
                .hint("1. list what they give, with Pulumi's own CLI: `pulumi config --show-secrets`, and `pulumi env open NAME` for variables")
                .hint("2. remove `environment` from this file")
                .hint("3. for each value that the file lacks: `resmon config set KEY VALUE`, with --secret for a secret")
                .hint("4. set the variables in your shell, or put `esc run NAME --` before the command")
                .into()),
            None => Ok(()),
        }
    }

    /// Holds `settings` against what the project declares.
    pub fn validate(&self, settings: &Settings) -> Result<()> {
        for Declaration { written, key, path, secret, kind, .. } in &self.project.config {
            // A stack's own keys are never paths, so it may have the dots in one.
            let (key, path) = if settings.0.contains_key(written) {
                (written, &[][..])
            } else {
                (key, &path[..])
            };
            let part = |whole: &Setting| {
                let mut part =
                    Setting { node: within(&whole.node, path)?.clone(), ..whole.clone() };
                if let Some(text) = part.node.text().filter(|_| !path.is_empty()) {
                    part.secrets.retain(|secret| secret == text);
                }
                Some(part)
            };
            let found = settings.0.get(key).and_then(part);
            let inside = PropertyPath([&[Segment::Key("_".into())], path].concat()).to_string();
            let (key, flag) =
                (&format!("{key}{}", &inside[1..]), if path.is_empty() { "" } else { "--path " });
            let problem = match (&found, kind) {
                (None, _) => "is required by the project, and has no value".into(),
                (Some(setting), _) if *secret && !setting.is_secret() => "must be encrypted".into(),
                (Some(setting), Some(kind))
                    if !kind.admits(&setting.node) && setting.text() != WITHHELD =>
                {
                    format!("must be {}", kind.description())
                }
                _ => continue,
            };
            let value = if *secret { "--secret" } else { "VALUE" };
            let mut failure =
                Failure::invalid(format!("{}: `{key}` {problem}", self.file.path.display()))
                    .hint(format!("`resmon config set {flag}{} {value}`", quote(key)));
            if !settings.0.contains_key(key) {
                failure
                    .hints
                    .extend(typos::set_instead(key, settings.0.keys().map(String::as_str)));
            }
            return Err(failure);
        }
        Ok(())
    }
}

/// The text of `{secure: TEXT}`. With a flag or a number there, as a cookie has, it is a plain map.
fn ciphertext(node: &Node) -> Option<&str> {
    const FLAGS: [&str; 6] = ["true", "false", "yes", "no", "on", "off"];
    let Data::Map(entries) = &node.data else { return None };
    let Data::Scalar(Scalar::String, text) = &node.get("secure")?.data else { return None };
    let is_flag = FLAGS.iter().any(|flag| text.eq_ignore_ascii_case(flag));
    (entries.len() == 1 && !is_flag).then_some(text)
}

/// The ciphertexts in a value.
fn sealed(node: &Node) -> Vec<&str> {
    match (&node.data, ciphertext(node)) {
        (_, Some(text)) => vec![text],
        (Data::Scalar(..), _) => Vec::new(),
        (Data::List(items), _) => items.iter().flat_map(sealed).collect(),
        (Data::Map(entries), _) => entries.iter().flat_map(|entry| sealed(&entry.value)).collect(),
    }
}

/// Those in a whole file, where `secure` can also be a config key.
fn sealed_in(root: &Node) -> Vec<&str> {
    match root.get("config").map(|config| &config.data) {
        Some(Data::Map(entries)) => entries.iter().flat_map(|entry| sealed(&entry.value)).collect(),
        _ => Vec::new(),
    }
}

/// Replaces each secure part with its text, or with the text that is given in place of a cipher.
fn open_secure(
    node: &mut Node,
    cipher: Result<&Cipher, &str>,
    found: &mut Vec<String>,
) -> Result<(), String> {
    if let Some(sealed) = ciphertext(node) {
        let text = match cipher {
            Ok(cipher) => cipher.decrypt(sealed.trim()).map_err(|cause| cause.to_string())?,
            Err(stand_in) => stand_in.into(),
        };
        found.push(text.clone());
        *node = Node::string(text);
    }
    match &mut node.data {
        Data::Scalar(..) => Ok(()),
        Data::List(items) => items.iter_mut().try_for_each(|item| open_secure(item, cipher, found)),
        Data::Map(entries) => {
            entries.iter_mut().try_for_each(|entry| open_secure(&mut entry.value, cipher, found))
        }
    }
}

impl Setting {
    fn new(node: Node, secret: bool) -> Self {
        let mut setting = Self { node, secrets: Vec::new() };
        setting.secrets.extend(secret.then(|| setting.text()));
        setting
    }

    /// What a program gets: a scalar's text, or else JSON.
    pub fn text(&self) -> String {
        self.node.text().map_or_else(|| self.node.to_json(), String::from)
    }

    pub fn shown(&self) -> String {
        if self.is_secret() { MASK.into() } else { self.text() }
    }

    pub fn is_secret(&self) -> bool {
        !self.secrets.is_empty()
    }
}

impl Settings {
    /// Sets a value for one run. It is secret if the one that it stands in for is.
    pub fn overlay(
        &mut self,
        project: &str,
        declared: &[Declaration],
        key: &str,
        value: &str,
    ) -> Result<()> {
        let key = full_key(key, project)?;
        let secret = self.0.get(&key).is_some_and(Setting::is_secret)
            || declared.iter().any(|declared| declared.key == key && declared.secret);
        self.0.insert(key, Setting::new(Node::string(value), secret));
        Ok(())
    }

    pub fn to_wire(&self) -> BTreeMap<String, ConfigValue> {
        let value =
            |setting: &Setting| ConfigValue { text: setting.text(), secret: setting.is_secret() };
        self.0.iter().map(|(key, setting)| (key.clone(), value(setting))).collect()
    }

    pub fn redactor(&self) -> Redactor {
        let mut redactor = Redactor::default();
        for secret in self.0.values().flat_map(|setting| &setting.secrets) {
            redactor.learn_text(secret);
        }
        redactor
    }
}
