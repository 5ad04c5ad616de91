//! Keeps the streams of a group's runs going, and asks the user once for all of them.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use resmon_proto::v1::{Group, Mode};
use tokio::sync::mpsc;
use tokio::time::{Instant, interval_at};

use super::tally::{Row, Tally};
use crate::args::Globals;
use crate::context::wire_name;
use crate::daemon::Daemon;
use crate::failure::{Exit, Failure, Result};
use crate::run::{Attendant, Finished, Interrupts, Launch, Question, Request};
use crate::terminal;
use crate::text::counted;

const HEARTBEAT: Duration = Duration::from_secs(15);

/// An error means that no run has begun.
pub async fn conduct(
    globals: &Globals,
    daemon: &Daemon,
    launches: Vec<Launch>,
    request: &Request,
    tally: &mut Tally,
) -> Result<()> {
    let group = Group {
        id: format!("{:x}", RandomState::new().hash_one(())),
        stacks: launches.iter().map(|it| wire_name(&it.context.stack)).collect(),
        failed: tally.stacks().map(wire_name).collect(),
    };
    let (interrupts, mut notices) = Interrupts::listen()?;
    let (asker, mut questions) = mpsc::unbounded_channel();
    let mut runs = FuturesUnordered::from_iter(launches.into_iter().map(|mut launch| {
        launch.open.group = Some(group.clone());
        // Even with --yes, so that the whole plan is shown before any of it is applied.
        if request.mode != Mode::Preview {
            launch.open.set_mode(Mode::PreviewThenAsk);
        }
        let attendant =
            Attendant { interrupts: &interrupts, notices: None, questions: Some(asker.clone()) };
        launch.run(globals, daemon, attendant)
    }));
    let (mut asked, mut refusal, mut is_previewing) = (Vec::new(), None::<Failure>, true);
    let mut heartbeats = interval_at(Instant::now() + HEARTBEAT, HEARTBEAT);
    while !runs.is_empty() {
        tokio::select! {
            Some(finished) = runs.next() => match finished {
                Finished { was_opened: false, ending: Err(failure), context, .. } => {
                    interrupts.cancel_runs();
                    // The others' errors are only that they were cancelled.
                    if refusal.as_ref().is_none_or(|it| it.exit == Exit::Cancelled) {
                        refusal = Some(about(failure, &context.stack.to_string()));
                    }
                }
                finished => tally.add(Row::of(finished, request, globals)),
            },
            Some(question) = questions.recv() => asked.push(question),
            Some(notice) = notices.recv() => notice.show(|text| terminal::note(text)),
            _ = heartbeats.tick(), if is_previewing => {
                let left = counted(runs.len().saturating_sub(asked.len()), "stack");
                terminal::note(format!("  … waiting for the locks or the previews of {left}"));
            }
        }
        asked.retain(|it: &Question| tally.stacks().all(|ended| *ended != it.stack));
        if !asked.is_empty() && asked.len() == runs.len() {
            is_previewing = false;
            tally.print_plans(&asked);
            ask(std::mem::take(&mut asked), request.mode == Mode::PreviewThenAsk);
        }
    }
    refusal.map_or(Ok(()), Err)
}

fn ask(questions: Vec<Question>, needs_consent: bool) {
    let changing = questions.iter().filter(|it| it.has_changes).count();
    if !needs_consent || changing == 0 {
        return questions.into_iter().for_each(|it| it.answer(true));
    }
    // A plain thread, since a read of the terminal cannot be cancelled and must not hold up exit.
    std::thread::spawn(move || {
        let proceed = terminal::confirm(&format!("Apply this to {}?", counted(changing, "stack")));
        questions.into_iter().for_each(|it| it.answer(proceed));
    });
}

/// The daemon's own refusals name their stack, which may be another.
fn about(mut failure: Failure, stack: &str) -> Failure {
    if failure.exit == Exit::Invalid {
        failure.message = format!("{stack}: {}", failure.message);
    }
    failure.hint("no stack was changed")
}
