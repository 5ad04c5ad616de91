//! From deployment JSON to a state.

mod edges;
mod entry;
mod file;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use resmon_model::{
    Change, Entry, EntryId, Extension, Header, Intent, Kind, Limits, NameError, Operation, Pending,
    StackName, State, Status, Urn, Violation,
};

use self::edges::Graph;
use crate::document::{self as doc, Deployment, OperationKind, PendingOperation, Resource};
use crate::values::{Raw, Reader, ValueError};
use crate::views::{self, View, Views};
use crate::{Cipher, CipherError, Passphrase, WrappedKey};

/// No real stack counts this far, and a store could not count much further.
const MAX_COUNTER: u64 = 1 << 53;
const VIOLATIONS_SHOWN: usize = 10;

/// The stack that a deployment is to become.
#[derive(Clone, Copy, Debug)]
pub struct Import<'a> {
    pub stack: &'a StackName,
    /// Used only if the deployment holds an encrypted secret.
    pub passphrase: &'a Passphrase,
    /// The same, for one under a cloud secrets provider. See [`needed_key`].
    pub data_key: Option<&'a [u8]>,
    /// For [`Header::salt`], which no export holds.
    pub salt: [u8; 32],
    /// The least that [`Header::version`] may be: above that of the state being replaced.
    pub version: u64,
    pub limits: Limits,
    /// How many bytes reading it may take.
    pub memory: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error(
        "this is not what `pulumi stack export` or `resmon stack export` writes, nor a Terraform state file: {0}"
    )]
    Unreadable(String),
    #[error("the deployment has version {0}, and resmon reads only versions 3 and 4")]
    Version(u64),
    #[error("the deployment was written by a newer resmon: upgrade this one")]
    NewerResmon,
    #[error("the deployment uses the Pulumi feature {0:?}, which resmon does not have")]
    Feature(String),
    #[error(
        "the deployment's secrets provider is {0:?}, and resmon reads only secrets under a \
         passphrase, `awskms://` or `hashivault://`: \
         export it with `pulumi stack export --show-secrets`"
    )]
    SecretsProvider(String),
    #[error("cannot read the deployment's secrets: {0}")]
    Secrets(#[from] CipherError),
    #[error(transparent)]
    Name(#[from] NameError),
    #[error(
        "the deployment is of stack {}/{}, not {expected}: it holds {urn}",
        urn.project(),
        urn.stack()
    )]
    OtherStack { urn: Urn, expected: StackName },
    #[error("the deployment's record of {urn} is damaged: {problem}")]
    Damaged { urn: Urn, problem: String },
    #[error("the deployment would not fit in memory")]
    TooLarge,
    #[error("the deployment has more resources than the daemon's --max-resources of {0}")]
    TooManyResources(usize),
    #[error(
        "a value of {urn} has more items than the limit of {limit} bytes allows (--max-resource-bytes)"
    )]
    TooManyItems { urn: Urn, limit: usize },
    #[error("the deployment is not a valid state:{}", list(.0))]
    Invalid(Vec<Violation>),
}

fn list(violations: &[Violation]) -> String {
    let lines =
        violations.iter().take(VIOLATIONS_SHOWN).map(|violation| format!("\n  {violation}"));
    let rest = violations.len().saturating_sub(VIOLATIONS_SHOWN);
    lines.chain((rest > 0).then(|| format!("\n  and {rest} more"))).collect()
}

/// How many resources an export or a checkpoint holds, whatever its version. Needs no passphrase.
pub fn count_resources(bytes: &[u8]) -> Result<usize, ImportError> {
    Ok(file::outline(bytes)?.resources.map_or(0, |resources| resources.len()))
}

/// The key that a service has to decrypt before the deployment's secrets can be read, if any.
pub fn needed_key(bytes: &[u8]) -> Option<WrappedKey> {
    let provider = file::outline(bytes).ok()?.secrets_providers?;
    let encrypted = BASE64.decode(provider.state.encryptedkey).ok()?;
    let is_needed = provider.kind == doc::CLOUD_PROVIDER && file::has_ciphertext(bytes);
    is_needed.then_some(WrappedKey { url: provider.state.url, encrypted })
}

/// Reads an export, or the checkpoint file of Pulumi's local backend. The state is valid.
pub fn import(bytes: &[u8], target: &Import) -> Result<State, ImportError> {
    let (deployment, memory) = file::deployment(bytes, target)?;
    let unlock = || match &deployment.secrets_providers {
        Some(provider) if provider.kind == doc::PASSPHRASE_PROVIDER => {
            Ok(Cipher::unlock(target.passphrase, &provider.state.salt)?)
        }
        Some(provider) if provider.kind == doc::CLOUD_PROVIDER => match target.data_key {
            Some(key) => Ok(Cipher::of_key(key, "")?),
            None => {
                let scheme = provider.state.url.split(':').next().unwrap_or_default();
                Err(ValueError::SecretsProvider(scheme.into()))
            }
        },
        Some(provider) => Err(ValueError::SecretsProvider(provider.kind.clone())),
        None => {
            Err(ValueError::Damaged("a secret is encrypted, but no `secrets_providers` is given"))
        }
    };
    let mut importer = Importer {
        stack: target.stack,
        values: Reader::new(Box::new(unlock), target.limits.max_resource_bytes, memory),
        header: header(&deployment, target)?,
        extensions: extensions(&deployment)?,
        state: State::default(),
    };
    importer.run(&deployment)?;

    let Importer { mut state, header, .. } = importer;
    if state.entries().len() > target.limits.max_resources {
        return Err(ImportError::TooManyResources(target.limits.max_resources));
    }
    state.apply(Change::Header(header));
    for (urn, count) in deployment.extras.iter().flat_map(|extras| &extras.generations) {
        state.apply(Change::Generation(Urn::parse(urn)?, *count));
    }
    match state.violations() {
        violations if violations.is_empty() => Ok(state),
        violations => Err(ImportError::Invalid(violations)),
    }
}

/// Its counters lie beyond every number in the deployment.
fn header(deployment: &Deployment<Raw>, target: &Import) -> Result<Header, ImportError> {
    let no_extras = doc::StackExtras::default();
    let stack = deployment.extras.as_ref().unwrap_or(&no_extras);
    let mut header = Header {
        salt: target.salt,
        version: target.version.max(stack.version).max(stack.settled_at),
        next_entry: stack.next_entry,
        settled_at: stack.settled_at,
        read_back: stack.read_back.clone(),
        terraform: stack.terraform.clone(),
        providers: stack.providers.clone(),
        publishers: stack.publishers.clone(),
        ..Header::default()
    };
    let drafts = deployment.pending_operations.iter().map(|operation| &operation.resource);
    for extras in deployment.resources.iter().chain(drafts).filter_map(|it| it.extras.as_ref()) {
        header.version = header.version.max(extras.born);
        header.next_entry =
            header.next_entry.max(extras.entry.map_or(0, |id| id.saturating_add(1)));
    }
    if header.version.max(header.next_entry) > MAX_COUNTER {
        return Err(ImportError::Unreadable("a number under a `resmon` key is too large".into()));
    }
    Ok(header)
}

struct Importer<'a> {
    stack: &'a StackName,
    values: Reader<'a>,
    header: Header,
    extensions: HashMap<&'a str, Arc<Extension>>,
    state: State,
}

fn extensions(deployment: &Deployment<Raw>) -> Result<HashMap<&str, Arc<Extension>>, ImportError> {
    let mut all = HashMap::new();
    for (hash, doc::Extension { name, version, value }) in &deployment.extensions {
        let value = BASE64.decode(value).map_err(|_| {
            ImportError::Unreadable(format!("the value of the extension {name:?} is not base64"))
        })?;
        all.insert(
            hash.as_str(),
            Arc::new(Extension { name: name.clone(), version: version.clone(), value }),
        );
    }
    Ok(all)
}

impl Importer<'_> {
    fn run(&mut self, deployment: &Deployment<Raw>) -> Result<(), ImportError> {
        let (resources, entries) = self.entries(&deployment.resources)?;
        let mut graph = Graph::new(&entries);
        for (position, (resource, entry)) in resources.into_iter().zip(&entries).enumerate() {
            let resolved = graph.resolve(position, resource);
            if let Some(name) = resolved.missing {
                let problem = format!("it refers to {name}, which is not in the deployment");
                return Err(ImportError::Damaged { urn: entry.urn.clone(), problem });
            }
            let mut entry = Entry { edges: resolved.edges, ..entry.clone() };
            // An entry that someone cut from the file takes with it what only `resmon` keys say.
            if entry.edges.targets().any(|id| graph.entry(id).is_none()) {
                entry.edges.retarget(|_, id| graph.entry(id).map(|_| id));
            }
            entry
                .links
                .iter_mut()
                .for_each(|it| it.sources.retain(|id| graph.entry(*id).is_some()));
            entry.renewed_leaders.retain(|id| graph.entry(*id).is_some());
            self.state.apply(Change::Pending(entry.id, pending(resource)));
            self.state.apply(Change::Entry(entry.id, Some(Arc::new(entry))));
        }
        for operation in &deployment.pending_operations {
            if let Some((id, intent)) = self.intent(operation, &mut graph)? {
                self.state.apply(Change::Intent(id, Some(intent)));
            }
        }
        Ok(())
    }

    /// The resources that become entries, and those entries without their edges. The root's outputs
    /// become the stack's.
    fn entries<'r>(
        &mut self,
        resources: &'r [Resource<Raw>],
    ) -> Result<(Vec<&'r Resource<Raw>>, Vec<Entry>), ImportError> {
        let (mut kept, mut entries, mut taken) = (Vec::new(), Vec::new(), HashSet::new());
        let mut root_met = false;
        for resource in resources.iter().filter(|it| it.view_of.is_empty()) {
            let stated = resource.extras.as_ref().map(|extras| extras.entry);
            let id = stated.flatten().filter(|id| taken.insert(*id)).map(EntryId);
            let mut entry = self.entry(EntryId(0), resource)?;
            if entry.urn.is_root() && entry.status != Status::Replaced && !root_met {
                root_met = true;
                let outputs = std::mem::take(&mut Arc::make_mut(&mut entry.object).outputs);
                self.state.apply(Change::Outputs(outputs));
                if stated == Some(None) && !is_needed(resource, resources) {
                    continue;
                }
            }
            entry.id = id.unwrap_or_else(|| self.new_id());
            kept.push(resource);
            entries.push(entry);
        }
        self.fold_in_views(resources, &mut entries)?;
        Ok((kept, entries))
    }

    fn entry(&mut self, id: EntryId, resource: &Resource<Raw>) -> Result<Entry, ImportError> {
        let mut entry = entry::read(id, resource, self.stack, &mut self.values)?;
        if !resource.extension_ref.is_empty() {
            let Some(extension) = self.extensions.get(resource.extension_ref.as_str()) else {
                let problem =
                    "its `extensionRef` is not among the deployment's `extensions`".into();
                return Err(ImportError::Damaged { urn: entry.urn, problem });
            };
            entry.options.extension = Some(extension.clone());
        }
        Ok(entry)
    }

    fn fold_in_views(
        &mut self,
        resources: &[Resource<Raw>],
        entries: &mut [Entry],
    ) -> Result<(), ImportError> {
        let mut by_owner = HashMap::<_, Views>::new();
        for resource in resources.iter().filter(|it| !it.view_of.is_empty()) {
            let Entry { urn, object, .. } = self.entry(EntryId(0), resource)?;
            let view = View { inputs: object.inputs.clone(), outputs: object.outputs.clone() };
            let views = by_owner.entry((resource.view_of.as_str(), resource.delete)).or_default();
            views.insert((urn.type_token().into(), urn.name().into()), view);
        }
        for Entry { urn, status, object, .. } in entries {
            if let Some(views) = by_owner.get(&(urn.as_str(), *status == Status::Replaced)) {
                Arc::make_mut(object).private = views::to_private(views);
            }
        }
        Ok(())
    }

    /// `None` for an operation that changes nothing, or whose resource is no longer there.
    fn intent(
        &mut self,
        pending: &PendingOperation<Raw>,
        graph: &mut Graph,
    ) -> Result<Option<(EntryId, Intent)>, ImportError> {
        let resource = &pending.resource;
        if !resource.view_of.is_empty() {
            return Ok(None);
        }
        let operation = match pending.kind {
            OperationKind::Creating => Operation::Create,
            OperationKind::Updating => Operation::Update,
            OperationKind::Deleting => Operation::Delete,
            OperationKind::Reading | OperationKind::Importing => return Ok(None),
        };
        let stated = pending.extras.as_ref().map(|extras| EntryId(extras.entry));
        if !pending.extras.as_ref().map_or(operation == Operation::Create, |extras| extras.draft) {
            let subject = match stated {
                Some(id) => graph.entry(id),
                None => subject_of(resource, graph),
            };
            return Ok(subject.map(|entry| (entry.id, Intent { operation, draft: None })));
        }
        let id = stated.unwrap_or_else(|| self.new_id());
        let mut draft = self.entry(id, resource)?;
        draft.edges = graph.resolve(usize::MAX, resource).edges;
        let matters = stated.is_some() || draft.kind == Kind::Managed;
        Ok(matters.then(|| (id, Intent { operation, draft: Some(Arc::new(draft)) })))
    }

    fn new_id(&mut self) -> EntryId {
        self.header.next_entry += 1;
        EntryId(self.header.next_entry - 1)
    }
}

/// Whether someone has given children to a root that an export made up.
fn is_needed(root: &Resource<Raw>, resources: &[Resource<Raw>]) -> bool {
    resources.iter().any(|other| other.parent == root.urn)
        && resources.iter().filter(|other| other.urn == root.urn).count() == 1
}

/// The object that Pulumi was updating or deleting. An update's record may lack the id.
fn subject_of<'e>(resource: &Resource<Raw>, graph: &Graph<'e>) -> Option<&'e Entry> {
    let candidates = graph.with_urn(&resource.urn).filter(|entry| {
        entry.owns_object()
            && (resource.id.is_empty() || entry.object.id == Some(resource.id.clone()))
    });
    candidates.max_by_key(|entry| (entry.status == Status::Replaced) == resource.delete)
}

fn pending(resource: &Resource<Raw>) -> Option<Pending> {
    Some(match resource.extras.as_ref()?.pending_delete? {
        doc::PendingDelete::Queued => Pending::Queued,
        doc::PendingDelete::Marked => Pending::Marked,
    })
}
