//! What an execution has of its run.

use std::path::PathBuf;
use std::sync::Arc;

use resmon_engine::{Diagnostic, End, Expr, Input, PassId, PassKind, ProgramMessage, Registration};
use resmon_model::{Properties, Size, Value};

use crate::Limits;
use crate::run::gateway::Gateway;
use crate::run::handle::Message;
use crate::run::{RunHandle, StartPass};

/// What each execution is started with.
pub(in crate::run) struct Setup {
    pub run: Arc<RunHandle>,
    pub gateway: Arc<Gateway>,
    pub config: Properties,
    pub organization: String,
    pub parallel: usize,
    pub withholds_secrets: bool,
    pub terraform_workspace: Option<String>,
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
            token: None,
            pulumi_address: None,
            terraform_workspace: self.setup.terraform_workspace.clone(),
            limits: self.setup.gateway.shared.limits,
        }
    }
}

/// The engine measures inputs too, but only once all that they wait for is done.
fn check_limits(registration: &Registration, limits: &Limits) -> Result<(), String> {
    let mut total = Size::default();
    for input in registration.inputs.values() {
        let Expr::Literal(value) = input else { continue };
        let size = Size::of(value);
        total = Size { bytes: total.bytes + size.bytes, depth: total.depth.max(size.depth) };
    }
    let address = registration.urn.address();
    limits.check(total).map_err(|excess| format!("the inputs of `{address}` are {excess}"))
}
