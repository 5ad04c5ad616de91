//! Random program histories, run with random options, reply orders and faults.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use resmon_engine::edit::Edit;
use resmon_engine::{DeleteBeforeCreate, Goal, Mode, RunOptions};
use resmon_model::{Entry, Pending, Status, UrnPattern, Value};

use crate::cloud::{THING, ids, text};
use crate::history::{FAULTS, History};
use crate::program::{Program, Thing};
use crate::world::{Fault, NOTHING, Report, World};

/// `SIMULATION_SEEDS=5000..6000` tries other seeds, and with `--nocapture` shows each run.
fn for_each_seed(usual: std::ops::Range<u64>, test: impl Fn(u64) + std::panic::RefUnwindSafe) {
    let given = std::env::var("SIMULATION_SEEDS").ok();
    let given = given
        .as_ref()
        .and_then(|text| text.split_once(".."))
        .map(|(a, b)| a.parse().unwrap()..b.parse().unwrap());
    let failed: Vec<u64> = given
        .unwrap_or(usual)
        .filter(|seed| std::panic::catch_unwind(|| test(*seed)).is_err())
        .take(20)
        .collect();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

#[test]
fn every_history_converges_and_nothing_wanted_is_deleted() {
    for_each_seed(0..300, |seed| {
        let (mut history, mut world) = (History::new(seed), World::new(seed));
        for _ in 0..6 {
            let (options, fault) = (history.options(), history.fault());
            run_checked(&mut world, &history.program, options, fault);
            if history.random.bool() {
                run_checked(&mut world, &history.program, RunOptions::default(), None);
            }
            settle_doubts(&mut world);
            tear_down_by_hints(&mut world.clone(), &history.program);
            if let Some(thing) = history
                .random
                .choice(&history.program.things)
                .filter(|_| history.random.u8(..6) == 0)
            {
                _ = world.edit(&thing.name, Edit::PendDelete { with_dependents: true });
            }
            history.edit();
        }
        converge(&mut world, &history.program);
    });
}

#[test]
fn any_fault_at_any_step_is_recovered_from() {
    for_each_seed(0..6, |seed| {
        let (mut history, mut world) = (History::new(seed), World::new(seed));
        converge(&mut world.clone(), &history.program);
        run_checked(&mut world, &history.program, RunOptions::default(), None);
        history.edit();
        history.edit();
        let options = RunOptions { mode: Mode::Apply, ..history.options() };
        let length = world.clone().run(&history.program, options.clone(), None).length;
        for fault in (0..length).flat_map(|step| FAULTS.map(|fault| (step, fault))) {
            let mut world = world.clone();
            run_checked(&mut world, &history.program, options.clone(), Some(fault));
            settle_doubts(&mut world);
            tear_down_by_hints(&mut world.clone(), &history.program);
            converge(&mut world, &history.program);
        }
    });
}

fn run_checked(
    world: &mut World,
    program: &Program,
    options: RunOptions,
    fault: Option<(usize, Fault)>,
) -> Report {
    let wanted = must_survive(world, program, &options);
    let may_confess = program
        .things
        .iter()
        .any(|thing| is_hidden(world, program, thing) && entry_of(world, thing).is_some());
    let description = std::env::var("SIMULATION_SEEDS").map(|_| describe(program, &options, fault));
    description.iter().for_each(|description| println!("{description}"));
    let report = world.run(program, options, fault);
    description.iter().for_each(|_| println!("  {:?}\n{}", report.ops, report.text()));
    for (name, id) in wanted {
        assert!(
            world.cloud.by_id(&id).is_some(),
            "{name} was deleted, though wanted: {:?}",
            report.ops
        );
    }
    assert!(may_confess || !report.text().contains("it was deleted early"));
    let known = |name: &str| {
        let entries = world.state.entries().filter(|entry| entry.owns_object());
        let drafts = world.state.intents().values().filter_map(|intent| intent.draft.as_ref());
        entries.chain(drafts).any(|entry| text(&entry.object.inputs, "name") == name)
    };
    assert_eq!(
        world.cloud.objects.keys().find(|name| !known(name)),
        None,
        "the state has lost an object"
    );
    report
}

fn describe(program: &Program, options: &RunOptions, fault: Option<(usize, Fault)>) -> String {
    let RunOptions { goal, mode, scope, continue_on_error, until_stable, .. } = options;
    let mut text = format!(
        "{goal:?} {mode:?} {fault:?} awaits={} goes_on={continue_on_error} repeats={until_stable}\n  {scope:?}",
        program.awaits_each
    );
    for Thing {
        name,
        type_token,
        group,
        physical,
        fixed,
        value,
        within,
        cascade,
        needs,
        links,
        tags,
        inside,
        replace_with,
        aliases,
        options,
        ..
    } in &program.things
    {
        let flags = (
            options.protect,
            options.delete_before_replace,
            options.delete_before_create,
            options.after_delete_of.first().map(UrnPattern::as_str),
        );
        let parts = format!(
            "group={group:?} physical={physical:?} within={within:?} needs={needs:?} links={links:?} tags={tags:?} inside={inside:?} \
             replace_with={replace_with:?} aliases={aliases:?} cascade={cascade}"
        );
        let parts = parts
            .split(' ')
            .filter(|part| !["=None", "=[]", "=false"].iter().any(|empty| part.ends_with(empty)));
        text += &format!(
            "\n    {name} {type_token} {fixed}.{value} {} {flags:?}",
            parts.collect::<Vec<_>>().join(" ")
        );
    }
    text
}

fn entry_of(world: &World, thing: &Thing) -> Option<Arc<Entry>> {
    [thing.urn()].iter().chain(&thing.aliases).find_map(|urn| world.state.current(urn)).cloned()
}

fn is_standing(world: &World, entry: &Entry) -> bool {
    let exists = entry.object.id.as_ref().is_some_and(|id| world.cloud.by_id(id).is_some());
    exists && entry.status == Status::Live && entry.urn.type_token() == THING
}

/// A Pulumi program's survey cannot see behind a resource that does not exist yet.
fn is_hidden(world: &World, program: &Program, thing: &Thing) -> bool {
    let gate =
        thing.inside.as_ref().and_then(|gate| program.find(gate)).filter(|_| program.awaits_each);
    gate.is_some_and(|gate| entry_of(world, gate).is_none())
}

/// The objects, by logical name, that the run has no right to delete.
fn must_survive(
    world: &World,
    program: &Program,
    options: &RunOptions,
) -> BTreeMap<String, String> {
    let state = &world.state;
    let (entry_of, standing) =
        (|thing: &Thing| entry_of(world, thing), |entry: &Arc<Entry>| is_standing(world, entry));
    let unchanged = |thing: &Thing, entry: &Entry| {
        let inputs = &entry.object.inputs;
        let forced = entry.tainted
            || state.pending().get(&entry.id) == Some(&Pending::Marked)
            || options.scope.replaces.contains(&thing.name);
        let named = thing
            .physical
            .as_ref()
            .map_or(!entry.names.is_empty(), |name| name == text(inputs, "name"));
        !is_hidden(world, program, thing)
            && !forced
            && named
            && inputs["fixed"] == Value::from(thing.fixed)
            && options.goal != Goal::Destroy
    };
    let things =
        program.things.iter().filter_map(|thing| Some((thing, entry_of(thing).filter(standing)?)));
    let mut safe: Vec<(&Thing, Arc<Entry>)> =
        things.filter(|(thing, entry)| unchanged(thing, entry)).collect();
    loop {
        let before = safe.clone();
        let id_of = |name: &String| {
            before
                .iter()
                .find(|(thing, _)| thing.name == *name)
                .and_then(|(_, it)| it.object.id.as_deref())
        };
        safe.retain(|(thing, entry)| {
            let mut leaders = entry.edges.replace_with.iter().chain(&entry.edges.deleted_with);
            thing.within.as_ref().map_or(Some(""), id_of)
                == Some(text(&entry.object.inputs, "within"))
                && thing.replace_with.iter().all(|name| id_of(name).is_some())
                && leaders.all(|leader| before.iter().any(|(_, it)| it.id == *leader))
        });
        if safe.len() == before.len() {
            break;
        }
    }
    let unprotected = |entry: &Entry| {
        program.things.iter().any(|it| {
            it.options.protect.is_none() && entry_of(it).is_some_and(|it| it.id == entry.id)
        })
    };
    let renamed_freely = options.scope.detect_renames;
    let protected = state.entries().filter(|entry| {
        entry.options.protect && standing(entry) && !unprotected(entry) && !renamed_freely
    });
    let all = safe.iter().map(|(_, entry)| entry).chain(protected);
    all.map(|entry| (entry.urn.name().to_owned(), entry.object.id.clone().unwrap())).collect()
}

/// Does what the messages tell a person to do about each create in doubt.
fn settle_doubts(world: &mut World) {
    let drafts: Vec<Arc<Entry>> =
        world.state.intents().values().filter_map(|intent| intent.draft.clone()).collect();
    for draft in drafts {
        let owned = |id: &str| {
            world
                .state
                .entries()
                .any(|entry| entry.owns_object() && entry.object.id.as_deref() == Some(id))
        };
        let made = world
            .cloud
            .objects
            .get(text(&draft.object.inputs, "name"))
            .map(|object| text(object, "id").to_owned());
        match made.filter(|id| !owned(id)) {
            Some(id) => {
                _ = world
                    .up_with(&[], |it| {
                        it.goal = Goal::Adopt { resource: UrnPattern::new(draft.urn.as_str()), id }
                    })
                    .ok()
            }
            None => world
                .edit(draft.urn.as_str(), Edit::Forget { with_dependents: false, force: false })
                .unwrap(),
        }
    }
}

/// Runs cleanly, following the errors' hints, until the cloud is what the program says. Then one
/// more run must change nothing, and a destroy must leave nothing.
fn converge(world: &mut World, program: &Program) {
    let mut program = program.clone();
    program.things.iter_mut().for_each(|thing| thing.options.protect = None);
    world.edit("", Edit::Unprotect { all: true }).unwrap();
    let mut options = RunOptions::default();
    options.scope.delete_before_create = Some(DeleteBeforeCreate::Always);
    for attempt in 0.. {
        let report = run_checked(world, &program, options.clone(), None);
        if report.succeeded() {
            break;
        }
        let hints = report.diagnostics.iter().flat_map(|diagnostic| &diagnostic.hints);
        let marks: BTreeSet<&str> = hints
            .filter_map(|hint| hint.split_once("pend-delete '")?.1.split('\'').next())
            .collect();
        let says_to_repeat = ["it was deleted early", "may have taken it along"]
            .iter()
            .any(|words| report.text().contains(words));
        assert!(
            attempt < 12 && (says_to_repeat || !marks.is_empty()),
            "no way out: {:?}\n{}",
            report.ops,
            report.text()
        );
        marks
            .into_iter()
            .for_each(|urn| _ = world.edit(urn, Edit::PendDelete { with_dependents: true }));
    }
    assert_matches(world, &program);
    let version = world.state.header().version;
    let again = RunOptions {
        mode: Mode::PreviewThenApply,
        expect_no_changes: true,
        ..RunOptions::default()
    };
    assert_eq!(run_checked(world, &program, again, None).ok(), NOTHING);
    assert_eq!(
        world.state.header().version,
        version,
        "a run that changed nothing wrote to the state"
    );
    tear_down(world).ok();
}

/// Works from any state, however its last run ended.
fn tear_down_by_hints(world: &mut World, program: &Program) {
    let report = tear_down(world);
    if report.text().contains("run `resmon up` first") {
        // A holder's update is rightly refused only if it still names what a conflict had deleted.
        let is_stale = |it: &_| ids(it, "needs").iter().any(|id| world.cloud.by_id(id).is_none());
        assert!(world.cloud.objects.values().any(is_stale), "{}", report.text());
        converge(world, program);
    } else {
        report.ok();
    }
}

fn tear_down(world: &mut World) -> Report {
    world.edit("", Edit::Unprotect { all: true }).unwrap();
    let options =
        RunOptions { goal: Goal::Destroy, mode: Mode::PreviewThenApply, ..RunOptions::default() };
    let report = run_checked(world, &Program::default(), options, None);
    if report.succeeded() {
        assert_eq!((world.cloud.objects.len(), world.state.entries().len()), (0, 0));
    }
    report
}

fn assert_matches(world: &World, program: &Program) {
    let object = |name: &String| {
        let entry = world.state.current(&program.urn(name)).unwrap();
        &world.cloud.objects[text(&entry.object.outputs, "name")]
    };
    let each = |names: &[String], key| {
        names.iter().map(|name| text(object(name), key)).collect::<Vec<_>>()
    };
    for thing in &program.things {
        let real = object(&thing.name);
        assert_eq!(
            (&real["fixed"], &real["value"]),
            (&thing.fixed.into(), &thing.value.into()),
            "{}",
            thing.name
        );
        assert!(thing.physical.as_ref().is_none_or(|name| name == text(real, "name")));
        assert_eq!(ids(real, "within"), each(thing.within.as_slice(), "id"), "{}", thing.name);
        assert_eq!(ids(real, "needs"), each(&thing.needs, "id"), "{}", thing.name);
        assert_eq!(ids(real, "links"), each(&thing.links, "id"), "{}", thing.name);
        assert_eq!(ids(real, "tags"), each(&thing.tags, "name"), "{}", thing.name);
    }
    assert_eq!(world.cloud.objects.len(), program.things.len());
    assert_eq!(
        world.state.entries().filter(|entry| entry.owns_object()).count(),
        program.things.len()
    );
    assert!(world.state.intents().is_empty() && world.state.pending().is_empty());
}
