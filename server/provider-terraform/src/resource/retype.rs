//! Turning the record of an object into one of another type, for an alias.

use resmon_install::terraform::PACKAGE_PREFIX;
use resmon_model::call::{Made, ProviderError, Retype};
use resmon_model::{Object, Urn, Value};
use resmon_proto_terraform::{Identity, MoveRequest};
use resmon_provider::Result;
use tonic::Code;

use super::{Resource, as_stored, listing, secrets_of};
use crate::catalog::Kind;
use crate::codec::{decode, transcode};
use crate::convert::convert;
use crate::record::{Notes, Record, inputs_of};
use crate::refit::refit;
use crate::secrets::{Secrets, mark_sensitive};

/// What a provider says to a move.
enum Answer {
    Moved(Record),
    /// With its reason, if it gave one.
    Declined(Option<String>),
}

impl Resource<'_> {
    pub async fn retype(&self, Retype { from, prior, .. }: &Retype) -> Result<Object> {
        if from.type_token() == self.urn.type_token() {
            return Ok(Object::clone(prior));
        }
        let reason = match self.ask_move(from, prior).await? {
            Answer::Declined(reason) => reason,
            Answer::Moved(record) => {
                // A secret may have moved to another attribute, where only its text gives it away.
                let secrets = secrets_of(prior).with_inputs(&prior.outputs);
                let Made { id, outputs, private, .. } = self.publish(&record, &secrets);
                let inputs = self.prune(inputs_of(&outputs, self.shape(), true)).await?;
                return Ok(Object {
                    id: id.or_else(|| prior.id.clone()),
                    inputs,
                    outputs,
                    private,
                });
            }
        };
        let old = self.up_to_date(from, prior).await?;
        self.take_as_it_is(from, &old).map_err(|misfit| {
            let (package, new) = (self.provider.package(), self.urn.type_token());
            let reason = reason.map(|text| format!("\n{package} said: {text}")).unwrap_or_default();
            ProviderError::new(format!(
                "an alias cannot turn {} into {new}: {package} cannot move it, and {misfit}. To \
                 keep the object, remove the alias, forget the old resource with `resmon state \
                 delete {}`, and import the object under the new type{reason}",
                from.type_token(),
                from.quoted()
            ))
        })
    }

    async fn ask_move(&self, from: &Urn, prior: &Object) -> Result<Answer> {
        let provider = self.provider;
        if !is_terraform(from) || !provider.catalog.moves_states() {
            return Ok(Answer::Declined(None));
        }
        let notes = match self.former(from)? {
            Some(former) => former.notes(prior)?,
            None => Notes::from_bytes(&prior.private).unwrap_or_default(),
        };
        let source_identity = notes.identity().as_ref().map(as_stored).transpose()?;
        let request = MoveRequest {
            source_provider_address: provider.address_of(from.package()).await,
            source_type: type_name(from).into(),
            source_schema_version: notes.schema_version,
            source_state: Some(notes.stored(&prior.outputs)),
            r#type: self.name.into(),
            source_identity,
            source_identity_schema_version: notes.identity_version,
            source_private: notes.private,
        };
        let reply = match provider.plugin.move_state(request).await {
            Err(status) if status.code() == Code::Unimplemented => {
                return Ok(Answer::Declined(None));
            }
            outcome => provider.reply(outcome).await?,
        };
        if let Some(reason) = provider.log.sift(Some(self.urn), &reply.diagnostics).await {
            return Ok(Answer::Declined(Some(reason)));
        }
        let mut state = provider.decode(reply.state.as_ref(), self.shape())?;
        state.null_unknowns();
        if state.is_null() {
            return Ok(Answer::Declined(None));
        }
        let (private, identity) = (reply.private, reply.identity);
        Ok(Answer::Moved(Record { state, private, identity, legacy: false }))
    }

    /// The old type, if this provider has it too.
    fn former<'a>(&'a self, from: &'a Urn) -> Result<Option<Resource<'a>>> {
        let (catalog, name) = (&self.provider.catalog, type_name(from));
        if !is_terraform(from) || !catalog.has(Kind::Resource, name) {
            return Ok(None);
        }
        let schema = catalog.schema(Kind::Resource, name).map_err(ProviderError::new)?;
        Ok(Some(Resource { provider: self.provider, urn: self.urn, name, schema }))
    }

    /// Each type counts its own schema versions, so only the old one can upgrade its record.
    async fn up_to_date(&self, from: &Urn, prior: &Object) -> Result<Object> {
        let Some(former) = self.former(from)? else { return Ok(prior.clone()) };
        let record = former.restore(prior).await?;
        let Made { outputs, private, .. } = former.publish(&record, &secrets_of(prior));
        Ok(Object { outputs, private, ..prior.clone() })
    }

    /// Fails with the way in which the record does not fit.
    fn take_as_it_is(&self, from: &Urn, old: &Object) -> std::result::Result<Object, String> {
        let (mut outputs, lost) = refit(&old.outputs, self.shape());
        if !lost.is_empty() {
            return Err(format!("the new type has no place for {}", listing(&lost)));
        }
        let mut attributes = self.shape().attributes().into_iter().flatten();
        if let Some((name, _)) = attributes
            .find(|(name, it)| it.required && !it.write_only && !outputs.contains_key(name))
        {
            return Err(format!("the old type has no `{name}`, which the new one requires"));
        }
        self.fill_id(&mut outputs, old);
        let state = convert(&outputs, self.shape())
            .map_err(|problems| format!("in the new type {}", problems.join(", and ")))?;
        let (mut inputs, _) = refit(&old.inputs, self.shape());
        mark_sensitive(&mut inputs, self.shape());

        let notes = if is_terraform(from) { Notes::from_bytes(&old.private) } else { None };
        let notes = notes.unwrap_or_default();
        let identity = self.fitting_identity(&notes);
        let record = Record { state, private: notes.private, identity, legacy: notes.legacy };
        let secrets = Secrets::default().with_inputs(&inputs).with_outputs(&outputs);
        let Made { outputs, private, .. } = self.publish(&record, &secrets);
        Ok(Object { id: old.id.clone(), inputs, outputs, private })
    }

    /// The old identity, if the new type has the like. Otherwise the next read brings one.
    fn fitting_identity(&self, notes: &Notes) -> Option<Identity> {
        let (schema, value) = (self.schema.identity.as_ref()?, notes.identity()?);
        let json = String::from_utf8(transcode(&value).ok()?).ok()?;
        let Value::Map(fields) = crate::json::parse(&json)? else { return None };
        let fits = schema.version == notes.identity_version
            && fields.keys().eq(schema.shape.attributes()?.keys())
            && decode(Some(&value), &schema.shape).is_ok();
        fits.then_some(Identity { value: Some(value) })
    }
}

fn is_terraform(urn: &Urn) -> bool {
    urn.package().starts_with(PACKAGE_PREFIX)
}

fn type_name(urn: &Urn) -> &str {
    urn.type_token().rsplit(':').next().unwrap_or_default()
}
