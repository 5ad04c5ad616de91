//! The lifecycle rules that a Terraform configuration asks for.

use resmon_engine::edit::Edit;
use resmon_engine::{Action, Goal, Mode, Reference, RunOptions, StepStatus};
use resmon_model::PropertyPath;
use resmon_problem::Problem;

use crate::cloud::TF_THING;
use crate::program::{Program, Thing, thing};
use crate::world::{Fault, NOTHING, Report, World, both_ways, each_world};

fn tf(name: &str) -> Thing {
    thing(name).of(TF_THING).named(name)
}

fn planned(report: &Report, action: Action) -> Vec<&str> {
    let steps =
        report.steps.iter().filter(|it| it.status == StepStatus::Planned && it.action == action);
    steps.map(|it| it.urn.name()).collect()
}

#[test]
fn what_a_run_protects_is_neither_deleted_nor_replaced_in_that_run() {
    both_ways(|world| {
        let things = |fixed| [tf("net").fixed(fixed), tf("db").within("net"), tf("other")];
        world.up(&things(0)).ok();
        for mode in [Mode::Preview, Mode::Apply] {
            let mut refused = |things: &[Thing], goal| {
                let set = |it: &mut RunOptions| {
                    (it.mode, it.goal, it.protects) = (mode, goal, vec!["db".into()])
                };
                assert_eq!(world.up_with(things, set).fails(&["prevent_destroy", "db"]), NOTHING);
            };
            refused(&[], Goal::Destroy);
            refused(&[], Goal::Up);
            refused(&things(1), Goal::Up);
            refused(&[tf("net"), tf("db").within("net").fixed(1), tf("other")], Goal::Up);
        }

        // The pattern has the name that an alias is about to give it.
        let moved =
            tf("store").named("db").within("net").with(|it| it.aliases = vec![tf("db").urn()]);
        let things = [tf("net").fixed(1), moved, tf("other")];
        let report = world.up_with(&things, |it| it.protects = vec!["store".into()]);
        assert_eq!(report.fails(&["prevent_destroy"]), NOTHING);

        world.edit("other", Edit::PendDelete { with_dependents: false }).unwrap();
        let report = world.up_with(&[], |it| it.protects = vec!["other".into()]);
        assert_eq!(report.fails(&["prevent_destroy"]), NOTHING);
        assert_eq!(world.destroy().ok().len(), 3);
    });
}

#[test]
fn what_a_run_forgets_is_never_deleted() {
    let forgetting = |it: &mut RunOptions| {
        (it.mode, it.forgets) = (Mode::PreviewThenApply, vec!["kept*".into()])
    };
    both_ways(|world| {
        world.up(&[tf("kept1"), tf("kept2"), tf("kept3"), tf("other")]).ok();
        let things = [tf("kept2").named("new"), tf("kept3")];
        let report = world.up_with(&things, forgetting);
        assert_eq!(planned(&report, Action::Forget), ["kept2", "kept1"]);
        assert_eq!(report.ok(), ["create kept2", "delete other"]);

        let saving = |it: &mut RunOptions| {
            forgetting(it);
            (it.mode, it.save_plan) = (Mode::Preview, true);
        };
        let plan = world.up_with(&things[..1], saving).plan;
        assert_eq!(world.up_with(&things[..1], |it| it.plan = plan).fails(&["forgotten"]), NOTHING);

        let destroying = |it: &mut RunOptions| {
            forgetting(it);
            it.goal = Goal::Destroy;
        };
        assert_eq!(world.up_with(&[], destroying).ok(), NOTHING);
        assert_eq!((world.state.entries().len(), world.cloud.objects.len()), (0, 4));
    });
}

fn triggered(name: &str, path: Option<&str>) -> Thing {
    let path = path.map(PropertyPath::key).unwrap_or_default();
    let trigger = Reference { urn: tf("source").urn(), path, optional: false };
    tf(name).with(|it| it.options.replace_triggered_by.push(trigger))
}

#[test]
fn a_change_triggers_a_replacement_and_a_create_does_not() {
    let with = |source: Thing| [source, triggered("any", None), triggered("fixed", Some("fixed"))];
    each_world(|world| {
        world.up(&[tf("any"), tf("fixed")]).ok();
        let mut up = |source| {
            let report = world.up_with(&with(source), |it| it.mode = Mode::PreviewThenApply);
            let mut shown: Vec<String> =
                planned(&report, Action::Replace).into_iter().map(String::from).collect();
            let ops = report.ok();
            shown.sort();
            assert!(shown.iter().all(|name| ops.contains(&format!("delete {name}"))), "{ops:?}");
            shown
        };
        assert_eq!(up(tf("source")), NOTHING);
        assert_eq!(up(tf("source").value(1)), ["any"]);
        assert_eq!(up(tf("source").value(1)), NOTHING);
        assert_eq!(up(tf("source").fixed(1)), ["any", "fixed", "source"]);
        assert_eq!(up(tf("source").fixed(1)), NOTHING);
        world.cloud.delete("source").unwrap();
        assert_eq!(world.up(&with(tf("source").fixed(1))).ok(), ["create source"]);
    });
}

#[test]
fn a_trigger_outlasts_a_crash_but_not_its_own_removal() {
    let things = |value| vec![tf("source").value(value), triggered("user", Some("value"))];
    let mut between = 0;
    for step in 0..40 {
        let mut world = World::new(step as u64);
        world.up(&things(0)).ok();
        let born = world.cloud.births["user"];
        let program = Program { things: things(1), ..Program::default() };
        world.run(&program, RunOptions::default(), Some((step, Fault::Crash)));
        let source = world.state.current(&tf("source").urn()).unwrap();
        let is_recorded = source.object.inputs["value"] == 1.into();
        if is_recorded
            && world.state.intents().is_empty()
            && world.cloud.births.get("user") == Some(&born)
        {
            between += 1;
            assert_eq!(world.clone().up(&[tf("source").value(1), tf("user")]).ok(), NOTHING);
            assert_eq!(world.up(&things(1)).ok(), ["delete user", "create user"]);
            assert_eq!(world.up(&things(1)).ok(), NOTHING);
        }
    }
    assert!(between > 0);

    let mut world = World::new(1);
    world.up(&things(0)).ok();
    world.up_with(&things(1), |it| it.scope.targets = vec!["source".into()]).ok();
    assert_eq!(world.up(&things(1)).ok(), NOTHING);
}

#[test]
fn dependents_that_are_replaced_anyway_go_first_on_request() {
    let things = |fixed| {
        let after = |name: &str, other: &str| {
            tf(name).with(|it| it.options.depends_on.push(tf(other).urn()))
        };
        [
            tf("a").fixed(fixed),
            after("b", "a").fixed(fixed),
            after("c", "stays").fixed(fixed),
            after("stays", "b"),
        ]
    };
    each_world(|world| {
        world.up(&things(0)).ok();
        assert_eq!(world.up(&things(1)).ok()[..2], ["delete a", "create a"]);
        for (fixed, mode) in [(2, Mode::Apply), (3, Mode::PreviewThenApply)] {
            let report = world.up_with(&things(fixed), |it| {
                (it.replace_dependents_first, it.mode) = (true, mode)
            });
            assert_eq!(
                report.ok(),
                ["delete c", "delete b", "delete a", "create a", "create b", "create c"]
            );
        }
        let report = world.up_with(&things(4), |it| {
            (it.replace_dependents_first, it.scope.targets) = (true, vec!["a".into()])
        });
        assert_eq!(report.ok(), ["delete a", "create a"]);
    });
}

#[test]
fn a_preview_names_what_is_undecided_and_the_apply_may_delete_it() {
    let each = |name: &str| thing(name).inside("keys");
    let before = [
        thing("keys"),
        thing("base"),
        each("each-1").needs("base"),
        each("each-2"),
        each("each-3"),
    ];
    let after = [thing("keys").fixed(1), each("each-2"), each("each-3").fixed(1)];
    each_world(|world| {
        world.up(&before).ok();
        let report = world.up_with(&after, |it| it.mode = Mode::PreviewThenApply);
        assert_eq!(planned(&report, Action::Delete), ["base"]);
        assert!(report.has(|it| matches!(it, Problem::Undecided(urns) if urns.len() == 3)));
        let mut ops = report.ok();
        ops.sort();
        assert_eq!(
            ops,
            [
                "create each-3",
                "create keys",
                "delete base",
                "delete each-1",
                "delete each-3",
                "delete keys"
            ]
        );
    });
}

#[test]
fn an_old_half_follows_a_rename_and_so_is_forgotten_under_the_new_name() {
    both_ways(|world| {
        world.up(&[tf("db")]).ok();
        world.refuse = Some("delete db".into());
        let second =
            tf("db").named("second").with(|it| it.options.delete_before_replace = Some(false));
        assert_eq!(world.up(&[second]).ops, ["create db", "refused-delete db"]);

        let moved = tf("store").named("second").with(|it| it.aliases = vec![tf("db").urn()]);
        world.refuse = Some("create other".into());
        assert_eq!(world.up(&[moved, tf("other").needs("store")]).ops, ["refused-create other"]);

        assert_eq!(world.up_with(&[], |it| it.forgets = vec!["store".into()]).ok(), NOTHING);
        assert_eq!((world.state.entries().len(), world.cloud.objects.len()), (0, 2));
    });
}
