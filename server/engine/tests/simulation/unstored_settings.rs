//! Providers whose entries lack settings: ephemeral ones, or all, as after a state file's import.

use std::sync::Arc;

use resmon_engine::{Action, Alias, Goal, Mode, Plan, RunOptions};
use resmon_model::{Change, Entry, Kind, Properties, PropertyPath, Value};

use crate::cloud::TF_THING;
use crate::program::{Program, Thing, thing};
use crate::world::{NOTHING, Report, World, each_world};

fn tf(name: &str) -> Thing {
    thing(name).of(TF_THING).named(name).with(|it| it.explicit = true)
}

fn program(things: &[Thing], settings: &[(&str, &str)]) -> Program {
    let provider = settings.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect();
    Program { things: things.into(), provider, ..Program::default() }
}

fn run(world: &mut World, program: &Program, set: impl FnOnce(&mut RunOptions)) -> Report {
    let mut options = RunOptions::default();
    set(&mut options);
    world.run(program, options, None)
}

fn destroy(world: &mut World, program: &Program) -> Report {
    run(world, program, |it| (it.goal, it.run_program) = (Goal::Destroy, true))
}

#[track_caller]
fn assert_unchanged(report: Report) {
    assert!(report.steps.iter().all(|it| it.action == Action::Same), "{:?}", report.steps);
    assert_eq!(report.ok(), NOTHING);
}

#[test]
fn ephemeral_settings_reach_the_provider_and_nothing_else() {
    let with = |things: &[Thing], server, token| {
        let mut program = program(things, &[("server", server), ("token", token)]);
        program.provider_options.ephemeral_inputs =
            ["server", "token", "unset"].map(PropertyPath::key).into();
        program
    };
    let things = [tf("a"), tf("b"), thing("plain")];
    each_world(|world| {
        world.withdrawn.insert(String::new());
        world.config.insert("sim:token".into(), "fine".into());
        let first = with(&things, "far.lease1", "lease1");
        let preview = run(world, &first, |it| (it.mode, it.save_plan) = (Mode::Preview, true));
        let plan = preview.plan.unwrap().to_bytes();
        let report = run(world, &with(&things, "far.lease2", "lease2"), |it| {
            it.plan = Plan::from_bytes(&plan).ok()
        });
        let entries = Vec::from_iter(world.state.entries());
        let seen = format!("{entries:?} {:?} {:?}", preview.steps, report.steps);
        assert!(seen.contains("__ephemeral") && !seen.contains("lease"), "{seen}");
        assert!(!String::from_utf8_lossy(&plan).contains("\"server\":"));
        assert_eq!(report.ok().len(), 3);
        assert_eq!(world.place("far").objects.len(), 2);

        world.withdrawn.insert("lease2".into());
        assert_unchanged(run(world, &with(&things, "far.lease3", "lease3"), |_| {}));
        let words = ["`server`, `token`", "ephemeral", "--run-program"];
        assert_eq!(world.destroy().fails(&words), NOTHING);
        assert_eq!(world.up(&[]).fails(&words), NOTHING);
        world.up_with(&[], |it| it.goal = Goal::Refresh).fails(&words);
        assert_eq!(destroy(world, &with(&things, "far", "lease4")).ok().len(), 3);
    });
}

const FAR: [(&str, &str); 1] = [("zone", "far")];

/// Makes the things, and leaves only what a state file would say of them.
fn import(world: &mut World, things: &[Thing]) {
    run(world, &program(things, &FAR), |_| {}).ok();
    for entry in Vec::from_iter(world.state.entries().cloned()) {
        let mut entry = Entry::clone(&entry);
        let object = Arc::make_mut(&mut entry.object);
        object.inputs = Properties::new();
        if entry.kind == Kind::Provider {
            object.inputs.insert("__imported".into(), true.into());
            object.outputs = object.inputs.clone();
        }
        entry.edges.properties = Default::default();
        world.state.apply(Change::Entry(entry.id, Some(Arc::new(entry))));
    }
}

fn three() -> [Thing; 3] {
    let ignoring = tf("c").with(|it| it.options.ignore_changes.push(PropertyPath::key("name")));
    [tf("a"), tf("b").needs("a"), ignoring]
}

#[test]
fn an_imported_provider_takes_its_first_settings_as_the_same_place() {
    each_world(|world| {
        import(world, &three());
        let far = program(&three(), &FAR);
        assert_eq!(destroy(&mut world.clone(), &far).ok().len(), 3);
        let elsewhere = program(&three(), &[("zone", "near")]);
        assert_eq!(
            run(&mut world.clone(), &elsewhere, |it| it.mode = Mode::Preview)
                .fails(&["finds none"]),
            NOTHING
        );

        let changed = program(&[tf("a").value(1)], &FAR);
        let report = run(&mut world.clone(), &changed, |_| {});
        let update = report.steps.iter().find(|it| it.action == Action::Update).unwrap();
        assert_eq!(update.changes[0].before, Some(Value::from(0)));
        assert_eq!(report.ok().len(), 3);

        assert_unchanged(run(world, &far, |it| it.expect_no_changes = true));
        assert!(
            world
                .state
                .entries()
                .all(|it| it.object.inputs.contains_key("name") || it.kind == Kind::Provider)
        );
        assert_eq!(world.destroy().ok().len(), 3);
    });
}

#[test]
fn a_provider_that_is_only_imported_is_never_called() {
    each_world(|world| {
        import(world, &three());
        let words = ["state file", "declare that provider"];
        assert_eq!(world.destroy().fails(&words), NOTHING);
        assert_eq!(world.up(&[]).fails(&words), NOTHING);
        world.up_with(&[], |it| it.goal = Goal::Refresh).fails(&words);
        assert_eq!(world.up_with(&[], |it| it.forgets = vec!["*".into()]).ok(), NOTHING);
        assert_eq!((world.place("far").objects.len(), world.state.entries().len()), (3, 0));
    });
}

#[test]
fn imported_objects_move_to_the_provider_that_the_program_gives_them() {
    let by_default = |name: &str, physical| tf(name).named(physical).with(|it| it.explicit = false);
    each_world(|world| {
        import(world, &[tf("a"), tf("b"), tf("c")]);
        world.config.insert("tf-sim:zone".into(), "far".into());
        let aliased =
            by_default("x", "b").with(|it| it.options.aliases.push(Alias::Urn(tf("b").urn())));
        let things = [by_default("a", "a").fixed(1), aliased, by_default("y", "c")];
        let report = world
            .up_with(&things, |it| (it.scope.detect_renames, it.scope.skip_refresh) = (true, true));
        assert!(report.reads.contains(&"x".into()) && report.reads.contains(&"y".into()));
        assert_eq!(report.ok(), ["delete a", "create a"]);
        assert_eq!(world.state.entries().len(), 4);
        assert_eq!(world.destroy().ok().len(), 3);
    });
}

#[test]
fn an_entry_of_another_package_is_converted_and_then_belongs_to_its_new_provider() {
    each_world(|world| {
        world.up(&[thing("a").named("a")]).ok();
        let moved = thing("a")
            .of(TF_THING)
            .named("a")
            .fixed(1)
            .with(|it| it.aliases = vec![thing("a").urn()]);
        world.refuse = Some("delete a".into());
        world.up(std::slice::from_ref(&moved)).fails(&["planted"]);
        let entry = world.state.current(&moved.urn()).unwrap();
        assert_eq!(
            world.state.entry(entry.edges.provider.unwrap()).unwrap().urn.package(),
            "tf-sim"
        );
    });
}

#[test]
fn resmons_own_notes_are_in_no_diff() {
    let mut world = World::new(1);
    let noted = program(&[tf("a").input("__types", Value::from("set"))], &[("__source", "a/b/c")]);
    let report = run(&mut world, &noted, |_| {});
    let paths = report.steps.iter().flat_map(|it| &it.changes).map(|it| it.path.to_string());
    assert_eq!(Vec::from_iter(paths.filter(|it| it == "name" || it.starts_with('_'))), ["name"]);
}
