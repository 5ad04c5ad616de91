//! A run that is ready to be opened, and what this side does once it is over.

use resmon_proto::v1::open::Operation;
use resmon_proto::v1::{Mode, Open, Outcome, Severity};

use super::admission::Admission;
use super::launcher::Launcher;
use super::session::Session;
use super::{Attendant, Declarations, Ending, Request};
use crate::args::Globals;
use crate::context::Context;
use crate::daemon::Daemon;
use crate::display::{Display, Format};
use crate::failure::{Exit, Failure, Result};
use crate::slips::UnusedConfig;
use crate::{declaration, hcl};

pub struct Launch {
    pub context: Context,
    pub request: Request,
    pub display: Display,
    pub open: Open,
    pub(super) launcher: Launcher,
    pub(super) admission: Admission,
    pub(super) unused: UnusedConfig,
}

pub struct Finished {
    pub context: Context,
    /// Whether the daemon has begun the run.
    pub was_opened: bool,
    pub ending: Result<Ending>,
    /// See [`Display::finish`].
    pub document: String,
}

impl Launch {
    pub async fn run(
        self,
        globals: &Globals,
        daemon: &Daemon,
        attendant: Attendant<'_>,
    ) -> Finished {
        let Self { context, request, mut display, open, launcher, mut admission, unused } = self;
        let session = Session {
            daemon,
            launcher: &launcher,
            stack: &context.stack,
            display: &mut display,
            gate: admission.gate.as_mut(),
            unused,
        };
        let ending = session.run(open, request.show_secrets, attendant).await;
        let was_opened = display.is_open();
        let (document, shown) = display.finish();
        let concluded = async {
            admission.conclude(&context, daemon, ending.as_ref().ok().map(|it| it.outcome)).await?;
            match ending {
                Ok(mut ending) if ending.outcome == Outcome::Succeeded => {
                    give_declarations(&context, daemon, &request).await;
                    ending.plan.hcl = launcher.hcl().map(hcl::Run::start);
                    shown.map(|()| ending)
                }
                Err(busy) if busy.exit == Exit::Busy => {
                    let mut busy = busy.hint("to wait for it, add --lock-timeout 10m");
                    if !request.is_for_all && daemon.can_reach_run(globals, &context.stack).await {
                        busy = busy
                            .hint("`resmon watch` follows that run, and `resmon cancel` stops it");
                    }
                    Err(busy)
                }
                other => other,
            }
        };
        let ending = concluded.await;
        Finished { context, was_opened, ending, document }
    }
}

async fn give_declarations(context: &Context, daemon: &Daemon, request: &Request) {
    let Operation::Import(import) = &request.operation else { return };
    let given = match &request.declarations {
        _ if request.mode == Mode::Preview => Ok(()),
        Declarations::Printed if request.format == Format::Text => {
            declaration::print(context, daemon, import).await
        }
        Declarations::Written(file) => declaration::write(context, daemon, import, file).await,
        _ => Ok(()),
    };
    if let Err(failure) = given {
        let text = format!("cannot write its declaration: {}", failure.message);
        Failure::failed(text).show(Severity::Warning);
    }
}
