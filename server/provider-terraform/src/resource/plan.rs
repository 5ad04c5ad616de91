//! Asking a provider what a change would take.

use resmon_model::call::{Compare, Diff, ReplaceOrder};
use resmon_model::conventions::IMPORTED_SETTING;
use resmon_model::{Object, Properties, PropertyPath, Segment, Value};
use resmon_proto_terraform::{Path, PlanRequest};
use resmon_provider::Result;

use super::{Resource, secrets_of};
use crate::codec::encode;
use crate::compare::{carry_unknowns, changes, replacements, same_but_for_form};
use crate::convert::convert;
use crate::data::Data;
use crate::diagnostics::errors;
use crate::dynamic::vaguer;
use crate::ignore::{Target, as_config};
use crate::propose::propose;
use crate::provider::{ABILITIES, invalid};
use crate::record::Record;
use crate::schema::Type;
use crate::secrets::{Secrets, as_written};

/// A change, ready to be applied. A create's prior state is null, as is a delete's config.
pub(super) struct Plan {
    pub prior: Record,
    pub config: Data,
    pub planned: Record,
    /// What the provider lists as forcing a replacement.
    listed: Vec<Path>,
}

/// The change to an object that exists, or that a preview has made up.
pub(super) struct Revision {
    pub plan: Plan,
    pub changed: Vec<PropertyPath>,
    pub replace: Vec<PropertyPath>,
}

impl Resource<'_> {
    pub async fn diff(&self, request: &Compare) -> Result<Diff> {
        let Compare { prior, inputs, ignore_changes, .. } = request;
        let record = self.restore(prior).await?;
        let config = self.config_keeping(prior, &record, inputs, ignore_changes)?;
        let Revision { plan, mut changed, replace } =
            self.revise(prior, record, inputs, config, ignore_changes).await?;
        // What is about to change is read first, so no program gets outputs in an old form.
        if changed.is_empty() && self.is_outdated(prior, &plan.prior)? {
            changed.push(PropertyPath::key(IMPORTED_SETTING));
        }
        let differs = Some(!changed.is_empty() || !replace.is_empty());
        let foreseen = self.foresee(request, &plan, changed.iter().chain(&replace));
        Ok(Diff {
            differs,
            changed,
            replace,
            order: ReplaceOrder::DeleteFirstUnlessNamed,
            foreseen,
        })
    }

    /// Whether the provider had to rewrite what came from a state file.
    fn is_outdated(&self, object: &Object, restored: &Record) -> Result<bool> {
        if !self.notes(object)?.is_foreign {
            return Ok(false);
        }
        let outputs = self.publish(restored, &Secrets::default()).outputs;
        Ok(!Value::Map(outputs).same_as(&Value::Map(object.outputs.clone())))
    }

    /// The planned values that no input shows, such as tags from the provider's `default_tags`.
    fn foresee<'a>(
        &self,
        Compare { prior, inputs, .. }: &Compare,
        plan: &Plan,
        paths: impl Iterator<Item = &'a PropertyPath>,
    ) -> Vec<(PropertyPath, Value)> {
        let unset = Vec::from_iter(paths.filter(|path| plan.config.at(&path.0).is_null()));
        if unset.is_empty() {
            return Vec::new();
        }
        let outputs = self.publish(&plan.planned, &secrets_of(prior).with_inputs(inputs)).outputs;
        let planned = |path: &PropertyPath| Some((path.clone(), path.get(&outputs)?));
        unset.into_iter().filter_map(planned).filter(|(_, value)| !value.is_null()).collect()
    }

    pub(super) fn config(&self, inputs: &Properties) -> Result<Data> {
        convert(inputs, self.shape())
            .map_err(|problems| invalid(&format!("inputs for {}", self.name), &problems))
    }

    /// The config, but with the object's present values at the `ignored` paths.
    pub(super) fn config_keeping(
        &self,
        object: &Object,
        record: &Record,
        inputs: &Properties,
        ignored: &[PropertyPath],
    ) -> Result<Data> {
        let (mut config, previewed) = (self.config(inputs)?, self.previewed(object));
        let present = previewed.as_ref().unwrap_or(&record.state);
        Target::Config.keep(self.shape(), present, &mut config, ignored);
        Ok(config)
    }

    /// The state of an object that a preview has made up, with the unknowns that a record lacks.
    fn previewed(&self, object: &Object) -> Option<Data> {
        if !object.outputs.values().any(Value::has_unknown) {
            return None;
        }
        convert(&object.outputs, self.shape()).ok()
    }

    /// Whether the type is on the older SDK. A read does not say, and a record may not know: it
    /// may have been imported, or written before the type moved to the newer one. So this asks for
    /// a plan that changes nothing, unless one has told already.
    pub(super) async fn is_legacy(&self, record: &Record) -> bool {
        if let Some(legacy) = self.schema.legacy.get() {
            return *legacy;
        }
        let request = self.plan_request(record, &as_config(self.shape(), &record.state));
        match self.provider.plugin.plan(request).await {
            Ok(reply) if reply.legacy || errors(&reply.diagnostics).is_none() => {
                *self.schema.legacy.get_or_init(|| reply.legacy)
            }
            _ => record.legacy,
        }
    }

    /// A refusal may be due to a wrong guess at the type of an unknown, so vaguer configs follow.
    pub(super) async fn plan(&self, prior: Record, config: Data) -> Result<Plan> {
        let retries = vaguer(&config);
        if retries.is_empty() {
            return self.ask_plan(prior, config).await;
        }
        let refusal = match self.ask_plan(prior.clone(), config).await {
            Err(refusal) => refusal,
            plan => return plan,
        };
        for config in retries {
            if let Ok(plan) = self.ask_plan(prior.clone(), config).await {
                return Ok(plan);
            }
        }
        Err(refusal)
    }

    fn plan_request(&self, prior: &Record, config: &Data) -> PlanRequest {
        PlanRequest {
            r#type: self.name.into(),
            prior: Some(encode(&prior.state)),
            proposal: Some(encode(&propose(self.shape(), &prior.state, config))),
            config: Some(encode(config)),
            private: prior.private.clone(),
            abilities: ABILITIES,
            identity: prior.identity.clone(),
        }
    }

    async fn ask_plan(&self, prior: Record, config: Data) -> Result<Plan> {
        let request = self.plan_request(&prior, &config);
        let provider = self.provider;
        let reply = provider.reply(provider.plugin.plan(request).await).await?;
        provider.heed(Some(self.urn), &reply.diagnostics).await?;
        let mut state = provider.decode(reply.planned.as_ref(), self.shape())?;
        state.null_write_only(self.shape());
        // Applying a null plan is how one deletes.
        if state.is_null() != config.is_null() || state.is_unknown() {
            return Err(provider.misbehaved("planned the opposite of what was asked"));
        }
        // The plan of a delete may come from a layer above the SDK.
        if !config.is_null() {
            self.schema.legacy.get_or_init(|| reply.legacy);
        }
        let identity = reply.identity.or_else(|| prior.identity.clone());
        let planned = Record { state, private: reply.private, identity, legacy: reply.legacy };
        Ok(Plan { prior, config, planned, listed: reply.replace })
    }

    pub(super) async fn revise(
        &self,
        object: &Object,
        prior: Record,
        inputs: &Properties,
        config: Data,
        ignored: &[PropertyPath],
    ) -> Result<Revision> {
        let mut plan = self.plan(prior, config).await?;
        let previewed = self.previewed(object);
        let before = previewed.as_ref().unwrap_or(&plan.prior.state);
        if plan.planned.legacy {
            Target::Plan.keep(self.shape(), before, &mut plan.planned.state, ignored);
            // A read keeps the stored form, so the plan's may differ where the object does not.
            if same_but_for_form(before, &plan.planned.state) {
                plan.planned.state = before.clone();
            }
        }
        // The provider was shown nulls for a previewed object's unknowns. They are still unknown,
        // and being so is no change.
        if let Some(previewed) = &previewed {
            let proposal = propose(self.shape(), previewed, &plan.config);
            carry_unknowns(&proposal, &mut plan.planned.state);
        }
        let after = &plan.planned.state;
        let present = |paths| {
            let causes = causes(paths, &plan, &object.inputs, self.shape()).into_iter();
            let mut paths: Vec<_> =
                causes.map(|it| as_written(&it, inputs, &object.outputs)).collect();
            paths.dedup();
            paths
        };
        let changed = present(changes(before, after));
        let replace = present(replacements(self.shape(), before, after, &plan.listed));
        Ok(Revision { plan, changed, replace })
    }
}

/// Leaves out the side effects of a change, unless they are all there is: what will be computed
/// afresh, such as a new `id`, a null that becomes empty, and what the program has never set.
fn causes(
    paths: Vec<PropertyPath>,
    plan: &Plan,
    old: &Properties,
    shape: &Type,
) -> Vec<PropertyPath> {
    // A key of `tags_all` is a cause unless it merely follows one of `tags`.
    let is_map =
        |name: &str| shape.attribute(name).is_some_and(|it| matches!(it.shape, Type::Map(_)));
    let is_given = |key: &Segment| plan.config.parts().any(|input| !input.get(key).is_null());
    let is_own_key = |path: &PropertyPath| match &path.0[..] {
        [Segment::Key(name), key] => is_map(name) && !is_given(key),
        _ => false,
    };
    let (effects, causes): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| {
        let steps = &path.0;
        let unset = |key| !old.contains_key(key) && plan.config.field(key).is_null();
        let (before, after) = (plan.prior.state.at(steps), plan.planned.state.at(steps));
        plan.config.at(steps).is_null()
            && (after.is_unknown()
                || (before.is_blank() && after.is_blank())
                || (steps.len() > 1
                    && !after.is_null()
                    && path.first_key().is_some_and(unset)
                    && !is_own_key(path)))
    });
    if causes.is_empty() { effects } else { causes }
}
