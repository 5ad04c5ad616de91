//! Random program histories, run with random options, reply orders and faults.

use resmon_engine::edit::Edit;
use resmon_engine::{Goal, Mode, ProviderChange, RunOptions};
use resmon_model::{Status, Value};

use crate::cloud::{is_terraform, text};
use crate::history::{FAULTS, History};
use crate::oracles::run_checked;
use crate::program::Program;
use crate::twists::{Detour, Twists, configured_place};
use crate::user::{converge, settle_doubts, tear_down_by_hints};
use crate::world::{Fault, NOTHING, World};

/// `SIMULATION_SEEDS=5000..6000` tries other seeds, and with `--nocapture` shows each run.
pub fn for_each_seed(usual: std::ops::Range<u64>, test: impl Fn(u64) + std::panic::RefUnwindSafe) {
    let given = std::env::var("SIMULATION_SEEDS").ok();
    let given = given
        .as_ref()
        .and_then(|text| text.split_once(".."))
        .map(|(a, b)| a.parse().unwrap()..b.parse().unwrap());
    let failed: Vec<u64> = given
        .unwrap_or(usual)
        .filter(|seed| std::panic::catch_unwind(|| test(*seed)).is_err())
        .inspect(|seed| println!("seed {seed} failed"))
        .take(50)
        .collect();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

#[test]
fn every_history_converges_and_nothing_wanted_is_deleted() {
    for_each_seed(0..400, |seed| live_through(seed, Twists::new(seed)));
}

#[test]
fn plain_histories_do_too() {
    for_each_seed(0..100, |seed| live_through(seed, Twists::none()));
}

#[test]
fn so_do_those_whose_steps_are_held_back_as_in_a_huge_stack() {
    for_each_seed(0..50, |seed| {
        let mut world = World::new(seed);
        world.most_queued = Some(1);
        live_in(world, seed, Twists::new(seed));
    });
}

/// Two files with one path, a stale holder in two ways, and a user that moves away.
#[test]
fn rare_histories_that_have_shown_faults() {
    [42371, 48497, 76501, 85073].into_iter().for_each(|seed| live_through(seed, Twists::none()));
}

#[test]
fn rare_twisted_histories_that_have_shown_faults() {
    let seeds = [
        306840,  // A file is read under a new name.
        311714,  // A dropped resource only mentions such a name.
        519812,  // A failed run left an import beside the dropped entry of its object.
        607692,  // `replace_with` names an imported resource that would be replaced.
        610691,  // The same, before the import.
        616871,  // A link moved off an old half, in an update that was reported as failed.
        700876,  // A holder moved alone, and its new place refused the link to the old one.
        811769,  // A holder moves, and the input that became its link names something gone.
        817439,  // A repair pass, after `same-place` was needed for a new name.
        801018,  // A link's source is to go while its holder is being created.
        1006067, // The same, just before the create.
        1001338, // An import is marked, and its users know the object by its old name.
        1008646, // The same, when it is replaced.
        1202772, // The same, with a link.
        1301375, // An object is adopted after its container has changed in the program.
        1315202, // `same-place` is needed for a new name, and a read finds a namesake elsewhere.
        1317724, // The same, and a namesake is deleted ahead of the provider's step.
        2008055, // A target is declared in a callback on a resource whose object is gone.
        1231443, // A dropped entry is the file of a protected entry, under another id.
        2005013, // A marked object has drifted, and is read under another name.
        3007551, // The read after a harmful delete fails.
        4113150, // A replacement would take along a marked object that is being imported.
        4257060, // The first read of a wrong account comes in a second pass.
    ];
    seeds.into_iter().for_each(|seed| live_through(seed, Twists::new(seed)));
}

pub fn live_through(seed: u64, twists: Twists) {
    live_in(World::new(seed), seed, twists);
}

fn live_in(mut world: World, seed: u64, mut twists: Twists) {
    let mut history = History::new(seed);
    twists.begin(&mut world, &mut history);
    for round in 0..6 {
        let (mut options, fault) = (history.options(), history.fault());
        twists.options(&world, &history, &mut options);
        let fault = twists.fault(fault);
        match twists.detour(&world, &history) {
            Some(detour) => {
                take(detour, &mut world, &history.program, twists.package(), options, fault)
            }
            None => _ = run_checked(&mut world, &history.program, options, fault),
        }
        if history.random.bool() {
            run_checked(&mut world, &history.program, RunOptions::default(), None);
        }
        // People do not always see to a doubt at once.
        if twists.chosen.is_empty() || !(seed + round).is_multiple_of(3) {
            settle_doubts(&mut world);
        }
        tear_down_by_hints(&mut world.clone(), &history.program);
        if let Some(thing) =
            history.random.choice(&history.program.things).filter(|_| history.random.u8(..6) == 0)
        {
            _ = world.edit(&thing.name, Edit::PendDelete { with_dependents: true });
        }
        history.edit();
        twists.turn(&mut world, &mut history);
    }
    converge(&mut world, &history.program);
}

fn take(
    detour: Detour,
    world: &mut World,
    program: &Program,
    package: &str,
    mut options: RunOptions,
    fault: Option<(usize, Fault)>,
) {
    let (key, place) = (format!("{package}:server"), configured_place(world));
    let usual = world.config[&key].clone();
    match detour {
        Detour::WrongServer => {
            let mut theirs = world.place(&place).clone();
            theirs.foreign = theirs.objects.keys().cloned().collect();
            for object in theirs.objects.values_mut().filter(|it| text(it, "id").contains("/a1")) {
                object.insert("id".into(), format!("{}f", text(object, "id")).into());
            }
            world.other_places.insert("theirs".into(), theirs);
            world.config.insert(key.clone(), "theirs".into());
            let withdrawn = std::mem::take(&mut world.withdrawn);
            run_checked(world, program, options, fault);
            let theirs = world.other_places.remove("theirs").unwrap();
            assert_eq!(theirs.objects.len(), theirs.foreign.len(), "something was made there");
            world.withdrawn = withdrawn;
            world.config.insert(key, usual);
        }
        Detour::NewName => {
            let name = format!("{place}.{}", world.state.header().version);
            world.config.insert(key.clone(), name.as_str().into());
            options.scope.provider_change = Some(ProviderChange::SamePlace);
            let withdrawn = std::mem::take(&mut world.withdrawn);
            run_checked(world, program, options, fault);
            let is_stored =
                world.state.entries().any(|it| text(&it.object.inputs, "server") == name);
            world.config.insert(key, if is_stored { Value::from(name) } else { usual });
            world.withdrawn = withdrawn;
        }
        Detour::WrongAccount => {
            assert_wrong_account_is_noticed(&mut world.clone(), program, options)
        }
    }
}

fn assert_wrong_account_is_noticed(world: &mut World, program: &Program, options: RunOptions) {
    let owned = |world: &World| {
        let entries =
            world.state.entries().filter(|it| it.owns_object() && !it.options.retain_on_delete);
        entries.filter(|it| it.status == Status::Live).count()
    };
    let (state, before) = (&world.state, owned(world));
    let is_calm = state.header().read_back.is_empty()
        && state.entries().all(|it| it.status == Status::Live && it.before_delete.is_none());
    let has_one_provider = state.entries().filter(|it| it.urn.is_provider()).count() == 1
        && program.things.iter().all(|it| !it.explicit && !it.only_read);
    let is_read = options.scope.refresh || state.entries().any(|it| is_terraform(&it.urn));
    if before < 3 || !is_calm || !has_one_provider || !is_read || options.goal == Goal::Refresh {
        return;
    }
    world.account = Some("empty".into());
    let report = world.run(program, options, None);
    assert_eq!(report.ops, NOTHING, "{}", report.text());
    assert_eq!(owned(world), before, "{}", report.text());
}

#[test]
fn any_fault_at_any_step_is_recovered_from() {
    for_each_seed(0..6, |seed| {
        let (mut history, mut world) = (History::new(seed), World::new(seed));
        let mut twists = if seed % 2 == 0 { Twists::none() } else { Twists::new(seed) };
        twists.begin(&mut world, &mut history);
        converge(&mut world.clone(), &history.program);
        run_checked(&mut world, &history.program, RunOptions::default(), None);
        history.edit();
        history.edit();
        twists.turn(&mut world, &mut history);
        let mut options = RunOptions { mode: Mode::Apply, ..history.options() };
        twists.options(&world, &history, &mut options);
        let length = world.clone().run(&history.program, options.clone(), None).length;
        for fault in (0..length).flat_map(|step| FAULTS.map(|fault| (step, fault))) {
            let mut world = world.clone();
            run_checked(&mut world, &history.program, options.clone(), Some(fault));
            tear_down_by_hints(&mut world.clone(), &history.program);
            converge(&mut world, &history.program);
        }
    });
}
