//! Creates, updates and deletes, and what each leaves behind when it fails.

use std::time::Duration;

use resmon_model::Properties;
use resmon_model::call::{Create, Delete, Made, ProviderError, SideEffect, Update};
use resmon_proto_terraform::ApplyRequest;
use resmon_provider::Result;

use super::plan::Revision;
use super::{Resource, listing, secrets_of};
use crate::codec::encode;
use crate::compare::broken_promises;
use crate::data::Data;
use crate::dynamic::forget_guesses;
use crate::record::{Record, digest_id};
use crate::secrets::{Secrets, as_written};
use crate::{measure, timeouts};

/// What a provider answered to an apply. It can report both an object and an error.
struct Applied {
    record: Record,
    error: Option<String>,
    /// Why the record has only the object's small attributes, if so.
    excess: Option<String>,
}

impl Resource<'_> {
    pub async fn create(&self, request: &Create) -> Result<Made> {
        let mut config = self.config(&request.inputs)?;
        let secrets = Secrets::default().with_inputs(&request.inputs);
        if request.preview {
            let mut planned = self.plan(Record::default(), config).await?.planned;
            forget_guesses(&mut planned.state, &request.inputs);
            return Ok(planned.publish(&self.schema, &secrets));
        }
        refuse_unknowns(&request.inputs)?;
        let undo = self.impose(&mut config, "create", request.timeout);
        let plan = self.plan(Record::default(), config).await?;
        let mut applied = self.apply(&plan.prior, &plan.planned, &plan.config).await?;
        if applied.record.state.is_null() {
            return Err(match applied.error {
                // A request that was cut off may have reached its server.
                Some(text) if self.provider.is_cancelled() => ProviderError::in_doubt(text),
                Some(text) => ProviderError::new(text),
                None => in_doubt(self.provider.misbehaved("reported success, but no object")),
            });
        }
        let error = self.review(&mut applied, &plan.planned, &request.inputs);
        undo(&mut applied.record);
        let mut made = self.publish(&applied.record, &secrets);
        made.id = made.id.or_else(|| Some(digest_id(&made.outputs)));
        match (error, applied.excess) {
            (Some(text), _) => Err(ProviderError::leaving(SideEffect::Tainted(made.into()), text)),
            (None, excess) => whole_or_unfinished(made, excess),
        }
    }

    pub async fn update(&self, request: &Update) -> Result<Made> {
        let Update { prior: object, inputs, ignore_changes: ignored, preview, .. } = request;
        let prior = self.restore(object).await?;
        let mut config = self.config_keeping(object, &prior, inputs, ignored)?;
        let timeout = if *preview { None } else { request.timeout };
        let undo = self.impose(&mut config, "update", timeout);
        if !preview {
            refuse_unknowns(inputs)?;
        }
        let Revision { plan, changed, replace } =
            self.revise(object, prior, inputs, config, ignored).await?;
        if !replace.is_empty() {
            return Err(ProviderError::new(format!(
                "changing {} would replace this {}, so it was not updated",
                listing(&replace),
                self.name
            )));
        }
        let secrets = secrets_of(object).with_inputs(inputs).with_kept(&object.outputs, ignored);
        if *preview {
            let mut planned = plan.planned;
            forget_guesses(&mut planned.state, inputs);
            return Ok(planned.publish(&self.schema, &secrets));
        }
        // Terraform never applies an empty plan, so providers are not ready for one.
        if changed.is_empty() {
            return Ok(self.publish(&plan.prior, &secrets));
        }
        let mut applied = self.apply(&plan.prior, &plan.planned, &plan.config).await?;
        let Some(message) = self.review(&mut applied, &plan.planned, inputs) else {
            undo(&mut applied.record);
            return whole_or_unfinished(self.publish(&applied.record, &secrets), applied.excess);
        };
        let side_effect = match self.observe(plan.prior, applied.record).await {
            Some(record) => SideEffect::Observed(self.publish(&record, &secrets).into()),
            None => SideEffect::InDoubt,
        };
        Err(ProviderError::leaving(side_effect, message))
    }

    pub async fn delete(&self, request: &Delete) -> Result<()> {
        let mut prior = self.restore(&request.prior).await?;
        let imposed = timeouts::impose(self.shape(), &mut prior.state, "delete", request.timeout);
        let mut planned = match self.provider.catalog.plans_deletes() {
            true => self.plan(prior.clone(), Data::Null).await?.planned,
            false => Record { state: Data::Null, ..prior.clone() },
        };
        if imposed && let Some(timeout) = request.timeout {
            let private = timeouts::impose_on_legacy_delete(&planned.private, timeout);
            planned.private = private.unwrap_or(planned.private);
        }
        let Applied { record, error, .. } = self.apply(&prior, &planned, &Data::Null).await?;
        match error {
            None if record.state.is_null() => Ok(()),
            None => Err(self.provider.misbehaved("reported success, but kept the object")),
            Some(text) if self.provider.is_cancelled() => Err(ProviderError::in_doubt(text)),
            // Many providers fail to delete what is already gone.
            Some(text) => match self.ask_read(&prior).await {
                Ok(None) => {
                    let warning = format!("the object is gone, though deleting it failed: {text}");
                    self.provider.log.warn(Some(self.urn), warning).await;
                    Ok(())
                }
                _ => Err(ProviderError::new(text)),
            },
        }
    }

    /// Once the call is made, any failure to hear its answer leaves the change in doubt.
    async fn apply(&self, prior: &Record, planned: &Record, config: &Data) -> Result<Applied> {
        let provider = self.provider;
        if provider.is_cancelled() {
            return Err(ProviderError::new("cancelled before anything was changed"));
        }
        let request = ApplyRequest {
            r#type: self.name.into(),
            prior: Some(encode(&prior.state)),
            planned: Some(encode(&planned.state)),
            config: Some(encode(config)),
            private: planned.private.clone(),
            identity: planned.identity.clone(),
        };
        let reply = provider.reply(provider.plugin.apply(request).await).await.map_err(in_doubt)?;
        let error = provider.log.sift(Some(self.urn), &reply.diagnostics).await;
        let mut encoded = reply.state.unwrap_or_default();
        let excess = provider.admit(&encoded).err().map(|error| error.message);
        if excess.is_some() {
            let limits = provider.plugin.limits;
            encoded = crate::unblock(move || measure::small_part(&encoded, &limits)).await;
        }
        let state = provider.decode(Some(&encoded), self.shape()).map_err(in_doubt)?;
        let identity = reply.identity.or_else(|| prior.identity.clone());
        let record = Record { state, private: reply.private, identity, legacy: reply.legacy };
        Ok(Applied { record, error, excess })
    }

    /// Makes the result of a create or update fit to keep, and says what went wrong, if anything.
    fn review(
        &self,
        applied: &mut Applied,
        planned: &Record,
        inputs: &Properties,
    ) -> Option<String> {
        let Applied { record: Record { state, legacy, .. }, error, excess } = applied;
        state.null_write_only(self.shape());
        let unfinished = state.has_unknown();
        state.null_unknowns();
        let secret_outputs = Secrets::default().mark(state.to_properties(), self.shape());
        let broken = broken_promises(&planned.state, state).into_iter();
        let broken: Vec<_> = broken.map(|it| as_written(&it, inputs, &secret_outputs)).collect();
        let deed = if error.is_some() {
            return error.take();
        } else if state.is_null() {
            "reported success, but no object".into()
        } else if unfinished {
            "left outputs unknown".into()
        } else if broken.is_empty() || excess.is_some() {
            return None;
        } else if *legacy {
            tracing::debug!(urn = %self.urn, paths = listing(&broken), "result differs from plan");
            return None;
        } else {
            format!("did not keep to its plan for {}", listing(&broken))
        };
        Some(self.provider.misbehaved(&deed).message)
    }

    /// Finds out what a failed update did. Its reply may hold values that never took effect, and a
    /// read keeps those that it cannot see, so the read starts from the prior state. The reply is
    /// only the way to an object whose id has changed.
    async fn observe(&self, prior: Record, reported: Record) -> Option<Record> {
        match self.refresh(prior).await.ok()? {
            None if !reported.state.is_null() => self.refresh(reported).await.ok()?,
            found => found,
        }
    }

    /// Adds a timeout to `config`, and returns what takes it out of the result again: left in, it
    /// would look like an input that the program has since removed.
    fn impose(
        &self,
        config: &mut Data,
        operation: &str,
        timeout: Option<Duration>,
    ) -> impl FnOnce(&mut Record) + use<> {
        let given = config.field(timeouts::BLOCK).clone();
        let imposed = timeouts::impose(self.shape(), config, operation, timeout);
        move |record| {
            if imposed {
                record.state.set_field(timeouts::BLOCK, given);
            }
        }
    }
}

/// An object whose reply was too large is sound, so it is recorded, and is not to be replaced.
fn whole_or_unfinished(made: Made, excess: Option<String>) -> Result<Made> {
    match excess {
        None => Ok(made),
        Some(text) => Err(ProviderError::leaving(SideEffect::Unfinished(made.into()), text)),
    }
}

/// Some providers would apply an unknown as if it were empty.
fn refuse_unknowns(inputs: &Properties) -> Result<()> {
    match inputs.iter().find(|(_, value)| value.has_unknown()) {
        Some((name, _)) => Err(ProviderError::new(format!("the input `{name}` is not known yet"))),
        None => Ok(()),
    }
}

fn in_doubt(error: ProviderError) -> ProviderError {
    ProviderError::in_doubt(error.message)
}
