//! `resmon.v1.Stacks`.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use resmon_engine::edit::Edit;
use resmon_model::{Transfer, Urn};
use resmon_proto::v1::stacks_server::Stacks;
use resmon_proto::v1::{self, edit_state_request};
use resmon_service::stacks::{
    EntryQuery, Export, Exported, Format, Import, Imported, Moved, Passphrase, Restore, WrappedKey,
};
use resmon_service::{Caller, Error, Result, Service, machine};
use tonic::{Request, Response, Streaming};

use super::wire::replies::{entry_info, pending_entry, stack_info};
use super::wire::{filled, known, names, open};
use super::{Replies, Reply, auth, compat, replies, reply, status};

const ENTRIES_PER_RESPONSE: usize = 256;
const CHUNK_BYTES: usize = 1 << 20;

pub struct StacksEdge(pub Arc<Service>);

impl StacksEdge {
    /// Gives the URNs that changed.
    async fn edit(
        &self,
        caller: &Caller,
        attribution: Option<v1::Attribution>,
        stack: Option<v1::StackName>,
        resource: &str,
        edit: Edit,
    ) -> Result<Vec<String>> {
        let stack = names::stack(stack)?;
        let resource = match (&edit, resource) {
            (Edit::Protect { all: true } | Edit::Unprotect { all: true }, "") => String::new(),
            (Edit::Protect { all: true } | Edit::Unprotect { all: true }, _) => {
                return Err(Error::invalid("give a resource or `all`, not both"));
            }
            _ => names::pattern(resource)?,
        };
        let attribution = attribution.unwrap_or_default();
        Ok(texts(&self.0.edits.edit(caller, attribution, stack, resource, edit).await?))
    }
}

#[tonic::async_trait]
impl Stacks for StacksEdge {
    type ListEntriesStream = Replies<v1::ListEntriesResponse>;
    type ExportStackStream = Replies<v1::ExportStackResponse>;
    type WatchStream = Replies<v1::WatchResponse>;

    async fn get_store(
        &self,
        request: Request<v1::GetStoreRequest>,
    ) -> Reply<v1::GetStoreResponse> {
        reply(request, |caller, _| async move {
            let (name, identity) = self.0.stacks.store(&caller)?;
            Ok(v1::GetStoreResponse { identity: identity.unwrap_or_default().into(), name })
        })
        .await
    }

    async fn create_stack(
        &self,
        request: Request<v1::CreateStackRequest>,
    ) -> Reply<v1::CreateStackResponse> {
        reply(request, |caller, wire| async move {
            self.0.stacks.create(&caller, &names::stack(wire.stack)?).await?;
            Ok(v1::CreateStackResponse {})
        })
        .await
    }

    async fn list_stacks(
        &self,
        request: Request<v1::ListStacksRequest>,
    ) -> Reply<v1::ListStacksResponse> {
        reply(request, |caller, wire| async move {
            let (project, only) = (filled(wire.project), filled(wire.stack));
            let stacks = self.0.stacks.list(&caller, project.as_deref(), only.as_deref()).await?;
            Ok(v1::ListStacksResponse { stacks: stacks.into_iter().map(stack_info).collect() })
        })
        .await
    }

    async fn remove_stack(
        &self,
        request: Request<v1::RemoveStackRequest>,
    ) -> Reply<v1::RemoveStackResponse> {
        reply(request, |caller, wire| async move {
            self.0.edits.remove(&caller, names::stack(wire.stack)?, wire.force).await?;
            Ok(v1::RemoveStackResponse {})
        })
        .await
    }

    async fn rename_stack(
        &self,
        request: Request<v1::RenameStackRequest>,
    ) -> Reply<v1::RenameStackResponse> {
        reply(request, |caller, wire| async move {
            let (from, to) = (names::stack(wire.stack)?, names::stack(wire.new_name)?);
            let transfer = Transfer { from, to, resources: Vec::new() };
            self.0.edits.transfer(&caller, wire.attribution.unwrap_or_default(), transfer).await?;
            Ok(v1::RenameStackResponse {})
        })
        .await
    }

    async fn move_resources(
        &self,
        request: Request<v1::MoveResourcesRequest>,
    ) -> Reply<v1::MoveResourcesResponse> {
        reply(request, |caller, wire| async move {
            if wire.resources.is_empty() {
                return Err(Error::invalid("name the resources to move"));
            }
            let (from, to) = (names::stack(wire.stack)?, names::stack(wire.destination)?);
            let resources =
                wire.resources.iter().map(|it| names::pattern(it)).collect::<Result<_>>()?;
            let (by, transfer) =
                (wire.attribution.unwrap_or_default(), Transfer { from, to, resources });
            let Moved { urns, warnings } = self.0.edits.transfer(&caller, by, transfer).await?;
            Ok(v1::MoveResourcesResponse { urns: texts(&urns), warnings })
        })
        .await
    }

    async fn restore_stack(
        &self,
        request: Request<v1::RestoreStackRequest>,
    ) -> Reply<v1::RestoreStackResponse> {
        reply(request, |caller, wire| async move {
            let v1::RestoreStackRequest { stack, run_id: run, force, preview, attribution } = wire;
            let restore = Restore { stack: names::stack(stack)?, run, force, preview };
            let done =
                self.0.edits.restore(&caller, attribution.unwrap_or_default(), restore).await?;
            Ok(v1::RestoreStackResponse {
                returning: texts(&done.returning),
                forgotten: texts(&done.forgotten),
                changed: texts(&done.changed),
                unmarked: texts(&done.unmarked),
            })
        })
        .await
    }

    async fn set_retention(
        &self,
        request: Request<v1::SetRetentionRequest>,
    ) -> Reply<v1::SetRetentionResponse> {
        reply(request, |caller, wire| async move {
            let (by, stack) = (wire.attribution.unwrap_or_default(), names::stack(wire.stack)?);
            self.0.edits.set_retention(&caller, by, stack, wire.kept_runs).await?;
            Ok(v1::SetRetentionResponse {})
        })
        .await
    }

    async fn set_tag(&self, request: Request<v1::SetTagRequest>) -> Reply<v1::SetTagResponse> {
        reply(request, |caller, wire| async move {
            let (by, stack) = (wire.attribution.unwrap_or_default(), names::stack(wire.stack)?);
            self.0.edits.set_tag(&caller, by, stack, (wire.name, wire.value)).await?;
            Ok(v1::SetTagResponse {})
        })
        .await
    }

    async fn get_config_key(
        &self,
        request: Request<v1::GetConfigKeyRequest>,
    ) -> Reply<v1::GetConfigKeyResponse> {
        reply(request, |caller, wire| async move {
            let key = self.0.stacks.config_key(&caller, &names::stack(wire.stack)?)?;
            Ok(v1::GetConfigKeyResponse { key: key.into() })
        })
        .await
    }

    async fn get_outputs(
        &self,
        request: Request<v1::GetOutputsRequest>,
    ) -> Reply<v1::GetOutputsResponse> {
        reply(request, |caller, wire| async move {
            let stack = names::stack(wire.stack)?;
            let outputs = self.0.stacks.outputs(&caller, &stack, wire.show_secrets).await?;
            Ok(v1::GetOutputsResponse { outputs })
        })
        .await
    }

    async fn list_entries(
        &self,
        request: Request<v1::ListEntriesRequest>,
    ) -> Reply<Self::ListEntriesStream> {
        reply(request, |caller, wire| async move {
            let query = EntryQuery {
                stack: names::stack(wire.stack)?,
                resource: filled(wire.resource).map(|it| names::pattern(&it)).transpose()?,
                with_values: wire.with_values,
                show_secrets: wire.show_secrets,
                workspace: open::workspace(wire.workspace, Vec::new()),
            };
            // One entry's values can fill a message.
            let size = if wire.with_values { 1 } else { ENTRIES_PER_RESPONSE };
            let mut all = self.0.stacks.entries(&caller, query).await?.into_iter().map(entry_info);
            let batch =
                || Some(Vec::from_iter(all.by_ref().take(size))).filter(|it| !it.is_empty());
            Ok(replies(
                std::iter::from_fn(batch).map(|entries| v1::ListEntriesResponse { entries }),
            ))
        })
        .await
    }

    async fn export_stack(
        &self,
        request: Request<v1::ExportStackRequest>,
    ) -> Reply<Self::ExportStackStream> {
        reply(request, |caller, wire| async move {
            let export = Export {
                stack: names::stack(wire.stack)?,
                run: filled(wire.run_id),
                format: match known(wire.format, "format")? {
                    v1::StateFormat::Unspecified => Format::Pulumi,
                    v1::StateFormat::Tfstate => Format::Terraform,
                },
                workspace: open::workspace(wire.workspace, Vec::new()),
                show_secrets: wire.show_secrets,
                passphrase: Passphrase::new(&wire.passphrase),
                encryption_salt: filled(wire.encryption_salt),
                wrapped_key: wire.wrapped_key.map(|v1::WrappedKey { url, encrypted, plain }| {
                    (WrappedKey { url, encrypted }, plain)
                }),
            };
            let Exported { bytes, mut warnings } =
                self.0.stacks.export(&caller, export).await.map_err(status::shortened)?;
            let chunks = (0..bytes.len()).step_by(CHUNK_BYTES).map(move |start| {
                let chunk = bytes[start..bytes.len().min(start + CHUNK_BYTES)].into();
                Ok(v1::ExportStackResponse { chunk, warnings: std::mem::take(&mut warnings) })
            });
            Ok(stream::iter(chunks).boxed())
        })
        .await
    }

    async fn import_stack(
        &self,
        request: Request<Streaming<v1::ImportStackRequest>>,
    ) -> Reply<v1::ImportStackResponse> {
        let caller = auth::caller(&request)?;
        let (import, attribution) = receive_import(request.into_inner()).await?;
        let imported = self.0.edits.import(&caller, attribution, import).await;
        let Imported { format, entries, has_objects, warnings } =
            imported.map_err(|it| status::from_error(status::shortened(it)))?;
        let format = match format {
            Format::Pulumi => v1::StateFormat::Unspecified,
            Format::Terraform => v1::StateFormat::Tfstate,
        };
        Ok(Response::new(v1::ImportStackResponse {
            entries: entries as u64,
            format: format.into(),
            has_objects,
            warnings,
        }))
    }

    async fn check_stack(
        &self,
        request: Request<v1::CheckStackRequest>,
    ) -> Reply<v1::CheckStackResponse> {
        reply(request, |caller, wire| async move {
            let problems = self.0.stacks.check(&caller, &names::stack(wire.stack)?).await?;
            Ok(v1::CheckStackResponse { problems })
        })
        .await
    }

    async fn pend_delete(
        &self,
        request: Request<v1::PendDeleteRequest>,
    ) -> Reply<v1::PendDeleteResponse> {
        reply(request, |caller, wire| async move {
            let edit = Edit::PendDelete { with_dependents: wire.with_dependents };
            let urns =
                self.edit(&caller, wire.attribution, wire.stack, &wire.resource, edit).await?;
            Ok(v1::PendDeleteResponse { urns })
        })
        .await
    }

    async fn unpend(&self, request: Request<v1::UnpendRequest>) -> Reply<v1::UnpendResponse> {
        reply(request, |caller, wire| async move {
            let edit = Edit::Unpend { with_dependents: wire.with_dependents };
            let urns =
                self.edit(&caller, wire.attribution, wire.stack, &wire.resource, edit).await?;
            Ok(v1::UnpendResponse { urns })
        })
        .await
    }

    async fn list_pending(
        &self,
        request: Request<v1::ListPendingRequest>,
    ) -> Reply<v1::ListPendingResponse> {
        reply(request, |caller, wire| async move {
            let pending = self.0.stacks.pending(&caller, &names::stack(wire.stack)?).await?;
            Ok(v1::ListPendingResponse { entries: pending.iter().map(pending_entry).collect() })
        })
        .await
    }

    async fn edit_state(
        &self,
        request: Request<v1::EditStateRequest>,
    ) -> Reply<v1::EditStateResponse> {
        reply(request, |caller, wire| async move {
            let urns = self
                .edit(&caller, wire.attribution, wire.stack, &wire.resource, edit(wire.edit)?)
                .await?;
            Ok(v1::EditStateResponse { urns })
        })
        .await
    }

    async fn list_runs(
        &self,
        request: Request<v1::ListRunsRequest>,
    ) -> Reply<v1::ListRunsResponse> {
        let caller = auth::caller(&request)?;
        let runs = self.0.runs.list(&caller).map_err(status::from_error)?;
        // This very call has had the file looked at.
        let access_file_invalid = self.0.metrics().access_file_invalid.get() > 0;
        let mut response = Response::new(v1::ListRunsResponse { runs, access_file_invalid });
        if let Ok((_, Some(identity))) = self.0.stacks.store(&caller) {
            compat::add_store_header(&mut response, identity);
        }
        Ok(response)
    }

    async fn list_drift(
        &self,
        request: Request<v1::ListDriftRequest>,
    ) -> Reply<v1::ListDriftResponse> {
        reply(request, |caller, _| async move {
            Ok(v1::ListDriftResponse { reports: self.0.drift.list(&caller)? })
        })
        .await
    }

    async fn list_history(
        &self,
        request: Request<v1::ListHistoryRequest>,
    ) -> Reply<v1::ListHistoryResponse> {
        reply(request, |caller, wire| async move {
            let limit = (wire.limit > 0).then_some(wire.limit);
            let runs = self.0.runs.history(&caller, &names::stack(wire.stack)?, limit).await?;
            Ok(v1::ListHistoryResponse { runs })
        })
        .await
    }

    async fn watch(&self, request: Request<v1::WatchRequest>) -> Reply<Self::WatchStream> {
        reply(request, |caller, wire| async move {
            let (stack, id) = (names::stack(wire.stack)?, filled(wire.run_id));
            let batches = self.0.runs.watch(&caller, &stack, id.as_deref()).await?;
            Ok(batches
                .map_ok(|events| v1::WatchResponse { events })
                .map_err(status::from_error)
                .boxed())
        })
        .await
    }

    async fn cancel(&self, request: Request<v1::CancelRequest>) -> Reply<v1::CancelResponse> {
        reply(request, |caller, wire| async move {
            let stack = names::stack(wire.stack)?;
            self.0.runs.cancel(&caller, &stack, wire.interrupt_providers).await?;
            Ok(v1::CancelResponse {})
        })
        .await
    }
}

fn texts(urns: &[Urn]) -> Vec<String> {
    urns.iter().map(ToString::to_string).collect()
}

fn edit(wire: Option<edit_state_request::Edit>) -> Result<Edit> {
    use edit_state_request::Edit as Wire;
    let unknown = || Error::invalid("the request has no edit that this daemon knows");
    Ok(match wire.ok_or_else(unknown)? {
        Wire::Forget(it) if it.replaced_only => Edit::ForgetReplaced { force: it.force },
        Wire::Forget(it) => Edit::Forget { with_dependents: it.with_dependents, force: it.force },
        Wire::Protect(it) => Edit::Protect { all: it.all },
        Wire::Unprotect(it) => Edit::Unprotect { all: it.all },
        Wire::Rename(it) => Edit::Rename { name: it.name },
        Wire::Taint(it) => Edit::Taint { undo: it.undo },
    })
}

async fn receive_import(
    mut requests: Streaming<v1::ImportStackRequest>,
) -> Result<(Import, v1::Attribution), tonic::Status> {
    let empty = || status::from_error(Error::invalid("the stream is empty"));
    let first = requests.message().await?.ok_or_else(empty)?;
    let mut import = Import {
        stack: names::stack(first.stack).map_err(status::from_error)?,
        create: first.create,
        force: first.force,
        passphrase: Passphrase::new(&first.passphrase),
        data_key: Some(first.data_key).filter(|key| !key.is_empty()),
        deployment: first.chunk,
        workspace: open::workspace(first.workspace, Vec::new()),
        terraform_workspace: filled(first.terraform_workspace),
        selected_terraform_workspace: filled(first.selected_terraform_workspace),
    };
    while let Some(request) = requests.message().await? {
        if import.deployment.len() + request.chunk.len() > machine::largest_document() {
            return Err(status::from_error(machine::too_large("the deployment")));
        }
        import.deployment.extend(request.chunk);
    }
    Ok((import, first.attribution.unwrap_or_default()))
}
