//! `pulumirpc.ResourceStatus`: what a plugin says, during a call, of the resource's views.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use resmon_model::{Properties, Urn};
use resmon_proto_pulumi::resource_status_server::ResourceStatus;
use resmon_proto_pulumi::view_step::Op;
use resmon_proto_pulumi::{self as rpc, Struct};
use resmon_provider::LogLevel;
use resmon_pulumi_state::views::{self, View, Views};
use tonic::{Request, Response, Status};

use crate::engine::Log;

/// The steps that have been published for each call in flight, by its token.
#[derive(Clone, Default)]
pub struct Noticeboard(Arc<Mutex<HashMap<String, Vec<rpc::ViewStep>>>>);

/// One call's place on the board.
pub struct Watch {
    pub token: String,
    views: Views,
    board: Noticeboard,
}

impl Noticeboard {
    /// `private` is that of the object before the call.
    pub fn watch(&self, private: &[u8]) -> Watch {
        let token = format!("{:016x}", getrandom::u64().unwrap_or_default());
        self.calls().insert(token.clone(), Vec::new());
        Watch { token, views: views::from_private(private), board: self.clone() }
    }

    fn calls(&self) -> MutexGuard<'_, HashMap<String, Vec<rpc::ViewStep>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Watch {
    pub fn old_views(&self, encode: impl Fn(&Properties) -> Option<Struct>) -> Vec<rpc::View> {
        let view = |((r#type, name), view): (&(String, String), &View)| rpc::View {
            r#type: r#type.clone(),
            name: name.clone(),
            inputs: encode(&view.inputs),
            outputs: encode(&view.outputs),
        };
        self.views.iter().map(view).collect()
    }

    /// Tells the user of the steps, and gives the object's `private` after them.
    pub fn conclude(
        mut self,
        log: &Log,
        owner: &Urn,
        preview: bool,
        decode: impl Fn(Option<Struct>) -> Properties,
    ) -> Vec<u8> {
        let steps = self.board.calls().remove(&self.token);
        for step in steps.into_iter().flatten() {
            tell(log, owner, &step, preview);
            let is_gone = matches!(step.op(), Op::Delete | Op::ReadDiscard | Op::Refresh);
            match (step.old, step.new) {
                _ if !step.error.is_empty() => {}
                (_, Some(new)) => {
                    let view = View { inputs: decode(new.inputs), outputs: decode(new.outputs) };
                    self.views.insert((new.r#type, new.name), view);
                }
                (Some(old), None) if is_gone => _ = self.views.remove(&(old.r#type, old.name)),
                _ => {}
            }
        }
        views::to_private(&self.views)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.board.calls().remove(&self.token);
    }
}

/// The engine sees only the owner's step, so a loss inside it has to stand out in a preview.
fn tell(log: &Log, owner: &Urn, step: &rpc::ViewStep, preview: bool) {
    let Some(rpc::View { r#type, name, .. }) = step.new.as_ref().or(step.old.as_ref()) else {
        return;
    };
    let (verb, is_loss) = match step.op() {
        Op::Create => ("create", false),
        Op::Update => ("update", false),
        Op::Replace => ("replace", true),
        Op::Delete => ("delete", true),
        _ => return,
    };
    let (text, is_grave) = match (step.error.as_str(), preview) {
        ("", true) => (format!("will {verb} {name} ({type})"), is_loss),
        ("", false) => (format!("{verb}d {name} ({type})"), false),
        (error, _) => (format!("cannot {verb} {name} ({type}): {error}"), true),
    };
    log.offer(if is_grave { LogLevel::Warning } else { LogLevel::Info }, Some(owner), &text);
}

#[tonic::async_trait]
impl ResourceStatus for Noticeboard {
    async fn publish_view_steps(
        &self,
        request: Request<rpc::PublishViewStepsRequest>,
    ) -> Result<Response<rpc::PublishViewStepsResponse>, Status> {
        let rpc::PublishViewStepsRequest { token, steps } = request.into_inner();
        let mut calls = self.calls();
        calls
            .get_mut(&token)
            .ok_or_else(|| Status::not_found("no call in flight has that token"))?
            .extend(steps);
        Ok(Response::new(rpc::PublishViewStepsResponse {}))
    }
}
