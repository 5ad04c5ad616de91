//! Terraform's built-in provider, whose one type, `terraform_data`, only holds values.

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use prost::Message;
use resmon_model::call::{
    Check, Checked, Compare, Create, Delete, Diff, Import, Invoke, Made, ProviderError, Read,
    ReplaceOrder, Retype, Update,
};
use resmon_model::{Object, Properties, PropertyPath, Urn, Value};
use resmon_proto_terraform::{self as wire, v6};
use resmon_provider::{Provider, Result};

use crate::catalog::{Catalog, Contents, Kind};
use crate::compare::changes;
use crate::convert::convert;
use crate::data::Data;
use crate::dynamic::forget_guesses;
use crate::ignore::Target;
use crate::provider::{checked_config, diff_settings, invalid, settings_config};
use crate::record::{Record, digest_id};
use crate::schema::Schema;
use crate::secrets::{Secrets, as_written};

const PACKAGE: &str = "tf-terraform";
pub(crate) const TYPE: &str = "terraform_data";
const NULL_RESOURCE: &str = "tf-null:index:null_resource";

const ID: &str = "id";
const INPUT: &str = "input";
const OUTPUT: &str = "output";
const TRIGGERS: &str = "triggers_replace";

pub(crate) fn catalog() -> Arc<Catalog> {
    static CATALOG: LazyLock<Arc<Catalog>> = LazyLock::new(|| {
        let attribute = |(name, shape, computed, description): (&str, &str, bool, &str)| {
            let (name, description, optional) = (name.into(), description.into(), !computed);
            let type_json = format!("{shape:?}").into();
            v6::Attribute { name, type_json, description, optional, computed, ..Default::default() }
                .encode_to_vec()
        };
        let attributes = [
            (ID, "string", true, "Random, and new after each replacement."),
            (INPUT, "dynamic", false, "Any value."),
            (OUTPUT, "dynamic", true, "The input, once it has been applied."),
            (TRIGGERS, "dynamic", false, "Any value. A change to it replaces the resource."),
        ];
        let block =
            wire::Block { attributes: attributes.map(attribute).into(), ..Default::default() };
        let schema = wire::Schema { version: 0, block: Some(block) };
        let resources = [(TYPE.into(), schema.encode_to_vec())].into();
        let schemas = wire::Schemas { resources, ..Default::default() };
        Arc::new(Catalog::new(PACKAGE, Contents { schemas, is_v6: true, ..Default::default() }))
    });
    CATALOG.clone()
}

pub(crate) struct BuiltIn(Arc<Catalog>);

impl BuiltIn {
    pub fn new() -> Self {
        Self(catalog())
    }

    fn holder(&self, urn: &Urn) -> Result<Holder> {
        let found = self.0.look_up(Kind::Resource, urn.type_token());
        Ok(Holder(found.map_err(ProviderError::new)?.1))
    }
}

/// The type `terraform_data`.
struct Holder(Arc<Schema>);

impl Holder {
    /// For inputs and outputs alike, since both say their own types.
    fn data(&self, properties: &Properties) -> Result<Data> {
        let mut data = convert(properties, &self.0.shape)
            .map_err(|problems| invalid(&format!("values for {TYPE}"), &problems))?;
        forget_guesses(&mut data, properties);
        Ok(data)
    }

    /// The present state, and the config with what it ignores of that.
    fn sides(
        &self,
        prior: &Object,
        inputs: &Properties,
        ignored: &[PropertyPath],
    ) -> Result<(Data, Data)> {
        let (state, mut config) = (self.data(&prior.outputs)?, self.data(inputs)?);
        Target::Config.keep(&self.0.shape, &state, &mut config, ignored);
        Ok((state, config))
    }

    /// `output` is secret wherever `input` is.
    fn publish(&self, state: Data, patterns: &[&Properties]) -> Made {
        let as_output = |pattern: &&Properties| {
            let input = pattern.get(INPUT).filter(|input| input.has_secret())?;
            Some(Properties::from([(OUTPUT.into(), input.clone())]))
        };
        let copies: Vec<_> = patterns.iter().filter_map(as_output).collect();
        let secrets = patterns.iter().copied().chain(&copies);
        let secrets = secrets.fold(Secrets::default(), Secrets::with_outputs);
        Record { state, ..Record::default() }.publish(&self.0, &secrets)
    }

    /// An object that was not made here.
    fn object(&self, id: &str, inputs: Properties) -> Result<Object> {
        let mut state = self.data(&inputs)?;
        state.set_field(ID, Data::String(id.into()));
        let Made { outputs, private, .. } = self.publish(state, &[&inputs]);
        Ok(Object { id: Some(id.into()), inputs, outputs, private })
    }
}

/// Types count, so a list is not a tuple. A null that was given no type is any null.
fn is_same(present: &Data, wanted: &Data) -> bool {
    match (present, wanted) {
        (_, Data::Null) => present.is_null(),
        (Data::Typed(old, _), Data::Typed(new, _)) => old == new && present == wanted,
        _ => matches!((present, wanted), (Data::Unknown, Data::Unknown)),
    }
}

/// What `output` becomes. A plan knows only its type.
fn output_for(input: &Data, preview: bool) -> Data {
    match input {
        _ if !preview => input.clone(),
        Data::Typed(shape, _) => Data::Typed(shape.clone(), Data::Unknown.into()),
        _ => Data::Unknown,
    }
}

fn new_id() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|error| ProviderError::new(format!("cannot make a random id: {error}")))?;
    Ok(uuid(bytes))
}

/// The bytes as Terraform writes an id or a lineage.
pub fn uuid(bytes: [u8; 16]) -> String {
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&bytes[part])).join("-")
}

#[async_trait]
impl Provider for BuiltIn {
    async fn check_settings(&self, request: Check) -> Result<Checked> {
        self.configure(&request.inputs).await?;
        Ok(Checked { inputs: request.inputs, write_only: Vec::new() })
    }

    async fn diff_settings(&self, request: Compare) -> Result<Diff> {
        Ok(diff_settings(&request))
    }

    async fn configure(&self, settings: &Properties) -> Result<()> {
        let schema = self.0.settings().map_err(ProviderError::new)?;
        settings_config(PACKAGE, settings, &schema.shape).map(drop)
    }

    async fn check(&self, Check { urn, inputs, .. }: Check) -> Result<Checked> {
        checked_config(&inputs, &self.holder(&urn)?.0.shape, "inputs for terraform_data")?;
        Ok(Checked { inputs, write_only: Vec::new() })
    }

    async fn diff(&self, Compare { urn, prior, inputs, ignore_changes }: Compare) -> Result<Diff> {
        let (state, config) = self.holder(&urn)?.sides(&prior, &inputs, &ignore_changes)?;
        let mut diff = Diff { order: ReplaceOrder::DeleteFirstUnlessNamed, ..Diff::default() };
        for name in [INPUT, TRIGGERS] {
            let (present, wanted, whole) =
                (state.field(name), config.field(name), PropertyPath::key(name));
            if is_same(present, wanted) {
                continue;
            }
            let inner = changes(present, wanted);
            if inner.is_empty() {
                diff.changed.push(whole.clone());
            }
            for PropertyPath(steps) in inner {
                let path = PropertyPath([whole.0.clone(), steps].concat());
                diff.changed.push(as_written(&path, &inputs, &prior.outputs));
            }
            // One null is as good as another here.
            if name == TRIGGERS && !(present.is_null() && wanted.is_null()) {
                diff.replace.push(whole);
            }
        }
        diff.changed.dedup();
        Ok(Diff { differs: Some(!diff.changed.is_empty()), ..diff })
    }

    async fn create(&self, Create { urn, inputs, preview, .. }: Create) -> Result<Made> {
        let holder = self.holder(&urn)?;
        let mut state = holder.data(&inputs)?;
        let input = state.field(INPUT);
        state.set_field(OUTPUT, output_for(input, preview && !input.is_null()));
        state.set_field(ID, if preview { Data::Unknown } else { Data::String(new_id()?) });
        Ok(holder.publish(state, &[&inputs]))
    }

    async fn update(&self, request: Update) -> Result<Made> {
        let Update { urn, prior, inputs, ignore_changes, preview, .. } = request;
        let holder = self.holder(&urn)?;
        let (mut state, config) = holder.sides(&prior, &inputs, &ignore_changes)?;
        let (input, triggers) = (config.field(INPUT), config.field(TRIGGERS));
        if state.field(TRIGGERS) != triggers {
            return Err(ProviderError::new(format!(
                "changing `{TRIGGERS}` would replace this {TYPE}, so it was not updated"
            )));
        }
        state.set_field(TRIGGERS, triggers.clone());
        if !is_same(state.field(INPUT), input) {
            state.set_field(OUTPUT, output_for(input, preview));
            state.set_field(INPUT, input.clone());
        }
        Ok(match ignore_changes.is_empty() {
            true => holder.publish(state, &[&inputs]),
            false => holder.publish(state, &[&inputs, &prior.outputs]),
        })
    }

    async fn delete(&self, _: Delete) -> Result<()> {
        Ok(())
    }

    async fn read(&self, request: Read) -> Result<Option<Object>> {
        Ok(Some(Arc::unwrap_or_clone(request.prior)))
    }

    async fn import(&self, Import { urn, id, .. }: Import) -> Result<Option<Object>> {
        self.holder(&urn)?.object(&id, Properties::new()).map(Some)
    }

    async fn retype(&self, Retype { urn, from, prior }: Retype) -> Result<Object> {
        if from.type_token() == urn.type_token() {
            return Ok(Arc::unwrap_or_clone(prior));
        }
        if from.type_token() != NULL_RESOURCE {
            return Err(ProviderError::new(format!(
                "only a null_resource can become a {TYPE}, and {} is not one. Remove the alias or \
                 `moved` block",
                from.address()
            )));
        }
        let triggers = prior.outputs.get("triggers").filter(|triggers| !triggers.is_null());
        let inputs = triggers.map(|it| (TRIGGERS.to_owned(), it.clone())).into_iter().collect();
        let id = prior.outputs.get(ID).and_then(Value::as_str).or(prior.id.as_deref());
        let id = id.map_or_else(|| digest_id(&prior.outputs), Into::into);
        self.holder(&urn)?.object(&id, inputs)
    }

    async fn invoke(&self, Invoke { token, .. }: Invoke) -> Result<Properties> {
        Err(ProviderError::new(format!(
            "{PACKAGE} has only the resource type {TYPE}, and no `{token}`. To read another stack, \
             call `{}`",
            resmon_model::STACK_OUTPUTS_TYPE
        )))
    }

    async fn cancel(&self) {}

    async fn shut_down(&self) {}

    fn is_alive(&self) -> bool {
        true
    }
}
