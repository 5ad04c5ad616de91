//! `resmon dev`: an `up` for each saved edit, with providers kept warm in between.

mod own_files;
mod screen;
mod watcher;

use std::path::{Path, PathBuf};
use std::time::Duration;

use resmon_proto::v1::value::Kind;
use resmon_proto::v1::{Mode, Outcome};
use tokio::sync::mpsc;
use tokio::time::sleep;

use self::own_files::{OwnFiles, is_program};
use self::screen::Screen;
use self::watcher::{Change, Watcher};
use crate::args::{DevArgs, Globals, Variable};
use crate::context::{Choice, Context, DEFAULT_STACK};
use crate::daemon::Daemon;
use crate::display::words;
use crate::failure::{Exit, Failure, Result};
use crate::hints::flag;
use crate::run::{Attendant, Ending, Interrupts, Notices, Outlook, Preparation, Question, Request};
use crate::text::counted;
use crate::{entries, hcl, terminal};

/// What is written this soon after a run is still the run's, as a log is that `tee` keeps.
const AFTERMATH: Duration = Duration::from_millis(80);
/// The patterns for resources that are files, and the inputs that name those.
const MANAGED_FILES: [(&str, &str); 2] =
    [("*resmon:local:File::*", "path"), ("*tf-local:index:*", "filename")];

struct Loop<'a> {
    globals: &'a Globals,
    daemon: &'a Daemon,
    /// As it was at the start. Each run reads the project's files again.
    context: Context,
    interrupts: Interrupts,
    watcher: Watcher,
    /// What the watcher has seen while a question was open.
    seen: Vec<Change>,
}

pub async fn run(globals: &Globals, args: DevArgs) -> Result<Exit> {
    let context = Context::new(globals, None).await?;
    if context.choice == Choice::Selected && context.stack.stack() != DEFAULT_STACK {
        return Err(Failure::invalid(format!(
            "{} is the selected stack, and this would apply every saved edit to it",
            context.stack
        ))
        .hint(format!("if that is meant, add {}", flag("--stack", &context.argument()))));
    }
    let roots = watched(&context, &args).await?;
    let request = Request::dev(args);
    Daemon::with_warm_providers(globals, async |daemon| {
        let store = globals.storage.store.as_ref().and_then(|it| Path::new(it).canonicalize().ok());
        let (watcher, (interrupts, notices)) =
            (Watcher::start(roots, store)?, Interrupts::listen()?);
        Loop { globals, daemon, context, interrupts, watcher, seen: Vec::new() }
            .run(request, notices)
            .await
    })
    .await
}

async fn watched(context: &Context, args: &DevArgs) -> Result<Vec<PathBuf>> {
    let mut roots = vec![context.project.root.clone()];
    let variables = args.program.variables.0.iter().filter_map(|it| match it {
        Variable::File(file) if file.is_file() => Some(file),
        _ => None,
    });
    for path in args.watch.iter().chain(&args.run.config_file).chain(variables) {
        roots.push(path.canonicalize().map_err(|why| Failure::unreadable(path, why))?);
    }
    if context.project.is_hcl() && args.program.command.is_empty() {
        let modules = hcl::called_modules(vec![context.project.root.clone()]).await?.folders;
        roots.extend(modules.into_iter().filter(|it| !it.starts_with(&context.project.root)));
    }
    Ok(roots)
}

impl Loop<'_> {
    async fn run(mut self, mut request: Request, mut notices: Notices) -> Result<Exit> {
        let mut screen =
            Screen::new(self.context.project.root.clone(), request.format, self.globals);
        let (mut own, mut edits) = (OwnFiles::default(), Vec::<PathBuf>::new());
        let (mut has_read, mut is_in_step) = (false, false);
        own.set_managed(self.managed_files().await);
        loop {
            screen.begin(&edits);
            // Objects are read once. After that, only those that are about to change are.
            request.refresh = has_read.then_some(false);
            request.options.skip_unchanged = is_in_step && edits.iter().all(|it| is_program(it));
            let ending = self.apply(request.clone(), &mut notices).await;
            match ending {
                _ if self.interrupts.has_come() => return Ok(Exit::Cancelled),
                Err(failure) if failure.exit == Exit::Unreachable => return Err(failure),
                _ => {}
            }
            is_in_step = ending.as_ref().is_ok_and(|it| it.outcome == Outcome::Succeeded);
            has_read |= is_in_step;
            // A replacement is asked for once.
            request.options.replaces.retain(|_| !is_in_step);
            let was_idle = ending.as_ref().is_ok_and(|it| words::is_idle(&it.counts)) && is_in_step;
            screen.end(ending);
            edits = self.edits_during_run(&mut own, was_idle, &screen).await?;
            while edits.is_empty() {
                tokio::select! {
                    () = self.watcher.stirred() => edits = own.between_runs(self.watcher.look()?),
                    Some(notice) = notices.recv() => {
                        notice.show(|_| ());
                        return Ok(Exit::Success);
                    }
                }
            }
        }
    }

    async fn apply(&mut self, request: Request, notices: &mut Notices) -> Result<Ending> {
        let (globals, daemon) = (self.globals, self.daemon);
        let context = Context::new(globals, None).await?;
        if context.stack != self.context.stack {
            let (old, new) = (&self.context.stack, &context.stack);
            return Err(Failure::invalid(format!(
                "this began on {old}, but the project now means {new}"
            ))
            .hint("change that back, or start `resmon dev` again"));
        }
        let asks = request.mode == Mode::PreviewThenAsk;
        let launch =
            Preparation::new(globals, context, request, None).await?.admit(globals, daemon).await?;
        let ((asker, mut questions), interrupts) =
            (mpsc::unbounded_channel(), self.interrupts.clone());
        let attendant =
            Attendant { interrupts: &interrupts, notices: Some(notices), questions: Some(asker) };
        let answering = async {
            while let Some(question) = questions.recv().await {
                let proceed = !asks || self.agrees(&question).await;
                question.answer(proceed);
            }
            std::future::pending().await
        };
        tokio::select! {
            finished = launch.run(globals, daemon, attendant) => finished.ending,
            never = answering => never,
        }
    }

    /// An edit to the program is a no, since the next run will show what it wants now.
    async fn agrees(&mut self, question: &Question) -> bool {
        let Outlook { losses, may_delete, .. } = question.outlook;
        if losses == 0 && !may_delete {
            return true;
        }
        let losses = if may_delete { "some objects".into() } else { counted(losses, "object") };
        if !self.context.interactive {
            terminal::note(format!(
                "Not applied: it would delete, replace or forget {losses}, which needs a terminal or --yes."
            ));
            return false;
        }
        terminal::note("");
        let text = format!("Delete, replace or forget {losses} of {}?", question.stack);
        let mut answer = std::pin::pin!(terminal::confirm_patiently(&text));
        loop {
            tokio::select! {
                proceed = &mut answer => return proceed,
                () = self.watcher.stirred() => {
                    let Ok(changes) = self.watcher.look() else { return false };
                    let is_superseded = changes.iter().any(|it| is_program(&it.path));
                    self.seen.extend(changes);
                    if is_superseded {
                        terminal::note("");
                        return false;
                    }
                }
            }
        }
    }

    async fn edits_during_run(
        &mut self,
        own: &mut OwnFiles,
        was_idle: bool,
        screen: &Screen,
    ) -> Result<Vec<PathBuf>> {
        let changes = self.settle().await?;
        if !changes.is_empty() {
            own.set_managed(self.managed_files().await);
        }
        let mut verdict = own.after_run(changes, was_idle);
        if !verdict.suspects.is_empty() {
            screen.ignoring(&verdict.suspects);
            let later = self.settle().await?.into_iter().map(|it| it.path);
            verdict.edits.extend(later.filter(|it| !own.is_known(it)));
        }
        Ok(verdict.edits)
    }

    async fn settle(&mut self) -> Result<Vec<Change>> {
        sleep(AFTERMATH).await;
        let mut changes = std::mem::take(&mut self.seen);
        if self.watcher.is_stirred() {
            self.watcher.stirred().await;
            changes.extend(self.watcher.look()?);
        }
        changes.sort_by(|one, other| one.path.cmp(&other.path));
        changes.dedup_by(|one, other| one.path == other.path);
        Ok(changes)
    }

    /// If they cannot be had, the first write to each costs one more run.
    async fn managed_files(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for (pattern, input) in MANAGED_FILES {
            let request = entries::request_values(&self.context, pattern);
            for mut entry in entries::fetch(self.daemon, request).await.unwrap_or_default() {
                if let Some(Kind::StringValue(path)) =
                    entry.inputs.remove(input).and_then(|it| it.kind)
                {
                    paths.push(self.context.project.root.join(path).components().collect());
                }
            }
        }
        paths
    }
}
