//! Commands that start a run: this side launches the program and shows what the daemon reports.

mod admission;
mod import_file;
mod job;
mod launch;
mod launcher;
mod outlook;
mod plan_file;
mod preparation;
mod program;
mod protected;
mod request;
mod session;
mod signals;

use resmon_proto::v1::{Mode, Outcome};

pub use self::launch::{Finished, Launch};
pub use self::launcher::withhold_own_variables;
pub use self::outlook::Outlook;
pub use self::plan_file::PlanFile;
pub use self::preparation::Preparation;
pub use self::request::{Declarations, Request};
pub use self::session::{Attendant, Ending, Question};
pub use self::signals::{Interrupts, Notices};
use crate::args::Globals;
use crate::context::Context;
use crate::daemon::Daemon;
use crate::failure::{Exit, Failure, Result};
use crate::hints::{flag, path_text};
use crate::terminal;

pub async fn run(globals: &Globals, request: Request) -> Result<Exit> {
    let context = Context::new(globals, None).await?;
    check_can_ask(&request, context.interactive)?;
    let saved = request.plan.as_deref().map(PlanFile::read).transpose()?;
    let preparation = Preparation::new(globals, context, request.clone(), saved).await?;
    let ending = Daemon::with(globals, async |daemon| {
        let launch = preparation.admit(globals, daemon).await?;
        let (interrupts, mut notices) = Interrupts::listen()?;
        let attendant =
            Attendant { interrupts: &interrupts, notices: Some(&mut notices), questions: None };
        launch.run(globals, daemon, attendant).await.ending
    })
    .await?;
    let exit = ending.exit(&request);
    if let Some(path) = request.save_plan.as_ref().filter(|_| exit == Exit::Success) {
        ending.plan.write(path)?;
        note_saved(globals, &request, "");
    }
    Ok(exit)
}

pub fn check_can_ask(request: &Request, is_interactive: bool) -> Result<()> {
    if request.mode == Mode::PreviewThenAsk && !is_interactive {
        return Err(Failure::cannot_ask()
            .hint("add --yes to go ahead, or --preview-only to see what it would do"));
    }
    Ok(())
}

/// `flags` are for `up`, and each has a space before it.
pub fn note_saved(globals: &Globals, request: &Request, flags: &str) {
    let path = request.save_plan.as_deref().map(path_text).unwrap_or_default();
    let up = format!("`resmon up{flags} {}`", flag("--plan", &path));
    // Their values may be secrets, so they are not repeated.
    let rest = if request.args.config.is_empty() { "" } else { ", with the same --config" };
    terminal::note(format!("Saved. To apply it: {}{rest}", globals.hints.complete(&up)));
}

pub fn exit_for(outcome: Outcome) -> Exit {
    match outcome {
        Outcome::Succeeded => Exit::Success,
        Outcome::Declined => Exit::Declined,
        Outcome::Cancelled => Exit::Cancelled,
        Outcome::Failed | Outcome::Unspecified => Exit::Failed,
    }
}
