//! What an execution has of its run.

use std::path::PathBuf;
use std::sync::Arc;

use resmon_engine::{Diagnostic, End, Expr, Input, PassId, PassKind, ProgramMessage, Registration};
use resmon_model::{Properties, Value};

use crate::Limits;
use crate::run::gateway::Gateway;
use crate::run::handle::Message;
use crate::run::{RunHandle, StartPass};

/// What each execution is started with.
pub(in crate::run) struct Setup {
    pub run: Arc<RunHandle>,
    pub gateway: Arc<Gateway>,
    pub config: Properties,
    pub parallel: usize,
    /// Where the program's paths start. `None` if no file may be read for it.
    pub directory: Option<PathBuf>,
}

pub struct Link {
    pub pass: PassId,
    pub kind: PassKind,
    pub(super) setup: Arc<Setup>,
}

impl Link {
    pub(in crate::run) fn new(pass: PassId, kind: PassKind, setup: Arc<Setup>) -> Self {
        Self { pass, kind, setup }
    }

    /// Never waits. A registration that is beyond the daemon's limits fails the pass.
    pub fn send(&self, mut message: ProgramMessage) {
        if let ProgramMessage::Register(registration, _) = &message
            && let Err(why) = check_limits(registration, &self.setup.gateway.shared.limits)
        {
            message = ProgramMessage::End(End::Failed(why));
        }
        self.setup.run.send(Message::Input(Input::Program(self.pass, message)));
    }

    /// Keeps its order with [`Link::send`].
    pub fn report(&self, diagnostic: Diagnostic) {
        self.setup.run.send(Message::Input(Input::Report(diagnostic)));
    }

    /// Masks the secrets in this value from now on.
    pub fn conceal(&self, value: &Value) {
        if value.has_secret() {
            self.setup.run.send(Message::Conceal(value.clone()));
        }
    }

    /// What a client is told to execute this pass.
    pub(super) fn start_pass(&self) -> StartPass {
        StartPass {
            pass: self.pass,
            kind: self.kind,
            stack: self.setup.run.stack.clone(),
            config: self.setup.config.clone(),
            ticket: None,
            pulumi_address: None,
        }
    }
}

/// Only literal inputs are measured, and their size is that of the text in them.
fn check_limits(registration: &Registration, limits: &Limits) -> Result<(), String> {
    let literals = registration.inputs.values().filter_map(|input| match input {
        Expr::Literal(value) => Some((value, 0)),
        _ => None,
    });
    let (mut unseen, mut bytes, mut deepest) = (literals.collect::<Vec<_>>(), 0, 0);
    while let Some((value, depth)) = unseen.pop() {
        deepest = deepest.max(depth);
        match value {
            Value::String(text) => bytes += text.len(),
            Value::Secret(inner) => unseen.push((inner, depth + 1)),
            Value::List(items) => unseen.extend(items.iter().map(|item| (item, depth + 1))),
            Value::Map(map) => unseen.extend(map.values().map(|item| (item, depth + 1))),
            _ => {}
        }
    }
    let (flag, limit) = if deepest > limits.max_depth {
        ("--max-depth", limits.max_depth.into())
    } else if bytes > limits.max_resource_bytes {
        ("--max-resource-bytes", limits.max_resource_bytes)
    } else {
        return Ok(());
    };
    Err(format!("`{}` is beyond the daemon's {flag} of {limit}", registration.urn.address()))
}
