//! A provider's settings: the part that chooses its plugin, and the part that the plugin is given.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use resmon_model::call::{ProviderError, ProviderSpec};
use resmon_model::{Properties, Value};
use resmon_proto_pulumi::Parameterization;
use resmon_provider::Result;
use semver::Version;

/// Holds the engine's own notes, which the plugin never sees.
const INTERNAL: &str = "__internal";
const VERSION: &str = "version";
const DOWNLOAD_URL: &str = "pluginDownloadURL";

/// The plugin that serves a provider: its package, or for a parameterized one the generic plugin.
pub fn plugin_name(spec: &ProviderSpec) -> &str {
    internal(&spec.settings, "name").and_then(Value::as_str).unwrap_or(spec.urn.package())
}

/// Which plugin to start, and how.
#[derive(Clone)]
pub struct Wanted {
    pub name: String,
    pub version: Option<Version>,
    pub download_url: Option<String>,
    /// Of its archive for this platform, in hex.
    pub checksum: Option<String>,
    pub parameterization: Option<Parameterization>,
    /// A variable of the caller's, and the name under which the plugin gets it.
    pub renamed_variables: BTreeMap<String, String>,
}

impl Wanted {
    pub fn of(spec: &ProviderSpec) -> Result<Self> {
        let (settings, name) = (&spec.settings, plugin_name(spec));
        // It becomes part of a path.
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)) {
            return Err(ProviderError::new(format!("{name:?} is not the name of a Pulumi plugin")));
        }
        let parameterization = parameterization(spec)?;
        let version = match parameterization {
            Some(_) => internal(settings, VERSION),
            None => settings.get(VERSION),
        };
        let url = internal(settings, DOWNLOAD_URL).or(settings.get(DOWNLOAD_URL));
        let renamed = match internal(settings, "envVarMappings").map(Value::revealed) {
            Some(Value::Map(map)) => map.iter().filter_map(text_pair).collect(),
            _ => BTreeMap::new(),
        };
        Ok(Self {
            name: name.into(),
            version: version.map(plugin_version).transpose()?.flatten(),
            download_url: url.and_then(Value::as_str).filter(|it| !it.is_empty()).map(Into::into),
            checksum: checksum(settings),
            parameterization,
            renamed_variables: renamed,
        })
    }
}

fn checksum(settings: &Properties) -> Option<String> {
    let Value::Map(all) = internal(settings, "pluginChecksums")?.revealed() else { return None };
    let (os, arch) = resmon_install::platform();
    let text = all.get(&format!("{os}-{arch}"))?.as_str()?;
    (!text.is_empty() && text.bytes().all(|digit| digit.is_ascii_hexdigit())).then(|| text.into())
}

fn text_pair((key, value): (&String, &Value)) -> Option<(String, String)> {
    Some((key.clone(), value.as_str()?.into()))
}

fn internal<'a>(settings: &'a Properties, key: &str) -> Option<&'a Value> {
    match settings.get(INTERNAL)?.revealed() {
        Value::Map(map) => map.get(key),
        _ => None,
    }
}

fn parameterization(spec: &ProviderSpec) -> Result<Option<Parameterization>> {
    let Some(encoded) = internal(&spec.settings, "parameterization") else { return Ok(None) };
    let name = spec.urn.package();
    let value = encoded.as_str().and_then(|text| BASE64.decode(text).ok());
    match (value, spec.settings.get(VERSION).and_then(Value::as_str)) {
        (Some(value), Some(version)) => {
            Ok(Some(Parameterization { name: name.into(), version: version.into(), value }))
        }
        _ => Err(ProviderError::new(format!(
            "the parameterized package `{name}` needs a `version`, and a parameter in base64"
        ))),
    }
}

fn plugin_version(value: &Value) -> Result<Option<Version>> {
    if value.is_null() || value.as_str() == Some("") {
        return Ok(None);
    }
    value.as_str().and_then(parse_version).map(Some).ok_or_else(|| {
        ProviderError::new(format!("a provider's `version` must be like \"1.2.3\", not {value:?}"))
    })
}

/// Reads a version as leniently as Pulumi does: `v1.2` is 1.2.0.
pub fn parse_version(text: &str) -> Option<Version> {
    let text = text.trim().trim_start_matches('v');
    ["", ".0", ".0.0"].iter().find_map(|rest| Version::parse(&format!("{text}{rest}")).ok())
}

pub fn for_plugin(settings: &Properties) -> Properties {
    let mut shown = settings.clone();
    shown.remove(INTERNAL);
    shown.remove(resmon_model::ephemeral::MARKER);
    shown
}

/// Puts back what chooses the plugin, which is not the plugin's to change.
pub fn keep_identity(checked: &mut Properties, given: &Properties) {
    checked.remove(INTERNAL);
    for key in [INTERNAL, VERSION, DOWNLOAD_URL] {
        checked.extend(given.get(key).map(|value| (key.into(), value.clone())));
    }
}

/// The settings in the form that older plugins read.
pub fn variables(package: &str, settings: &Properties) -> BTreeMap<String, String> {
    let named = settings.iter().filter(|(key, _)| *key != VERSION);
    named.filter_map(|(key, it)| Some((format!("{package}:config:{key}"), text(it)?))).collect()
}

/// A value as config holds it: a string as it is, and anything else as JSON.
pub fn text(value: &Value) -> Option<String> {
    value.as_str().map(Into::into).or_else(|| value.to_json())
}
