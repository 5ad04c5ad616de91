//! Marking stored objects from the schemas alone, with no provider configured.

use std::sync::Arc;

use resmon_model::{Object, Urn};

use crate::catalog::{Catalog, Kind};
use crate::secrets::{Secrets, mark_credentials, mark_sensitive};

/// What one provider calls sensitive.
pub struct Sensitivity(pub Arc<Catalog>);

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
