//! Which plugin a request means, and the provider that serves it.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use resmon_engine::{Answer, DefaultProvider, ProgramMessage, ResourceOptions};
use resmon_model::call::ProviderSpec;
use resmon_model::{Extension, Properties, Urn, Value};
use resmon_proto_pulumi as rpc;

use crate::execution::{Execution, Refusal, Result};
use crate::options::provider_urn;
use crate::values::has_unknown;

/// The setting under which Pulumi keeps what only the engine reads.
const INTERNAL: &str = "__internal";

/// A release of a plugin. An empty field leaves the choice open.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Package {
    version: String,
    url: String,
    checksums: BTreeMap<String, Vec<u8>>,
    /// The plugin's name, and the package that it serves in place of its own.
    parameterized: Option<(String, rpc::Parameterization)>,
    /// The plugin's name, and a package that it serves beside its own.
    extension: Option<(String, Arc<Extension>)>,
}

impl Package {
    pub fn new(version: &str, url: &str, checksums: &BTreeMap<String, Vec<u8>>) -> Self {
        Self {
            version: version.trim_start_matches('v').into(),
            url: url.strip_suffix('/').unwrap_or(url).into(),
            checksums: checksums.clone(),
            parameterized: None,
            extension: None,
        }
    }

    pub fn registered(request: rpc::RegisterPackageRequest) -> Self {
        let extension = |rpc::Parameterization { name, version, value }| {
            (request.name.clone(), Arc::new(Extension { name, version, value }))
        };
        Self {
            extension: request.extension.map(extension),
            parameterized: request.parameterization.map(|served| (request.name, served)),
            ..Self::new(&request.version, &request.download_url, &request.checksums)
        }
    }

    /// The package whose provider serves the types of `own`.
    pub fn served_by<'a>(&'a self, own: &'a str) -> &'a str {
        self.extension.as_ref().map_or(own, |(base, _)| base)
    }

    /// Adds what leads a resource to its provider.
    pub fn lead(&self, options: &mut ResourceOptions) {
        options.default_provider = self.default_provider();
        (options.served_by, options.extension) = self.extension.clone().unzip();
    }

    /// The version that the program knows the package by.
    fn served_version(&self) -> &str {
        self.parameterized.as_ref().map_or(&self.version, |(_, served)| &served.version)
    }

    /// Named as Pulumi names it, since the name is part of a URN in imported state.
    pub fn default_provider(&self) -> Option<DefaultProvider> {
        let mut settings = Properties::new();
        self.choose_in(&mut settings, &BTreeMap::new());
        let parts = [version_in_name(self.served_version()), url_in_name(&self.url)];
        let parts = parts.iter().map(String::as_str).filter(|part| !part.is_empty());
        let name = ["default"].into_iter().chain(parts).collect::<Vec<_>>().join("_");
        (!settings.is_empty()).then_some(DefaultProvider { name, settings })
    }

    /// Adds to a provider's settings those that choose this release and rename its variables.
    pub fn choose_in(&self, settings: &mut Properties, variables: &BTreeMap<String, String>) {
        let text = |text: &String| (!text.is_empty()).then(|| Value::from(text.as_str()));
        let map = |map: Properties| (!map.is_empty()).then_some(Value::Map(map));
        let checksums =
            self.checksums.iter().map(|(os, sum)| (os.clone(), hex::encode(sum).into()));
        let variables = variables.iter().map(|(new, old)| (new.clone(), old.as_str().into()));
        let base = self.parameterized.as_ref();
        let internal = [
            ("pluginDownloadURL", text(&self.url)),
            ("pluginChecksums", map(checksums.collect())),
            ("envVarMappings", map(variables.collect())),
            ("name", base.and_then(|(plugin, _)| text(plugin))),
            ("version", base.and_then(|_| text(&self.version))),
            (
                "parameterization",
                base.map(|(_, served)| BASE64_STANDARD.encode(&served.value).into()),
            ),
        ];
        let internal: Properties =
            internal.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect();
        let version = self.served_version();
        if !version.is_empty() {
            settings.insert("version".into(), version.into());
        }
        if !version.is_empty() || !internal.is_empty() {
            settings.insert(INTERNAL.into(), Value::Map(internal));
        }
    }
}

/// `1.2.3-alpha.4+abc` becomes `1_2_3_alpha_4_abc`. Only the first `-` is a separator.
fn version_in_name(version: &str) -> String {
    let (release, build) = version.split_at(version.find('+').unwrap_or(version.len()));
    (release.replacen('-', "_", 1) + build).replace(['.', '+'], "_")
}

fn url_in_name(url: &str) -> String {
    let safe = |byte: u8| {
        if byte.is_ascii_alphanumeric() || b".-".contains(&byte) { char::from(byte) } else { '_' }
    };
    let segments = url.split('/').filter(|segment| !segment.is_empty());
    segments.map(|segment| segment.bytes().map(safe).collect()).collect::<Vec<String>>().join("/")
}

impl Execution {
    /// Returns the reference by which later requests name the package.
    pub fn add_package(&self, package: Package) -> String {
        let packages = &mut self.state().packages;
        let known = packages.iter().position(|known| *known == package);
        let index = known.unwrap_or_else(|| {
            packages.push(package);
            packages.len() - 1
        });
        index.to_string()
    }

    /// The package that a request refers to or, failing that, the one that it describes.
    pub fn package(&self, reference: &str, described: Package) -> Result<Package> {
        if reference.is_empty() {
            return Ok(described);
        }
        let index = reference.parse::<usize>().ok();
        (index.and_then(|index| self.state().packages.get(index).cloned()))
            .ok_or_else(|| Refusal::Thrown(format!("no package is registered as {reference:?}")))
    }

    /// The provider for a call that bypasses the engine. `explicit` is a reference, or empty.
    pub async fn find_provider(
        &self,
        name: &str,
        package: &Package,
        explicit: &str,
        parent: Option<Urn>,
    ) -> Result<Arc<ProviderSpec>> {
        let options = Box::new(ResourceOptions {
            providers: provider_urn(explicit)?.into_iter().collect(),
            default_provider: package.default_provider(),
            ..ResourceOptions::default()
        });
        let served_by = package.served_by(name).into();
        let find =
            |request| ProgramMessage::FindProvider { request, package: served_by, parent, options };
        let Answer::Provider(spec) = self.ask(find).await? else {
            return Err(Refusal::fatal(format!("the engine named no provider for `{name}`")));
        };
        if let Some((_, extension)) =
            package.extension.as_ref().filter(|_| !has_unknown(&spec.settings))
        {
            let provider = self.outside(self.run()?.provider(spec.clone())).await?;
            if let Some(plugin) = provider.components() {
                self.outside(plugin.extend(extension)).await?;
            }
        }
        Ok(spec)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn default_providers_are_named_as_pulumi_names_them() {
        let name = |version, url| {
            Package::new(version, url, &BTreeMap::new()).default_provider().map(|found| found.name)
        };
        assert_eq!(name("", ""), None);
        assert_eq!(name("v6.1.0", "").unwrap(), "default_6_1_0");
        assert_eq!(name("1.0.0-rc-1.2+a-b", "").unwrap(), "default_1_0_0_rc-1_2_a-b");
        assert_eq!(
            name("0.3.0", "github://api.github.com/acme/").unwrap(),
            "default_0_3_0_github_/api.github.com/acme"
        );
    }

    #[test]
    fn a_parameterized_package_keeps_its_plugin_among_the_internal_settings() {
        let served =
            rpc::Parameterization { name: "dns".into(), version: "2.0.0".into(), value: vec![1] };
        let request = rpc::RegisterPackageRequest {
            name: "bridge".into(),
            version: "0.9.0".into(),
            parameterization: Some(served),
            ..Default::default()
        };
        let provider = Package::registered(request).default_provider().unwrap();
        let internal = json!({"name": "bridge", "version": "0.9.0", "parameterization": "AQ=="});
        assert_eq!(provider.name, "default_2_0_0");
        assert_eq!(
            Value::Map(provider.settings),
            json!({"version": "2.0.0", "__internal": internal}).into()
        );
    }
}
