//! From one resource to an entry, but for its edges.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use resmon_model::{
    Entry, EntryId, Kind, Link, Object, Options, Properties, PropertyPath, StackName, Status,
    Timeouts, Urn, Value,
};

use super::ImportError;
use crate::document::{self as doc, Resource, ResourceExtras};
use crate::values::{Author, Raw, Reader, ValueError};

pub fn read(
    id: EntryId,
    resource: &Resource<Raw>,
    stack: &StackName,
    values: &mut Reader,
) -> Result<Entry, ImportError> {
    let urn = own_urn(&resource.urn, stack)?;
    let author = if resource.extras.is_some() { Author::Resmon } else { Author::Pulumi };
    let mut fields = Fields { urn: &urn, author, values };
    if resource.type_token != urn.type_token() {
        return Err(fields.damaged("its `type` is not the one in its URN"));
    }
    let kind = match resource {
        Resource { custom: false, id, .. } if !id.is_empty() => {
            return Err(fields.damaged("it has an `id`, but is not `custom`"));
        }
        Resource { custom: false, .. } => Kind::Component,
        Resource { external: true, .. } => Kind::External,
        _ if urn.is_provider() => Kind::Provider,
        _ => Kind::Managed,
    };
    let no_extras = ResourceExtras::default();
    let extras = resource.extras.as_ref().unwrap_or(&no_extras);
    let mut object = Object {
        id: non_empty(&resource.id),
        inputs: fields.properties(&resource.inputs)?,
        outputs: fields.properties(&resource.outputs)?,
        private: extras.private.as_ref().map_or(Ok(Vec::new()), |raw| fields.private(raw))?,
    };
    if kind == Kind::Component {
        // A targeted Pulumi run leaves these behind. The next run of the program sets them again.
        object.inputs.retain(|_, value| !value.has_unknown());
        object.outputs.retain(|_, value| !value.has_unknown());
    }
    Ok(Entry {
        status: match resource {
            Resource { delete: true, .. } => Status::Replaced,
            Resource { pending_replacement: true, .. } => Status::Vacant,
            _ => Status::Live,
        },
        options: fields.options(resource, extras)?.into(),
        links: extras.links.iter().map(|link| fields.link(link)).collect::<Result<_, _>>()?,
        names: extras.names.clone().into(),
        born: extras.born,
        tainted: resource.taint,
        init_errors: resource.init_errors.clone().into(),
        before_delete: extras.before_delete.as_ref().map(|it| fields.digest(it)).transpose()?,
        renewed_leaders: extras.renewed_leaders.iter().copied().map(EntryId).collect(),
        config_keys: extras.config_keys.clone().into(),
        ..Entry::new(id, urn.clone(), kind, object)
    })
}

fn own_urn(text: &str, stack: &StackName) -> Result<Urn, ImportError> {
    let urn = Urn::parse(text)?;
    if (urn.project(), urn.stack()) != (stack.project(), stack.stack()) {
        return Err(ImportError::OtherStack { urn, expected: stack.clone() });
    }
    Ok(urn)
}

struct Fields<'a, 'r> {
    urn: &'a Urn,
    author: Author,
    values: &'a mut Reader<'r>,
}

impl Fields<'_, '_> {
    fn options(
        &mut self,
        resource: &Resource<Raw>,
        extras: &ResourceExtras<Raw>,
    ) -> Result<Options, ImportError> {
        let paths = |texts: &[String]| texts.iter().map(|text| path(text)).collect();
        let timeout =
            |seconds| Duration::try_from_secs_f64(seconds).ok().filter(|it| !it.is_zero());
        let trigger = resource.replacement_trigger.as_ref();
        let trigger = trigger.map(|raw| self.value("replacementTrigger", raw)).transpose()?;
        let import_id =
            extras.import_id.as_ref().map(|raw| self.value("importId", raw)).transpose()?;
        // An old half that is already gone must be forgotten, and never deleted a second time.
        let already_gone = resource.delete && resource.pending_replacement;
        Ok(Options {
            protect: resource.protect,
            retain_on_delete: resource.retain_on_delete || already_gone,
            delete_before_create: extras.delete_before_create,
            creates_first: extras.creates_first,
            protect_stays: extras.protect_stays,
            newcomer: extras.newcomer,
            ignore_changes: paths(&resource.ignore_changes),
            replace_on_changes: paths(&resource.replace_on_changes),
            replacement_trigger: trigger.filter(|it| !it.has_unknown()).unwrap_or_default(),
            secret_outputs: resource.additional_secret_outputs.clone(),
            import_id: non_empty(
                import_id.as_ref().and_then(Value::as_str).unwrap_or(&resource.import_id),
            ),
            timeouts: Timeouts {
                create: timeout(resource.custom_timeouts.create),
                update: timeout(resource.custom_timeouts.update),
                delete: timeout(resource.custom_timeouts.delete),
                read: timeout(resource.custom_timeouts.read),
            },
            hide_diffs: paths(&resource.hide_diff),
            extension: None,
            hooks: resource.resource_hooks.clone(),
        })
    }

    fn link(&mut self, link: &doc::Link<Raw>) -> Result<Link, ImportError> {
        Ok(Link {
            path: path(&link.path),
            initial: self.value(&link.path, &link.initial)?,
            value: self.value(&link.path, &link.value)?,
            reads: link.reads.iter().map(|urn| Urn::parse(urn)).collect::<Result<_, _>>()?,
            sources: link.sources.iter().copied().map(EntryId).collect(),
        })
    }

    fn private(&mut self, raw: &Raw) -> Result<Vec<u8>, ImportError> {
        let value = self.value("private", raw)?;
        let bytes = value.as_str().and_then(|text| BASE64.decode(text).ok());
        bytes.ok_or_else(|| self.damaged("its `private` is not base64"))
    }

    fn digest(&self, text: &str) -> Result<u64, ImportError> {
        u64::from_str_radix(text, 16)
            .map_err(|_| self.damaged("its `beforeDelete` is not 16 hex digits"))
    }

    fn properties(&mut self, raw: &BTreeMap<String, Raw>) -> Result<Properties, ImportError> {
        raw.iter().map(|(key, raw)| Ok((key.clone(), self.value(key, raw)?))).collect()
    }

    fn value(&mut self, name: &str, raw: &Raw) -> Result<Value, ImportError> {
        self.values.value(raw, self.author).map_err(|error| match error {
            ValueError::SecretsProvider(provider) => ImportError::SecretsProvider(provider),
            ValueError::TooLarge => ImportError::TooLarge,
            ValueError::TooManyItems(limit) => {
                ImportError::TooManyItems { urn: self.urn.clone(), limit }
            }
            ValueError::Cipher(error) if error != crate::CipherError::DamagedSecret => error.into(),
            error => self.damaged(&format!("in {name:?}, {error}")),
        })
    }

    fn damaged(&self, problem: &str) -> ImportError {
        ImportError::Damaged { urn: self.urn.clone(), problem: problem.into() }
    }
}

/// Pulumi stores whatever the program wrote, so what is no path is taken for a key.
fn path(text: &str) -> PropertyPath {
    text.parse().unwrap_or_else(|_| PropertyPath::key(text))
}

fn non_empty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.into())
}
