//! `--all`: one run of every project under the folder. The daemon decides the order.

mod conduct;
mod find;
mod plans;
mod tally;

use futures::{StreamExt, stream};
use resmon_proto::v1::open::Operation;
use resmon_proto::v1::{Mode, Severity, StackInfo};

use self::plans::Plans;
use self::tally::{Row, Tally};
use crate::args::Globals;
use crate::compat;
use crate::context::{Context, DEFAULT_STACK};
use crate::daemon::Daemon;
use crate::display::Display;
use crate::failure::{Exit, Failure, Result};
use crate::hints::{path_text, store_text};
use crate::project::{Project, Workspace, current_folder};
use crate::run::{self, Launch, PlanFile, Preparation, Request};

/// Preparing may compile a program.
const PREPARED_AT_ONCE: usize = 4;

pub async fn run(globals: &Globals, request: Request) -> Result<Exit> {
    if let Some(flag) = request.flag_for_one() {
        return Err(Failure::invalid(format!(
            "{flag} is for one project, and cannot go with --all"
        )));
    }
    let top = current_folder()?;
    let find::Found { projects, doubtful } = find::projects(&top).await?;
    let globals = &with_store(globals, &projects)?;
    let name = stack_name(globals, &projects)?;
    let contexts = projects.into_iter().map(|project| Context::of_all(globals, project, &name));
    let contexts = contexts.collect::<Result<Vec<_>>>()?;
    run::check_can_ask(&request, contexts.iter().all(|it| it.interactive))?;
    let mut plans = request.plan.as_deref().map(Plans::read).transpose()?;
    let mut tally = Tally::new(&request, top);
    Daemon::with(globals, async |daemon| {
        compat::require_current(&daemon.connection, "--all").await?;
        let stacks = daemon.stacks("", "").await?;
        find::check_doubtful(&doubtful, &contexts, &stacks)?;
        let contexts = choose(contexts, &stacks, &request)?;
        if let Some(plans) = &plans {
            plans.check_covers(&contexts)?;
        }
        tally.introduce(contexts.len(), compat::store_name(&daemon.connection).await?);
        let width = contexts.iter().map(|it| it.stack.to_string().len()).max().unwrap_or(0);
        let prepared = contexts.into_iter().map(|context| {
            let saved = plans.as_mut().and_then(|plans| plans.take(&context.stack));
            let request = request_for(&context, &stacks, &request);
            prepare(globals, daemon, context, request, saved, width)
        });
        let mut launches = Vec::new();
        for result in stream::iter(prepared).buffered(PREPARED_AT_ONCE).collect::<Vec<_>>().await {
            match result {
                Ok(launch) => launches.push(launch),
                Err(row) => tally.add(*row),
            }
        }
        conduct::conduct(globals, daemon, launches, &request, &mut tally).await
    })
    .await?;
    tally.print()?;
    let exit = tally.exit();
    if let Some(path) = request.save_plan.as_ref().filter(|_| exit == Exit::Success) {
        Plans::of(tally.into_plans()).write(path)?;
        run::note_saved(globals, &request, " --all");
    }
    Ok(exit)
}

/// Stacks can read each other only within one store.
fn with_store(globals: &Globals, projects: &[Project]) -> Result<Globals> {
    let mut globals = globals.clone();
    if globals.storage.store.is_some() || crate::variable("RESMON_ADDR").is_some() {
        return Ok(globals);
    }
    let stores =
        projects.iter().map(|it| (it.store.as_deref().map(plain_location), it.root.clone()));
    let agreed = find::agreed(stores, |both| {
        let [one, other] = both.map(|(store, root)| {
            let store = store.as_deref().map_or("the default store".into(), store_text);
            format!("{} uses {store}", root.display())
        });
        Failure::invalid(format!("one run needs one store, but {one}, and {other}"))
            .hint("give every project the same `store`, or run each on its own")
    });
    globals.storage.store = agreed?.flatten();
    Ok(globals)
}

/// `a/../state` and `b/../state` are one folder, which need not exist yet.
fn plain_location(store: &str) -> String {
    let path = std::path::Path::new(store);
    let real = path
        .ancestors()
        .find_map(|it| Some(it.canonicalize().ok()?.join(path.strip_prefix(it).ok()?)));
    real.filter(|_| path.is_absolute())
        .map_or(store.into(), |it| path_text(it.components().as_path()))
}

/// Each project's own selection could mix production with the rest.
fn stack_name(globals: &Globals, projects: &[Project]) -> Result<String> {
    if let Some(name) = &globals.stack {
        return match name.contains('/') {
            true => Err(Failure::invalid("with --all, --stack is a bare name, such as `prod`")),
            false => Ok(name.clone()),
        };
    }
    let mut selections = Vec::new();
    for project in projects {
        let selected = Workspace::open(&resmon_daemon::home(), project)?.selected;
        selections.push((selected.unwrap_or(DEFAULT_STACK.into()), project.root.clone()));
    }
    let agreed = find::agreed(selections.into_iter(), |both| {
        let [one, other] = both.map(|(name, root)| format!("`{name}` in {}", root.display()));
        Failure::invalid(format!("the selected stack is {one}, but {other}"))
            .hint("say which is meant with --stack")
    });
    Ok(agreed?.unwrap_or(DEFAULT_STACK.into()))
}

/// Only an `up` has a use for a stack that does not exist.
fn choose(
    mut contexts: Vec<Context>,
    stacks: &[StackInfo],
    request: &Request,
) -> Result<Vec<Context>> {
    let is_missing = |context: &Context| context.find(stacks).is_none();
    let missing =
        Vec::from_iter(contexts.iter().filter(|it| is_missing(it)).map(|it| it.stack.to_string()));
    let absence = Failure::failed(format!("these stacks do not exist: {}", missing.join(", ")));
    if matches!(request.operation, Operation::Up(_)) {
        let is_unasked = contexts.iter().all(|it| it.stack.stack() == DEFAULT_STACK);
        return match missing.is_empty() || is_unasked || request.create {
            true => Ok(contexts),
            false => Err(absence.hint("to make them, add --create")),
        };
    }
    contexts.retain(|it| !is_missing(it));
    if contexts.is_empty() {
        return Err(absence);
    }
    if !missing.is_empty() {
        absence.show(Severity::Warning);
    }
    Ok(contexts)
}

fn request_for(context: &Context, stacks: &[StackInfo], request: &Request) -> Request {
    let mut request = request.clone();
    // The program of a stack that is gone would read others that are gone too.
    if !matches!(request.operation, Operation::Up(_)) && context.is_blank(stacks) {
        (request.run_program, request.options.run_program) = (Some(false), false);
    }
    // A group always previews.
    if request.mode == Mode::Apply {
        request.mode = Mode::PreviewThenApply;
    }
    request
}

/// A project that cannot be run is one failure among the others.
async fn prepare(
    globals: &Globals,
    daemon: &Daemon,
    context: Context,
    request: Request,
    saved: Option<PlanFile>,
    width: usize,
) -> Result<Launch, Box<Row>> {
    let mut globals = globals.clone();
    globals.hints = globals.hints.for_project(&context.project.root);
    let (stack, folder) = (context.stack.clone(), context.project.root.clone());
    let mut display = Display::new(&stack, request.format, request.args.view.detail(), &globals);
    let prepared = async {
        Preparation::new(&globals, context, request, saved).await?.admit(&globals, daemon).await
    };
    match prepared.await {
        Ok(mut launch) => {
            launch.display.join_others(width);
            Ok(launch)
        }
        Err(failure) => {
            display.join_others(width);
            let row = Row::of_failure(stack, folder, &failure);
            display.fail(failure);
            Err(Box::new(Row { document: display.finish().0, ..row }))
        }
    }
}
