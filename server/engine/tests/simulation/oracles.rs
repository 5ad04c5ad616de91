//! What must hold after any run, whatever its program, its options and its fault.
//!
//! [`crate::cloud`] itself refuses to touch other people's objects and ignored paths, and
//! [`crate::world`] checks each delete against the preview.

use std::sync::Arc;

use resmon_engine::{Goal, ProviderChange, RunOptions, Step};
use resmon_model::{Entry, Kind, Pending, Status, UrnPattern, Value};
use resmon_problem::{Problem, Reason};

use crate::cloud::{DYNAMIC, FILE, RESPELLED, is_terraform, kind, text};
use crate::program::{Program, Thing};
use crate::twists::wanted_place;
use crate::world::{Fault, Report, World};

/// An object that a run has no right to delete.
struct Wanted {
    entry: Arc<Entry>,
    place: String,
    birth: u32,
    /// For nothing but its protection.
    only_protected: bool,
}

pub fn run_checked(
    world: &mut World,
    program: &Program,
    options: RunOptions,
    fault: Option<(usize, Fault)>,
) -> Report {
    let wanted = must_survive(world, program, &options);
    let may_delete_declared = program
        .things
        .iter()
        .any(|thing| is_hidden(world, program, thing) && entry_of(world, thing).is_some());
    let shared: Vec<bool> = wanted.iter().map(|it| shares_its_path(world, &it.entry)).collect();
    let repairs_all = options.goal == Goal::Up
        && options.scope.targets.is_empty()
        && options.scope.excludes.is_empty();
    note_what_may_be_left(world);
    let verbose = std::env::var("SIMULATION_SEEDS").is_ok();
    if verbose {
        println!("{}", describe(world, program, &options, fault));
    }
    let before = world.clone();
    let report = world.run(program, options, fault);
    // Where an import may be of the managed object itself, that one is let go with a warning.
    for problem in report.problems() {
        let Problem::ImportMayBeSameObject { id } = problem else { continue };
        let is_it = |it: &&Arc<Entry>| it.object.id.as_deref().unwrap_or_default() == id;
        let old = before.state.entries().filter(is_it);
        world.left_behind.extend(
            old.map(|it| (before.place_of(it).into(), text(&it.object.outputs, "name").into())),
        );
    }
    if verbose {
        println!("  {:?}\n{}", report.ops, report.text());
    }
    for (wanted, shared) in wanted.into_iter().zip(shared) {
        let name = text(&wanted.entry.object.outputs, "name");
        let birth = world.place(&wanted.place).births.get(name).copied();
        let now = world.state.current(&wanted.entry.urn);
        let is_moved = now
            .is_some_and(|it| world.place_of(it) != wanted.place && world.object_of(it).is_some());
        let survived = match shared {
            // Where nothing shows that two entries are one object, the delete happens, and is repaired.
            true => birth.is_some() || is_moved || !(report.succeeded() && repairs_all),
            false => birth == Some(wanted.birth),
        };
        assert!(
            survived || wanted.only_protected && was_renamed(&report, &wanted.entry),
            "{} was deleted, though wanted: {:?}",
            wanted.entry.urn,
            report.ops
        );
    }
    let text = report.text();
    assert!(may_delete_declared || !report.has(|it| matches!(it, Problem::DeletedButDeclared)));
    assert!(!text.contains("the token has been withdrawn"), "a stale token was used: {text}");
    assert_only_real_clashes_delete(&report);
    note_what_may_be_left(world);
    assert_nothing_is_lost(world, program);
    for entry in world.state.entries() {
        let values = [&entry.object.inputs, &entry.object.outputs];
        let is_bare = values.iter().filter_map(|it| it.get("password")).any(|it| !it.has_secret());
        assert!(!is_bare, "the password of {} is no longer secret", entry.urn);
    }
    report
}

/// `--detect-renames` gives a dropped entry to a new resource, whose own `protect` then counts.
fn was_renamed(report: &Report, entry: &Entry) -> bool {
    report.steps.iter().any(|step| step.reason == Reason::Renamed(entry.urn.clone()))
}

/// A delete for a conflict comes after a create has clashed twice, or with an object that exists.
fn assert_only_real_clashes_delete(report: &Report) {
    let deletes = report.steps.iter().filter(|step| step.early);
    let is_for_conflict =
        |step: &&Step| matches!(step.reason, Reason::ReplacementConflicted | Reason::InTheWayOf(_));
    if let Some(step) = deletes.into_iter().find(is_for_conflict) {
        let is_real = |(urn, is_held): &(_, bool)| {
            *is_held || report.clashes.iter().filter(|it| it.0 == *urn).count() > 1
        };
        assert!(report.clashes.iter().any(is_real), "{step:?} after {:?}", report.ops);
    }
}

/// Retained objects and those that are only read are meant to outlive their entries.
fn note_what_may_be_left(world: &mut World) {
    let stays =
        |entry: &&Arc<Entry>| entry.options.retain_on_delete || entry.kind == Kind::External;
    let named = |entry: &Arc<Entry>| {
        let object = &entry.object;
        let values = if object.id.is_some() { &object.outputs } else { &object.inputs };
        (world.place_of(entry).into(), text(values, "name").into())
    };
    let drafts = world.state.intents().values().filter_map(|intent| intent.draft.as_ref());
    let left: Vec<_> = world.state.entries().chain(drafts).filter(stays).map(named).collect();
    world.left_behind.extend(left);
}

fn assert_nothing_is_lost(world: &World, program: &Program) {
    let drafts = || world.state.intents().values().filter_map(|intent| intent.draft.as_ref());
    let is_retained = |entry: &Entry| entry.options.retain_on_delete;
    for (place, cloud) in world.places() {
        for name in cloud.objects.keys().filter(|name| !cloud.foreign.contains(*name)) {
            let mut entries =
                world.state.entries().filter(|entry| entry.owns_object()).chain(drafts());
            let known = entries.any(|it| {
                text(&it.object.inputs, "name") == name
                    && (world.place_of(it) == place || is_orphan(world, it))
            });
            // A retained object can be made and replaced between two looks at the state.
            let generated_by = |thing: &Thing| {
                name.starts_with(&format!("{}-", thing.name))
                    && thing.options.retain_on_delete.is_some()
            };
            let left = world.left_behind.contains(&(place.into(), name.clone()))
                || program.things.iter().any(generated_by)
                || drafts().any(|it| is_retained(it) && text(&it.object.inputs, "name") == name);
            assert!(known || left, "the state has lost {name} in {place}");
        }
    }
}

/// Whether it is a create in doubt whose provider has left the state.
fn is_orphan(world: &World, entry: &Entry) -> bool {
    entry.edges.provider.is_none_or(|id| world.state.entry(id).is_none())
}

fn describe(
    world: &World,
    program: &Program,
    options: &RunOptions,
    fault: Option<(usize, Fault)>,
) -> String {
    let RunOptions { goal, mode, scope, continue_on_error, until_stable, .. } = options;
    let mut text = format!(
        "{goal:?} {mode:?} {fault:?} awaits={} goes_on={continue_on_error} repeats={until_stable}\n  {scope:?}\n  {:?} {:?} quota={:?}",
        program.awaits_each, world.config, program.provider, world.cloud.quota
    );
    for (place, cloud) in world.places() {
        text += &format!("\n  in {place}: {:?}", cloud.objects.keys().collect::<Vec<_>>());
    }
    for thing in &program.things {
        let Thing { group, physical, within, needs, links, tags, inside, options, .. } = thing;
        let Thing { replace_with, aliases, cascade, only_read, explicit, .. } = thing;
        let waits = options.after_delete_of.first().map(UrnPattern::as_str);
        let extra = thing.extra.keys().map(String::as_str).collect::<Vec<_>>().join("+");
        let parts = format!(
            "group={group:?} physical={physical:?} within={within:?} needs={needs:?} links={links:?} \
             tags={tags:?} inside={inside:?} replace_with={replace_with:?} aliases={aliases:?} \
             cascade={cascade} only_read={only_read} explicit={explicit} protect={:?} \
             delete_first={:?} early={} after={waits:?} import={:?} retain={:?} {extra}",
            options.protect,
            options.delete_before_replace,
            options.delete_before_create,
            options.import_id,
            options.retain_on_delete,
        );
        let is_set = |part: &&str| !["=None", "=[]", "=false"].iter().any(|it| part.ends_with(it));
        let parts = parts.split(' ').filter(is_set).collect::<Vec<_>>().join(" ");
        text += &format!(
            "\n    {} {} {}.{} {parts}",
            thing.name, thing.type_token, thing.fixed, thing.value
        );
    }
    text
}

pub fn entry_of(world: &World, thing: &Thing) -> Option<Arc<Entry>> {
    [thing.urn()].iter().chain(&thing.aliases).find_map(|urn| world.state.current(urn)).cloned()
}

/// A Pulumi program's survey cannot see behind a resource that does not exist yet.
fn is_hidden(world: &World, program: &Program, thing: &Thing) -> bool {
    let gate =
        thing.inside.as_ref().and_then(|gate| program.find(gate)).filter(|_| program.awaits_each);
    gate.is_some_and(|gate| entry_of(world, gate).is_none())
}

/// Whether another entry stands for the same object, and no id shows it.
fn shares_its_path(world: &World, entry: &Entry) -> bool {
    let name = |entry: &Entry| text(&entry.object.outputs, "name").to_owned();
    let is_other = |other: &Arc<Entry>| {
        other.id != entry.id && other.owns_object() && name(other) == name(entry)
    };
    let was_looked_up = entry.kind == Kind::External || entry.options.import_id.is_some();
    [FILE, DYNAMIC].contains(&kind(entry.urn.type_token()))
        && !was_looked_up
        && world.state.entries().any(is_other)
}

/// Whether the program asks for nothing that takes a new object.
fn is_unchanged(
    world: &World,
    program: &Program,
    options: &RunOptions,
    thing: &Thing,
    entry: &Entry,
) -> bool {
    let (state, (object, _)) = (&world.state, world.object_of(entry).unwrap());
    let is_marked = state.pending().get(&entry.id) == Some(&Pending::Marked);
    if options.goal == Goal::Destroy || is_marked || is_hidden(world, program, thing) {
        return false;
    }
    let stays_put = world.place_of(entry) == wanted_place(world, &program.provider, thing);
    if thing.only_read || thing.options.import_id.is_some() {
        return stays_put;
    }
    // A plugin's word, or an earlier run's, moves it with no flag.
    let provider = entry.edges.provider.and_then(|id| state.entry(id)).unwrap();
    let may_move = options.scope.provider_change == Some(ProviderChange::Move)
        || provider.status == Status::Replaced
        || program.provider.contains_key("zone")
            && (thing.explicit || !provider.urn.is_default_provider());
    // A plugin that disagrees with its own reading calls for a replacement once that is on record.
    let is_in_doubt = state.intents().contains_key(&entry.id);
    let reads_respelled = object.contains_key(RESPELLED)
        && !is_terraform(&entry.urn)
        && (options.scope.refresh
            || is_in_doubt
            || text(&entry.object.outputs, RESPELLED) != "POSIX");
    let forced = entry.tainted
        || !entry.renewed_leaders.is_empty()
        || options.scope.replaces.contains(&thing.name)
        || reads_respelled;
    let named =
        thing.physical.as_ref().map_or(!entry.names.is_empty(), |it| it == text(object, "name"));
    let fixed =
        [object, &entry.object.outputs].iter().all(|it| it["fixed"] == Value::from(thing.fixed));
    !forced && named && fixed && (stays_put || !may_move)
}

fn must_survive(world: &World, program: &Program, options: &RunOptions) -> Vec<Wanted> {
    let stands = |entry: &Arc<Entry>| {
        entry.status == Status::Live
            && entry.edges.provider.is_some()
            && world.object_of(entry).is_some()
    };
    let things = program
        .things
        .iter()
        .filter_map(|thing| Some((thing, entry_of(world, thing).filter(stands)?)));
    let mut safe: Vec<(&Thing, Arc<Entry>)> = things
        .filter(|(thing, entry)| is_unchanged(world, program, options, thing, entry))
        .collect();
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
            it.options.protect.is_none() && entry_of(world, it).is_some_and(|it| it.id == entry.id)
        })
    };
    let protected = world.state.entries().filter(|entry| {
        entry.owns_object() && entry.options.protect && stands(entry) && !unprotected(entry)
    });
    let all = safe.iter().map(|(_, entry)| (entry, false)).chain(protected.map(|it| (it, true)));
    all.map(|(entry, only_protected)| {
        let (object, cloud) = world.object_of(entry).unwrap();
        let (place, birth) = (world.place_of(entry).into(), cloud.births[text(object, "name")]);
        Wanted { entry: entry.clone(), place, birth, only_protected }
    })
    .collect()
}
