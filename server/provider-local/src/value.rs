//! `resmon:local:Value`: any inputs, kept in the state and given back as outputs.

use async_trait::async_trait;
use resmon_model::call::{Create, Diff, Import, Made, Update};
use resmon_model::{Object, Properties};
use resmon_provider::Result;

use crate::resource::{Resource, Scope, compare, fresh_id};

pub struct Value;

#[async_trait]
impl Resource for Value {
    fn check(&self, inputs: Properties) -> Result<Properties> {
        Ok(inputs)
    }

    async fn diff(&self, _scope: &Scope, prior: &Object, inputs: &Properties) -> Result<Diff> {
        Ok(compare(&prior.inputs, inputs, &[]))
    }

    async fn create(&self, _scope: &Scope, request: Create) -> Result<Made> {
        Ok(Made { id: fresh_id(request.preview)?, outputs: request.inputs, ..Made::default() })
    }

    async fn update(&self, _scope: &Scope, request: Update) -> Result<Made> {
        Ok(Made { outputs: request.inputs, ..Made::default() })
    }

    async fn import(&self, _scope: &Scope, request: Import) -> Result<Option<Object>> {
        let Import { id, hints, .. } = request;
        Ok(Some(Object {
            id: Some(id),
            inputs: hints.clone(),
            outputs: hints,
            private: Vec::new(),
        }))
    }
}
