//! A whole state, out and in, as Pulumi's deployment JSON.

use std::sync::Arc;

use resmon_model::{Header, StackName, State};
use resmon_proto::v1;
use resmon_pulumi_state::{Import, ImportError, Passphrase, Secrets};
use resmon_store::{Lease, StoreError};
use tonic::{Code, Status, Streaming};

use super::{StacksService, broken, marks, refused};
use crate::access::Access;
use crate::locking::{self, status};
use crate::wire::{Result, invalid, names};

const CHUNK_BYTES: usize = 1 << 20;
const LARGEST_DEPLOYMENT: usize = 2 << 30;

/// All of an import's requests.
struct Upload {
    stack: StackName,
    create: bool,
    force: bool,
    passphrase: Passphrase,
    bytes: Vec<u8>,
    max_resources: usize,
}

impl StacksService {
    pub(super) async fn export(
        &self,
        request: v1::ExportStackRequest,
    ) -> Result<Vec<v1::ExportStackResponse>> {
        let v1::ExportStackRequest { stack, show_secrets, passphrase, encryption_salt } = request;
        let stack = names::stack(stack)?;
        let mut state = self.read(&stack).await?;
        let bytes = blocking(move || {
            if !show_secrets {
                marks::mark_echoes(&mut state);
            }
            let salt = Some(encryption_salt.as_str()).filter(|salt| !salt.is_empty());
            let secrets = match show_secrets {
                true => Secrets::Plain { salt },
                false => Secrets::Encrypted { passphrase: &Passphrase::new(&passphrase), salt },
            };
            let bytes = resmon_pulumi_state::export(&state, &stack, secrets);
            bytes.map_err(|error| Status::failed_precondition(error.to_string()))
        });
        let response = |chunk: &[u8]| v1::ExportStackResponse { chunk: chunk.into() };
        Ok(bytes.await?.chunks(CHUNK_BYTES).map(response).collect())
    }

    /// Gives the number of entries.
    pub(super) async fn import(
        &self,
        requests: Streaming<v1::ImportStackRequest>,
    ) -> Result<usize> {
        let upload = Arc::new(Upload::receive(requests, self.0.limits.max_resources).await?);
        match self.import_into_existing(upload.clone()).await {
            Err(missing)
                if missing.code() == Code::NotFound
                    && locking::may_create(&upload.stack, upload.create) => {}
            result => return result,
        }
        // A deployment that is refused must not leave an empty stack behind.
        upload.clone().parse(Header::default()).await?;
        match self.0.store.create(&upload.stack).await {
            Ok(()) | Err(StoreError::StackExists(_)) => self.import_into_existing(upload).await,
            Err(error) => Err(status(error)),
        }
    }

    async fn import_into_existing(&self, upload: Arc<Upload>) -> Result<usize> {
        let (stack, daemon) = (upload.stack.clone(), self.0.clone());
        let work = |lease: Box<dyn Lease>| async move {
            let entries = upload.overwrite(&*lease, &daemon.access).await;
            lease.release().await;
            entries
        };
        self.locked(stack, "stack import", work).await
    }
}

impl Upload {
    async fn receive(
        mut requests: Streaming<v1::ImportStackRequest>,
        max_resources: usize,
    ) -> Result<Self> {
        let first = requests.message().await?.ok_or_else(|| invalid("the stream is empty"))?;
        let (stack, mut bytes) = (names::stack(first.stack)?, first.chunk);
        while let Some(request) = requests.message().await? {
            if bytes.len() + request.chunk.len() > LARGEST_DEPLOYMENT {
                let why = format!("a deployment can have at most {} GiB", LARGEST_DEPLOYMENT >> 30);
                return Err(Status::resource_exhausted(why));
            }
            bytes.extend(request.chunk);
        }
        let passphrase = Passphrase::new(&first.passphrase);
        Ok(Self {
            stack,
            create: first.create,
            force: first.force,
            passphrase,
            bytes,
            max_resources,
        })
    }

    /// The state that is to follow the one with this header.
    async fn parse(self: Arc<Self>, Header { salt, version, .. }: Header) -> Result<State> {
        blocking(move || {
            let Self { stack, passphrase, bytes, max_resources, .. } = &*self;
            let target = Import { stack, passphrase, salt, version: version + 1 };
            let state = resmon_pulumi_state::import(bytes, &target).map_err(|error| match error {
                ImportError::Secrets(_) => Status::failed_precondition(error.to_string()),
                _ => invalid(error),
            })?;
            if state.entries().len() > *max_resources {
                return Err(Status::resource_exhausted(format!(
                    "the deployment has more resources than the daemon's --max-resources of {max_resources}"
                )));
            }
            Ok(state)
        })
        .await
    }

    async fn overwrite(self: Arc<Self>, lease: &dyn Lease, access: &Access) -> Result<usize> {
        let old = lease.load().await.map_err(status)?;
        let mut new = self.clone().parse(old.header().clone()).await?;
        if !self.force {
            resmon_engine::transfer::check_overwrite(&old, &new).map_err(refused)?;
        }
        marks::mark_sensitive(&mut new, access).await;
        let entries = new.entries().len();
        lease.overwrite(new).await.map_err(status)?;
        Ok(entries)
    }
}

/// Deriving a key takes about a second.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| Err(broken()))
}
