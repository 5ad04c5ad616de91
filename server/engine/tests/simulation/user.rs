//! A person who does what the messages say, and nothing else, until the cloud is as the program says.

use std::sync::Arc;

use resmon_engine::edit::Edit;
use resmon_engine::{
    DeleteBeforeCreate, Diagnostic, Goal, Mode, ProviderChange, RunOptions, Severity,
};
use resmon_model::{Entry, Status, UrnPattern};
use resmon_problem::{Hint, Problem};

use crate::advice::{Advice, advice_of, calls_for_refresh};
use crate::cloud::{DYNAMIC, ids, is_terraform, kind, text};
use crate::oracles::run_checked;
use crate::program::{Program, Thing};
use crate::twists::wanted_place;
use crate::world::{NOTHING, Report, World};

const MOST_ATTEMPTS: usize = 24;

/// Does what the messages say about each create in doubt.
pub fn settle_doubts(world: &mut World) {
    let drafts: Vec<Arc<Entry>> =
        world.state.intents().values().filter_map(|intent| intent.draft.clone()).collect();
    for draft in &drafts {
        let (place, name) = (world.place_of(draft).to_owned(), text(&draft.object.inputs, "name"));
        let made = world.place(&place).objects.get(name).map(|it| text(it, "id").to_owned());
        let is_owner = |entry: &Arc<Entry>| {
            entry.owns_object()
                && world.place_of(entry) == place
                && text(&entry.object.outputs, "name") == name
                && entry.object.id == made
        };
        if let Some(id) = made.clone().filter(|_| !world.state.entries().any(is_owner)) {
            let id = if kind(draft.urn.type_token()) == DYNAMIC { name.into() } else { id };
            let resource = UrnPattern::new(draft.urn.as_str());
            world.up_with(&[], |it| it.goal = Goal::Adopt { resource, id }).ok();
        }
    }
    for draft in drafts {
        let mut left = world.state.intents().values().filter_map(|intent| intent.draft.as_ref());
        if left.any(|it| it.urn == draft.urn) {
            let dismiss = Edit::Forget { with_dependents: false, force: false };
            world.edit(draft.urn.as_str(), dismiss).unwrap();
        }
    }
}

/// Starts with default options. In the end, one more run must change nothing, and a destroy must
/// leave nothing.
pub fn converge(world: &mut World, program: &Program) {
    let (mut program, mut options) = (program.clone(), RunOptions::default());
    settle_doubts(world);
    // Nothing reads the objects of a Pulumi plugin unasked.
    if world.has_drifted && !world.state.entries().any(|entry| is_terraform(&entry.urn)) {
        refresh(world);
    }
    for attempt in 0.. {
        clear_away(world, &program);
        let report = run_checked(world, &program, options.clone(), None);
        if report.succeeded() {
            break;
        }
        let is_advice = |it: &&Diagnostic| {
            it.severity == Severity::Error || it.code() == Some("drop-unconfirmed")
        };
        let advice = report.diagnostics.iter().filter(is_advice);
        let followed = advice.filter(|it| follow(world, &mut program, &mut options, it)).count();
        let is_from_outside = |problem: &Problem| match problem {
            Problem::ConflictUnresolved { kept, .. } => kept.is_empty(),
            other => matches!(other, Problem::Conflict { .. }),
        };
        let has_made_room = report.has(is_from_outside) && clear_away(world, &program);
        // The manual's limit: an imported object's links are not known until a run has settled them.
        let is_in_the_way = |it: &Thing| {
            let user = format!("is in use by {}/", it.physical.as_deref().unwrap_or_default());
            it.options.import_id.is_some() && !it.links.is_empty() && report.text().contains(&user)
        };
        let has_imported_user = program.things.iter().any(is_in_the_way);
        assert!(
            (followed > 0 || has_made_room || has_imported_user) && attempt < MOST_ATTEMPTS,
            "no way out: {:?}\n{}",
            report.ops,
            report.text()
        );
    }
    clear_away(world, &program);
    assert_matches(world, &program);
    let again = RunOptions {
        mode: Mode::PreviewThenApply,
        expect_no_changes: true,
        ..RunOptions::default()
    };
    // The first read of an object may note how its provider spells it.
    let reads = program.things.iter().any(|it| it.only_read || is_terraform(&it.urn()));
    if reads {
        assert_eq!(run_checked(world, &program, again.clone(), None).ok(), NOTHING);
    }
    let version = world.state.header().version;
    assert_eq!(run_checked(world, &program, again, None).ok(), NOTHING);
    let makes_up_ids = program.things.iter().any(|it| it.only_read);
    assert!(
        makes_up_ids || world.state.header().version == version,
        "a run that changed nothing wrote to the state"
    );
    tear_down(world).ok();
}

/// Returns whether the error gives a way out.
fn follow(
    world: &mut World,
    program: &mut Program,
    options: &mut RunOptions,
    error: &Diagnostic,
) -> bool {
    let Some((advice, others)) = advice_of(error) else { return false };
    let is_named = |thing: &&mut Thing| {
        let mut urns = [thing.urn()].into_iter().chain(thing.aliases.clone());
        urns.any(|urn| error.urn.as_ref() == Some(&urn) || others.contains(&urn))
    };
    let mut edit_named =
        |edit: fn(&mut Thing)| program.things.iter_mut().filter(is_named).for_each(edit);
    match advice {
        Advice::Mark(urn) => {
            if !mark(world, program, urn.as_str()) {
                // What is retained cannot be marked, which leaves the hint's other half.
                program.things.iter_mut().for_each(|thing| thing.options.after_delete_of.clear());
                return error.code() == Some("awaited-but-used");
            }
        }
        Advice::DropAllImports => {
            program.things.iter_mut().for_each(|thing| thing.options.import_id = None)
        }
        Advice::Unprotect => unprotect(world, program),
        Advice::Move => options.scope.provider_change = Some(ProviderChange::Move),
        Advice::Refresh => refresh(world),
        // The person clears that object away afterwards.
        Advice::DropImport => edit_named(|it| (it.options.import_id, it.only_read) = (None, false)),
        Advice::DropRead => edit_named(|thing| thing.only_read = false),
        Advice::AllowDeleteFirst => edit_named(|thing| thing.options.delete_before_replace = None),
        Advice::RaiseQuota => world.cloud.quota = None,
        Advice::DeleteBeforeCreate => {
            options.scope.delete_before_create = Some(DeleteBeforeCreate::Always)
        }
        Advice::RunAgain => {}
    }
    true
}

fn mark(world: &mut World, program: &mut Program, urn: &str) -> bool {
    let marker = Edit::PendDelete { with_dependents: true };
    if world.edit(urn, marker.clone()).is_ok() {
        return true;
    }
    // The refusal names what is protected.
    unprotect(world, program);
    world.edit(urn, marker).is_ok()
}

fn unprotect(world: &mut World, program: &mut Program) {
    program.things.iter_mut().for_each(|thing| thing.options.protect = None);
    world.edit("", Edit::Unprotect { all: true }).unwrap();
}

fn refresh(world: &mut World) {
    let options = RunOptions { goal: Goal::Refresh, ..RunOptions::default() };
    assert_eq!(run_checked(world, &Program::default(), options, None).ok(), NOTHING);
}

/// The owners of what the stack has let go of remove it, unless the program is to take it.
/// Returns whether there was any.
fn clear_away(world: &mut World, program: &Program) -> bool {
    let is_known = |world: &World, place: &str, name: &str| {
        let is_owner = |entry: &Arc<Entry>| {
            entry.owns_object()
                && world.place_of(entry) == place
                && text(&entry.object.outputs, "name") == name
        };
        let is_sought = |thing: &Thing| {
            (thing.only_read || thing.options.import_id.is_some())
                && thing.physical.as_deref() == Some(name)
                && wanted_place(world, &program.provider, thing) == place
        };
        world.state.entries().any(is_owner) || program.things.iter().any(is_sought)
    };
    let all =
        world.places().flat_map(|(place, cloud)| cloud.objects.keys().map(move |it| (place, it)));
    let unowned = all.filter(|(place, name)| !is_known(world, place, name));
    let unowned: Vec<_> = unowned.map(|(place, name)| (place.to_owned(), name.clone())).collect();
    for (place, name) in &unowned {
        // What is still in use goes on a later round, and until then needs room.
        if world.place(place).delete(name).is_err() {
            world.cloud.quota = None;
        }
    }
    !unowned.is_empty()
}

/// Works from any state, however its last run ended.
pub fn tear_down_by_hints(world: &mut World, program: &Program) {
    settle_doubts(world);
    let mut report = tear_down(world);
    if report.has(calls_for_refresh) {
        refresh(world);
        report = tear_down(world);
    }
    if report.diagnostics.iter().any(|it| it.hints.contains(&Hint::UpFirst)) {
        // A holder that its source depends on has to be updated, and cannot be while it names
        // something that is gone.
        let is_stale = |cloud: &crate::cloud::Cloud| {
            let mut used = cloud.objects.values().flat_map(crate::cloud::uses);
            used.any(|id| cloud.by_id(id).is_none())
        };
        assert!(world.places().any(|(_, cloud)| is_stale(cloud)), "{}", report.text());
        converge(world, program);
    } else {
        report.ok();
    }
}

fn tear_down(world: &mut World) -> Report {
    world.edit("", Edit::Unprotect { all: true }).unwrap();
    let options =
        RunOptions { goal: Goal::Destroy, mode: Mode::PreviewThenApply, ..RunOptions::default() };
    // The check for lost objects then shows that all the rest is gone.
    let report = run_checked(world, &Program::default(), options, None);
    assert!(!report.succeeded() || world.state.entries().len() == 0);
    report
}

fn assert_matches(world: &World, program: &Program) {
    let object = |name: &String| {
        let entry = world.state.current(&program.urn(name)).unwrap();
        assert_eq!(
            world.place_of(entry),
            wanted_place(world, &program.provider, program.find(name).unwrap())
        );
        world.object_of(entry).unwrap_or_else(|| panic!("{name} does not exist")).0
    };
    let each = |names: &[String], key| {
        names.iter().map(|name| text(object(name), key)).collect::<Vec<_>>()
    };
    let managed = || program.things.iter().filter(|thing| !thing.only_read);
    for thing in managed() {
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
    assert_eq!(world.places().map(|(_, it)| it.objects.len()).sum::<usize>(), program.things.len());
    assert_eq!(
        world.state.entries().filter(|entry| entry.owns_object()).count(),
        managed().count()
    );
    assert!(world.state.entries().all(|entry| entry.status == Status::Live));
    assert!(world.state.intents().is_empty() && world.state.pending().is_empty());
}
