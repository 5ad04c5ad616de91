//! `resmon.v1.Stacks`.

mod entries;
mod marks;
mod runs;
mod transfer;

use std::sync::Arc;
use std::time::Duration;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use resmon_engine::edit::{self, Edit, Refusal};
use resmon_model::{StackName, State};
use resmon_proto::v1::stacks_server::Stacks;
use resmon_proto::v1::{self, edit_state_request};
use resmon_store::Lease;
use tonic::metadata::MetadataValue;
use tonic::{Request, Response, Status, Streaming};

use crate::daemon::Daemon;
use crate::locking::{self, Claim, status};
use crate::wire::values::Secrets;
use crate::wire::{Result, invalid, names};

const ENTRIES_PER_RESPONSE: usize = 256;

type Reply<T> = Result<Response<T>>;
type Replies<T> = BoxStream<'static, Result<T>>;

pub struct StacksService(pub Arc<Daemon>);

impl StacksService {
    async fn read(&self, stack: &StackName) -> Result<State> {
        match self.0.store.read(stack).await {
            Ok(state) => Ok(state),
            Err(error) => Err(locking::explain(&*self.0.store, error).await),
        }
    }

    /// Does `work` under the stack's lock, and to its end even if the client leaves.
    async fn locked<T, F>(
        &self,
        stack: StackName,
        purpose: &'static str,
        work: impl FnOnce(Box<dyn Lease>) -> F + Send + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send,
    {
        self.0.check_serving()?;
        let store = self.0.store.clone();
        let task = self.0.work.spawn(async move {
            let claim = Claim { stack: &stack, purpose, create: false, patience: Duration::ZERO };
            let result = work(locking::lock(&*store, claim).await?).await;
            tracing::info!(%stack, purpose, succeeded = result.is_ok(), "stack edited");
            result
        });
        task.await.unwrap_or_else(|_| Err(broken()))
    }

    /// Gives the URNs that changed.
    async fn edit(
        &self,
        stack: Option<v1::StackName>,
        resource: &str,
        edit: Edit,
    ) -> Result<Vec<String>> {
        let stack = names::stack(stack)?;
        let resource = match (&edit, resource) {
            (Edit::Unprotect { all: true }, "") => String::new(),
            (Edit::Unprotect { all: true }, _) => {
                return Err(invalid("give a resource or `all`, not both"));
            }
            _ => names::pattern(resource)?,
        };
        let work = {
            let stack = stack.clone();
            move |lease: Box<dyn Lease>| async move {
                let urns = commit_edit(&*lease, &stack, &resource, &edit).await;
                lease.release().await;
                urns
            }
        };
        self.locked(stack, "state", work).await
    }
}

async fn commit_edit(
    lease: &dyn Lease,
    stack: &StackName,
    resource: &str,
    edit: &Edit,
) -> Result<Vec<String>> {
    let state = locking::load_valid(lease, stack).await?;
    let edited = edit::apply(state, resource, edit).map_err(refused)?;
    if !edited.changes.is_empty() {
        lease.commit(edited.changes).await.map_err(status)?;
    }
    Ok(edited.urns.iter().map(ToString::to_string).collect())
}

async fn remove(lease: Box<dyn Lease>, force: bool) -> Result<()> {
    match if force { Ok(()) } else { check_empty(&*lease).await } {
        Ok(()) => lease.remove().await.map_err(status),
        Err(refusal) => {
            lease.release().await;
            Err(refusal)
        }
    }
}

async fn check_empty(lease: &dyn Lease) -> Result<()> {
    let state = lease.load().await.map_err(status)?;
    resmon_engine::transfer::check_removal(&state).map_err(refused)
}

fn refused(refusal: Refusal) -> Status {
    match refusal {
        Refusal::NotFound(why) => Status::not_found(why),
        Refusal::Unsafe(why) => Status::failed_precondition(why),
    }
}

fn broken() -> Status {
    Status::internal("the call failed inside resmon: see the daemon's log")
}

fn replies<T: Send + 'static>(all: Vec<T>) -> Reply<Replies<T>> {
    Ok(Response::new(stream::iter(all).map(Ok).boxed()))
}

#[tonic::async_trait]
impl Stacks for StacksService {
    type ListEntriesStream = Replies<v1::ListEntriesResponse>;
    type ExportStackStream = Replies<v1::ExportStackResponse>;
    type WatchStream = Replies<v1::WatchResponse>;

    async fn create_stack(
        &self,
        request: Request<v1::CreateStackRequest>,
    ) -> Reply<v1::CreateStackResponse> {
        self.0.store.create(&names::stack(request.into_inner().stack)?).await.map_err(status)?;
        Ok(Response::new(v1::CreateStackResponse {}))
    }

    async fn list_stacks(
        &self,
        request: Request<v1::ListStacksRequest>,
    ) -> Reply<v1::ListStacksResponse> {
        let project = Some(request.get_ref().project.as_str()).filter(|name| !name.is_empty());
        if let Some(project) = project {
            StackName::new(project, names::DEFAULT_STACK).map_err(invalid)?;
        }
        let stacks = self.0.store.list(project).await.map_err(status)?;
        let stacks = stacks.iter().map(|stack| v1::StackInfo {
            name: Some(names::stack_to_wire(&stack.name)),
            entries: stack.entries,
            updated_ms: stack.updated.as_millisecond(),
            problem: stack.problem.clone().unwrap_or_default(),
        });
        Ok(Response::new(v1::ListStacksResponse { stacks: stacks.collect() }))
    }

    async fn remove_stack(
        &self,
        request: Request<v1::RemoveStackRequest>,
    ) -> Reply<v1::RemoveStackResponse> {
        let v1::RemoveStackRequest { stack, force } = request.into_inner();
        self.locked(names::stack(stack)?, "stack rm", move |lease| remove(lease, force)).await?;
        Ok(Response::new(v1::RemoveStackResponse {}))
    }

    async fn get_outputs(
        &self,
        request: Request<v1::GetOutputsRequest>,
    ) -> Reply<v1::GetOutputsResponse> {
        let v1::GetOutputsRequest { stack, show_secrets } = request.into_inner();
        let state = self.read(&names::stack(stack)?).await?;
        let mut secrets = if show_secrets { Secrets::Shown } else { Secrets::Withheld };
        Ok(Response::new(v1::GetOutputsResponse { outputs: secrets.properties(state.outputs()) }))
    }

    async fn list_entries(
        &self,
        request: Request<v1::ListEntriesRequest>,
    ) -> Reply<Self::ListEntriesStream> {
        let state = self.read(&names::stack(request.into_inner().stack)?).await?;
        let all = entries::all(&state);
        let chunks = all.chunks(ENTRIES_PER_RESPONSE);
        replies(chunks.map(|chunk| v1::ListEntriesResponse { entries: chunk.into() }).collect())
    }

    async fn export_stack(
        &self,
        request: Request<v1::ExportStackRequest>,
    ) -> Reply<Self::ExportStackStream> {
        replies(self.export(request.into_inner()).await?)
    }

    async fn import_stack(
        &self,
        request: Request<Streaming<v1::ImportStackRequest>>,
    ) -> Reply<v1::ImportStackResponse> {
        let entries = self.import(request.into_inner()).await?;
        Ok(Response::new(v1::ImportStackResponse { entries: entries as u64 }))
    }

    async fn check_stack(
        &self,
        request: Request<v1::CheckStackRequest>,
    ) -> Reply<v1::CheckStackResponse> {
        let problems = match self.read(&names::stack(request.into_inner().stack)?).await {
            Ok(state) => state.violations().iter().map(ToString::to_string).collect(),
            Err(damage) if damage.code() == tonic::Code::DataLoss => vec![damage.message().into()],
            Err(other) => return Err(other),
        };
        Ok(Response::new(v1::CheckStackResponse { problems }))
    }

    async fn pend_delete(
        &self,
        request: Request<v1::PendDeleteRequest>,
    ) -> Reply<v1::PendDeleteResponse> {
        let v1::PendDeleteRequest { stack, resource, with_dependents } = request.into_inner();
        let urns = self.edit(stack, &resource, Edit::PendDelete { with_dependents }).await?;
        Ok(Response::new(v1::PendDeleteResponse { urns }))
    }

    async fn unpend(&self, request: Request<v1::UnpendRequest>) -> Reply<v1::UnpendResponse> {
        let v1::UnpendRequest { stack, resource, with_dependents } = request.into_inner();
        let urns = self.edit(stack, &resource, Edit::Unpend { with_dependents }).await?;
        Ok(Response::new(v1::UnpendResponse { urns }))
    }

    async fn list_pending(
        &self,
        request: Request<v1::ListPendingRequest>,
    ) -> Reply<v1::ListPendingResponse> {
        let state = self.read(&names::stack(request.into_inner().stack)?).await?;
        Ok(Response::new(v1::ListPendingResponse { entries: entries::pending(&state) }))
    }

    async fn edit_state(
        &self,
        request: Request<v1::EditStateRequest>,
    ) -> Reply<v1::EditStateResponse> {
        use edit_state_request::Edit as Wire;
        let v1::EditStateRequest { stack, resource, edit } = request.into_inner();
        let edit =
            match edit.ok_or_else(|| invalid("the request has no edit that this daemon knows"))? {
                Wire::Forget(it) if it.replaced_only => Edit::ForgetReplaced { force: it.force },
                Wire::Forget(it) => {
                    Edit::Forget { with_dependents: it.with_dependents, force: it.force }
                }
                Wire::Unprotect(it) => Edit::Unprotect { all: it.all },
                Wire::Rename(it) => Edit::Rename { name: it.name },
                Wire::Taint(it) => Edit::Taint { undo: it.undo },
            };
        Ok(Response::new(v1::EditStateResponse { urns: self.edit(stack, &resource, edit).await? }))
    }

    async fn list_runs(&self, _: Request<v1::ListRunsRequest>) -> Reply<v1::ListRunsResponse> {
        let mut runs: Vec<_> = self.0.runs.iter().map(|run| run.info()).collect();
        runs.sort_by_key(|run| run.started_ms);
        let mut response = Response::new(v1::ListRunsResponse { runs });
        if let Some(store) = &self.0.access.store {
            let store = MetadataValue::from_bytes(store.as_bytes());
            response.metadata_mut().insert_bin(crate::STORE_HEADER, store);
        }
        Ok(response)
    }

    async fn list_history(
        &self,
        request: Request<v1::ListHistoryRequest>,
    ) -> Reply<v1::ListHistoryResponse> {
        let v1::ListHistoryRequest { stack, limit } = request.into_inner();
        let runs = self.past_runs(&names::stack(stack)?, limit).await?;
        Ok(Response::new(v1::ListHistoryResponse { runs }))
    }

    async fn watch(&self, request: Request<v1::WatchRequest>) -> Reply<Self::WatchStream> {
        let v1::WatchRequest { stack, run_id } = request.into_inner();
        let batches = self.events(&names::stack(stack)?, &run_id).await?;
        Ok(Response::new(batches.map_ok(|events| v1::WatchResponse { events }).boxed()))
    }

    async fn cancel(&self, request: Request<v1::CancelRequest>) -> Reply<v1::CancelResponse> {
        let v1::CancelRequest { stack, interrupt_providers } = request.into_inner();
        self.run_in_progress(&names::stack(stack)?).await?.cancel_on_request(interrupt_providers);
        Ok(Response::new(v1::CancelResponse {}))
    }
}
