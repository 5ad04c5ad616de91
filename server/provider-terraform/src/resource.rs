//! The calls about one resource. Those here change nothing; those in [`change`] do.

mod change;
mod plan;
mod retype;

use std::sync::Arc;

use resmon_model::call::{Checked, Compare, Import, Made, ProviderError};
use resmon_model::{Object, Properties, PropertyPath, Urn, Value};
use resmon_proto_terraform::diagnostic::Severity;
use resmon_proto_terraform::{
    Diagnostic, Encoded, Identity, ImportRequest, ReadRequest, Stored, UpgradeRequest,
    ValidateResourceRequest,
};
use resmon_provider::Result;

use crate::codec::{encode, transcode};
use crate::compare::{keep_form, keep_order, path_from_wire};
use crate::convert::convert;
use crate::data::Data;
use crate::provider::{ABILITIES, TerraformProvider, checked_config, invalid};
use crate::record::{Notes, Record, exact_state, inputs_of};
use crate::refit::is_blank;
use crate::schema::{Schema, Type};
use crate::secrets::{Secrets, mark_sensitive};

/// Providers take an object with no id for one that does not exist.
const PREVIEW_ID: &str = "resmon-preview";

pub(crate) struct Resource<'a> {
    pub provider: &'a TerraformProvider,
    pub urn: &'a Urn,
    /// The provider's name for the type.
    pub name: &'a str,
    pub schema: Arc<Schema>,
}

impl Resource<'_> {
    pub async fn check(&self, mut inputs: Properties) -> Result<Checked> {
        let config = checked_config(&inputs, self.shape(), &format!("inputs for {}", self.name))?;
        self.provider.heed(Some(self.urn), &self.validate(&config).await?).await?;
        let write_only = mark_sensitive(&mut inputs, self.shape());
        Ok(Checked { inputs, write_only })
    }

    pub async fn read(&self, prior: &Object) -> Result<Option<Object>> {
        let Some(record) = self.refresh(self.restore(prior).await?).await? else { return Ok(None) };
        // A state that came from elsewhere may lack the marks.
        let mut inputs = prior.inputs.clone();
        mark_sensitive(&mut inputs, self.shape());
        let secrets = Secrets::default().with_inputs(&inputs).with_outputs(&prior.outputs);
        let Made { id, outputs, private, .. } = self.publish(&record, &secrets);
        Ok(Some(Object { id: id.or_else(|| prior.id.clone()), inputs, outputs, private }))
    }

    pub async fn import(&self, Import { id, hints, .. }: &Import) -> Result<Option<Object>> {
        let identity = self.identity_in(id)?;
        let request = ImportRequest {
            r#type: self.name.into(),
            id: if identity.is_some() { String::new() } else { id.clone() },
            abilities: ABILITIES,
            identity,
        };
        let provider = self.provider;
        let reply = provider.reply(provider.plugin.import(request).await).await?;
        provider.heed(Some(self.urn), &reply.diagnostics).await?;
        // An old provider may bring along objects of other types.
        let found = reply.objects.into_iter().find(|object| object.r#type == self.name);
        let Some(found) = found else { return Ok(None) };
        let state = provider.decode(found.state.as_ref(), self.shape())?;
        if state.is_null() {
            return Ok(None);
        }
        let stub =
            Record { state, private: found.private, identity: found.identity, legacy: false };
        let Some(record) = self.ask_read(&stub).await? else { return Ok(None) };
        let made = self.publish(&record, &Secrets::default().with_inputs(hints));
        let mut object = Object {
            id: made.id.or_else(|| Some(id.clone())),
            inputs: self.prune(inputs_of(&made.outputs, self.shape(), true)).await?,
            outputs: made.outputs,
            private: made.private,
        };
        if hints.is_empty() {
            self.keep_telling_blanks(&mut object).await;
        }
        Ok(Some(object))
    }

    /// To some providers an empty map is not the same as none, and leaving it out would replace
    /// the object.
    async fn keep_telling_blanks(&self, object: &mut Object) {
        let (prior, inputs) = (Arc::new(object.clone()), object.inputs.clone());
        let compare = Compare { urn: self.urn.clone(), prior, inputs, ignore_changes: Vec::new() };
        // Inputs that cannot be planned yet are for the user to complete.
        for path in self.diff(&compare).await.map(|diff| diff.replace).unwrap_or_default() {
            let is_optional = self.shape().attribute_at(&path.0).is_some_and(|it| !it.computed);
            let blank = path.get(&object.outputs).filter(|it| is_blank(it) && !it.is_null());
            if is_optional && blank.is_some() {
                path.set(&mut object.inputs, blank);
            }
        }
    }

    fn shape(&self) -> &Type {
        &self.schema.shape
    }

    async fn validate(&self, config: &Data) -> Result<Vec<Diagnostic>> {
        let request = ValidateResourceRequest {
            r#type: self.name.into(),
            config: Some(encode(config)),
            abilities: ABILITIES,
        };
        let provider = self.provider;
        Ok(provider.reply(provider.plugin.validate_resource(request).await).await?.diagnostics)
    }

    /// A state holds more than a config may: zeros for what is unset, and both of two attributes
    /// that exclude each other. This takes out those that the provider objects to and would fill in
    /// again. The last goes first, which keeps `name` rather than `name_prefix`.
    async fn prune(&self, mut inputs: Properties) -> Result<Properties> {
        loop {
            let diagnostics = self.validate(&self.config(&inputs)?).await?;
            let errors = diagnostics.iter().filter(|it| it.severity() == Severity::Error);
            let is_spare = |path: &PropertyPath| {
                let Some(value) = path.get(&inputs) else { return false };
                let unset = [Value::from(0), Value::from(false)].contains(value.revealed());
                let attribute = self.shape().attribute_at(&path.0);
                attribute.is_some_and(|it| it.computed || (unset && !it.required))
            };
            let paths = errors.filter_map(|error| error.path.as_ref().map(path_from_wire));
            match paths.filter(is_spare).max() {
                Some(path) if path.set(&mut inputs, None) => {}
                _ => return Ok(inputs),
            }
        }
    }

    /// An id that is a JSON object is an identity, for a type that has them.
    fn identity_in(&self, id: &str) -> Result<Option<Identity>> {
        let (Some(schema), Some(Value::Map(fields))) =
            (&self.schema.identity, crate::json::parse(id))
        else {
            return Ok(None);
        };
        let identity = convert(&fields, &schema.shape)
            .map_err(|problems| invalid(&format!("identity for {}", self.name), &problems))?;
        Ok(Some(Identity { value: Some(encode(&identity)) }))
    }

    /// How an object stands now, in the form that it is known in. `None` if it is gone.
    async fn refresh(&self, known: Record) -> Result<Option<Record>> {
        let Some(mut found) = self.ask_read(&known).await? else { return Ok(None) };
        if found.state != known.state {
            let mut formed = found.state.clone();
            keep_form(self.shape(), &known.state, &mut formed);
            if formed != found.state && self.is_legacy(&found).await {
                found.state = formed;
            }
        }
        keep_order(&known.state, &mut found.state);
        Ok(Some(found))
    }

    async fn ask_read(&self, known: &Record) -> Result<Option<Record>> {
        let request = ReadRequest {
            r#type: self.name.into(),
            state: Some(encode(&known.state)),
            private: known.private.clone(),
            abilities: ABILITIES,
            identity: known.identity.clone(),
        };
        let provider = self.provider;
        let reply = provider.reply(provider.plugin.read(request).await).await?;
        provider.heed(Some(self.urn), &reply.diagnostics).await?;
        let mut state = provider.decode(reply.state.as_ref(), self.shape())?;
        if state.is_null() {
            return Ok(None);
        }
        state.null_unknowns();
        let identity = reply.identity.or_else(|| known.identity.clone());
        Ok(Some(Record { state, private: reply.private, identity, legacy: known.legacy }))
    }

    fn publish(&self, record: &Record, secrets: &Secrets) -> Made {
        record.clone().publish(&self.schema, secrets)
    }

    /// The inverse of [`Self::publish`].
    async fn restore(&self, object: &Object) -> Result<Record> {
        let notes = self.notes(object)?;
        self.refuse_newer(notes.schema_version, self.schema.version)?;
        let mut outputs = object.outputs.clone();
        self.fill_id(&mut outputs, object);
        // Both SDKs would hand such a state back as it is, without running the provider's code.
        let is_current =
            notes.schema_version == self.schema.version && !notes.is_flat && notes.types.is_empty();
        let state = match exact_state(&outputs, self.shape()) {
            Some(state) if is_current => state,
            _ => self.upgrade(&notes, &outputs).await?,
        };
        let identity = self.restore_identity(&notes).await?;
        Ok(Record { state, private: notes.private, identity, legacy: notes.legacy })
    }

    fn fill_id(&self, outputs: &mut Properties, object: &Object) {
        let has_text_id = self.shape().attribute("id").is_some_and(|id| id.shape == Type::String);
        if has_text_id && outputs.get("id").and_then(Value::as_str).is_none() {
            outputs.insert("id".into(), object.id.as_deref().unwrap_or(PREVIEW_ID).into());
        }
    }

    /// Has the provider bring a stored state up to its present schema.
    async fn upgrade(&self, notes: &Notes, outputs: &Properties) -> Result<Data> {
        let request = UpgradeRequest {
            r#type: self.name.into(),
            version: notes.schema_version,
            stored: Some(notes.stored(outputs)),
        };
        let provider = self.provider;
        let reply = provider.reply(provider.plugin.upgrade_state(request).await).await?;
        provider.heed(Some(self.urn), &reply.diagnostics).await?;
        let state = provider.decode(reply.state.as_ref(), self.shape())?;
        if state.is_null() {
            return Err(provider.misbehaved("lost the object while upgrading its state"));
        }
        Ok(state)
    }

    /// An object that came without notes, from a state written by hand, is taken to be current.
    fn notes(&self, object: &Object) -> Result<Notes> {
        if object.private.is_empty() {
            let state = convert(&object.outputs, self.shape()).unwrap_or_default();
            return Ok(Notes::of(&Record { state, ..Record::default() }, &self.schema));
        }
        Notes::from_bytes(&object.private).ok_or_else(|| {
            ProviderError::new("the provider's private data in this resource's state is damaged")
        })
    }

    async fn restore_identity(&self, notes: &Notes) -> Result<Option<Identity>> {
        let (Some(schema), Some(stored)) = (&self.schema.identity, notes.identity()) else {
            return Ok(None);
        };
        self.refuse_newer(notes.identity_version, schema.version)?;
        if notes.identity_version == schema.version {
            return Ok(Some(Identity { value: Some(stored) }));
        }
        let request = UpgradeRequest {
            r#type: self.name.into(),
            version: notes.identity_version,
            stored: Some(as_stored(&stored)?),
        };
        let provider = self.provider;
        let reply = provider.reply(provider.plugin.upgrade_identity(request).await).await?;
        provider.heed(Some(self.urn), &reply.diagnostics).await?;
        Ok(reply.identity)
    }

    /// Not every provider checks this, and one that does not drops what it has never heard of.
    fn refuse_newer(&self, stored: i64, understood: i64) -> Result<()> {
        if stored <= understood {
            return Ok(());
        }
        let package = self.provider.package();
        Err(ProviderError::new(format!(
            "this {} was last managed by a newer {package}: its schema version is {stored}, and \
             this provider's is {understood}. Run `resmon plugin install {package}`, and check the \
             provider's `version` setting",
            self.name
        )))
    }
}

fn as_stored(identity: &Encoded) -> Result<Stored> {
    Ok(Stored { json: transcode(identity).map_err(ProviderError::new)?, ..Stored::default() })
}

fn listing(paths: &[PropertyPath]) -> String {
    paths.iter().map(|path| format!("`{path}`")).collect::<Vec<_>>().join(", ")
}

fn secrets_of(object: &Object) -> Secrets<'_> {
    Secrets::default().with_inputs(&object.inputs).with_outputs(&object.outputs)
}
