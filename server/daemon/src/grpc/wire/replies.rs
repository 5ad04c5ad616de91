//! What the service says, on its way out.

use std::collections::BTreeSet;

use resmon_engine::Callback;
use resmon_model::conventions::IMPORTED_SETTING;
use resmon_model::{EdgeKind, Kind, Operation, Value};
use resmon_proto::v1::{self, server_message};
use resmon_service::report::{self, Secrets};
use resmon_service::run::{StartPass, ToClient};
use resmon_service::stacks::{ListedEntry, PendingReason, ShownEntry};
use resmon_store::StackSummary;

pub fn server_message(message: ToClient) -> v1::ServerMessage {
    use server_message::Kind;
    let kind = match message {
        ToClient::Opened { run_id } => Kind::Opened(v1::Opened { run_id }),
        ToClient::StartPass(start) => Kind::StartPass(start_pass(start)),
        ToClient::Answer { pass, request, value, error } => {
            let value = value.map(|value| Secrets::Shown.value(&value));
            Kind::Answer(v1::Answer {
                pass: pass.0,
                id: request.0,
                value,
                error: error.unwrap_or_default(),
            })
        }
        ToClient::Callback { pass, id, callback: it } => {
            Kind::Callback(v1::Callback { pass: pass.0, id: id.0, ..callback(it) })
        }
        ToClient::StopPass { pass, plan } => {
            Kind::StopPass(v1::StopPass { pass: pass.0, plan: plan.unwrap_or_default() })
        }
        ToClient::ConfirmationRequest { no_changes } => {
            Kind::ConfirmationRequest(v1::ConfirmationRequest { no_changes })
        }
        ToClient::PathQuery { id, path, may_be_folder } => {
            Kind::PathQuery(v1::PathQuery { id, path, may_be_folder })
        }
        ToClient::Event(event) => Kind::Event(event),
    };
    v1::ServerMessage { kind: Some(kind) }
}

fn callback(callback: Callback) -> v1::Callback {
    use v1::CallbackKind as Wire;
    let (kind, key, urn, arguments) = match callback {
        Callback::Compute(it) => (Wire::Compute, it.key, String::new(), it.arguments),
        Callback::AfterCreate(urn, outputs) => {
            (Wire::AfterCreate, 0, urn.to_string(), vec![Value::Map(outputs)])
        }
        Callback::BeforeDelete(urn, outputs) => {
            (Wire::BeforeDelete, 0, urn.to_string(), vec![Value::Map(outputs)])
        }
    };
    let arguments = arguments.iter().map(|value| Secrets::Shown.value(value)).collect();
    v1::Callback { kind: kind.into(), key, urn, arguments, ..v1::Callback::default() }
}

fn start_pass(start: StartPass) -> v1::StartPass {
    let setting = |value: &Value| v1::ConfigValue {
        text: value.as_str().unwrap_or_default().into(),
        secret: value.has_secret(),
    };
    v1::StartPass {
        limits: Some(v1::Limits {
            max_resource_bytes: start.limits.max_resource_bytes as u64,
            max_depth: start.limits.max_depth.into(),
            max_resources: start.limits.max_resources as u64,
        }),
        terraform_workspace: start.terraform_workspace.unwrap_or_default(),
        pass: start.pass.0,
        kind: report::pass_kind(start.kind).into(),
        stack: Some(report::stack_name(&start.stack)),
        config: start.config.iter().map(|(key, value)| (key.clone(), setting(value))).collect(),
        ticket: start.ticket.unwrap_or_default(),
        token: start.token.unwrap_or_default(),
        pulumi_address: start.pulumi_address.unwrap_or_default(),
    }
}

pub fn stack_info(stack: StackSummary) -> v1::StackInfo {
    v1::StackInfo {
        tags: resmon_service::stacks::tags(&stack),
        name: Some(report::stack_name(&stack.name)),
        entries: stack.entries,
        updated_ms: stack.updated.as_millisecond(),
        problem: stack.problem.unwrap_or_default(),
        terraform_workspace: stack.terraform_workspace.unwrap_or_default(),
        kept_runs: stack.kept_runs,
    }
}

pub fn entry_info(shown: ShownEntry) -> v1::EntryInfo {
    let ListedEntry { entry, pending } = &shown.listed;
    let kind = match entry.kind {
        Kind::Managed => v1::ResourceKind::Managed,
        Kind::Component => v1::ResourceKind::Component,
        Kind::Provider => v1::ResourceKind::Provider,
        Kind::External => v1::ResourceKind::External,
    };
    let edges = entry.edges.iter();
    let others = edges.filter(|(kind, _)| !matches!(kind, EdgeKind::Parent | EdgeKind::Provider));
    v1::EntryInfo {
        lacks_settings: entry.object.inputs.contains_key(IMPORTED_SETTING),
        entry: entry.id.0,
        urn: entry.urn.to_string(),
        kind: kind.into(),
        id: shown.id,
        tainted: entry.tainted,
        provider_version: shown.provider_version.unwrap_or_default(),
        inputs: shown.inputs,
        outputs: shown.outputs,
        parent: entry.edges.parent.map(|id| id.0),
        provider: entry.edges.provider.map(|id| id.0),
        dependencies: distinct(others.map(|(_, id)| id.0)),
        links: distinct(entry.link_sources().map(|id| id.0)),
        protected: entry.options.protect,
        pending: pending_reason(*pending).into(),
    }
}

fn distinct(ids: impl Iterator<Item = u64>) -> Vec<u64> {
    ids.collect::<BTreeSet<_>>().into_iter().collect()
}

pub fn pending_entry(ListedEntry { entry, pending }: &ListedEntry) -> v1::PendingEntry {
    v1::PendingEntry {
        urn: entry.urn.to_string(),
        id: entry.object.id.clone().unwrap_or_default(),
        reason: pending_reason(*pending).into(),
    }
}

fn pending_reason(reason: Option<PendingReason>) -> v1::PendingReason {
    let Some(reason) = reason else { return v1::PendingReason::Unspecified };
    match reason {
        PendingReason::Marked => v1::PendingReason::Marked,
        PendingReason::Queued => v1::PendingReason::Queued,
        PendingReason::Replaced => v1::PendingReason::Replaced,
        PendingReason::Vacant => v1::PendingReason::Vacant,
        PendingReason::InDoubt(Operation::Create) => v1::PendingReason::CreateInDoubt,
        PendingReason::InDoubt(Operation::Update) => v1::PendingReason::UpdateInDoubt,
        PendingReason::InDoubt(Operation::Delete) => v1::PendingReason::DeleteInDoubt,
    }
}
