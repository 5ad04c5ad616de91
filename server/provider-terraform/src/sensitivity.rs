//! Marking stored objects from the schemas alone, with no provider configured.

use std::collections::BTreeMap;
use std::path::Path;

use resmon_model::call::ProviderError;
use resmon_model::{Object, Urn};
use resmon_provider::Result;

use crate::catalog::{Catalog, Kind};
use crate::secrets::{Secrets, mark_credentials, mark_sensitive};
use crate::{TerraformHost, search_path};

/// What one provider calls sensitive.
pub struct Sensitivity(Catalog);

impl TerraformHost {
    pub async fn sensitivity(&self, package: &str, version: Option<&str>) -> Result<Sensitivity> {
        let folders = search_path(&BTreeMap::new(), Path::new(""));
        self.catalog(package, version, folders).await.map(Sensitivity).map_err(ProviderError::new)
    }
}

impl Sensitivity {
    /// Marks an object, or a provider's settings, as a run would. A type that the provider does not
    /// have is left for a run to report.
    pub fn mark(&self, urn: &Urn, object: &mut Object) {
        if urn.is_provider() {
            let Ok(schema) = self.0.settings() else { return };
            for settings in [&mut object.inputs, &mut object.outputs] {
                mark_sensitive(settings, &schema.shape);
                settings.iter_mut().for_each(|(name, value)| mark_credentials(name, value));
            }
            return;
        }
        let name = urn.type_token().rsplit(':').next().unwrap_or_default();
        let Ok(schema) = self.0.schema(Kind::Resource, name) else { return };
        mark_sensitive(&mut object.inputs, &schema.shape);
        let outputs = std::mem::take(&mut object.outputs);
        object.outputs =
            Secrets::default().with_inputs(&object.inputs).mark(outputs, &schema.shape);
    }
}
