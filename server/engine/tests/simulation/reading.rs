//! What is read before it is planned, and what a reading leads to.

use resmon_engine::{Mode, RunOptions};
use resmon_model::{PropertyPath, Value};

use crate::cloud::{RESPELLED, TF_THING, THING};
use crate::program::{Thing, thing};
use crate::world::{NOTHING, World, both_ways};

fn terraform(name: &str) -> Thing {
    thing(name).of(TF_THING).named(name)
}

fn drift(world: &mut World, name: &str, key: &str, value: i64) {
    world.cloud.objects.get_mut(name).unwrap().insert(key.into(), value.into());
}

fn no_refresh(options: &mut RunOptions) {
    options.scope.skip_refresh = true;
}

#[test]
fn only_terraform_objects_are_read_unasked() {
    both_ways(|world| {
        let things = [terraform("a"), terraform("b").of(THING)];
        world.up(&things).ok();
        drift(world, "a", "value", 1);
        drift(world, "b", "value", 1);
        let report = world.up(&things);
        assert_eq!(report.reads, ["a"]);
        assert_eq!(report.ok(), ["update a"]);
        assert_eq!(world.up_with(&things, |it| it.scope.refresh = true).ok(), ["update b"]);
    });
}

#[test]
fn with_no_refresh_only_what_is_about_to_change_is_read() {
    both_ways(|world| {
        world.up(&[terraform("a"), terraform("b"), terraform("c")]).ok();
        let mut report = world.up_with(&[terraform("a"), terraform("b").value(1)], no_refresh);
        report.reads.sort();
        assert_eq!(report.reads, ["b", "c"]);
        assert_eq!(report.ok(), ["update b", "delete c"]);
    });
}

#[test]
fn an_update_keeps_an_ignored_value_as_it_really_is() {
    both_ways(|world| {
        let ignored: PropertyPath = "replicas".parse().unwrap();
        let app = terraform("app")
            .input("replicas", Value::from(1))
            .with(|it| it.options.ignore_changes.push(ignored));
        world.up(std::slice::from_ref(&app)).ok();
        drift(world, "app", "replicas", 5);
        assert_eq!(world.up_with(&[app.value(1)], no_refresh).ok(), ["update app"]);
        assert_eq!(world.cloud.objects["app"]["replicas"], 5.into());
    });
}

#[test]
fn a_reading_that_changes_no_plan_asks_nothing() {
    both_ways(|world| {
        let things = [terraform("db").input(RESPELLED, Value::from("POSIX"))];
        world.up(&things).ok();
        let report = world.up_with(&things, |it| it.mode = Mode::PreviewThenAsk);
        assert_eq!((report.confirmations, report.text()), (0, String::new()));
        assert_eq!(report.ok(), NOTHING);
    });
}

#[test]
fn an_object_that_is_gone_is_made_again_and_its_followers_are_replaced() {
    both_ways(|world| {
        let things = [terraform("a"), terraform("b").with(|it| it.replace_with.push("a".into()))];
        world.up(&things).ok();
        world.cloud.delete("a").unwrap();
        let mut ops = world.up_with(&things, |it| it.mode = Mode::PreviewThenApply).ok();
        ops.sort();
        assert_eq!(ops, ["create a", "create b", "delete b"]);
    });
}

#[test]
fn an_object_that_cannot_be_read_is_neither_changed_nor_deleted() {
    both_ways(|world| {
        world.up(&[terraform("a")]).ok();
        world.cloud.unreadable = true;
        assert_eq!(world.up(&[terraform("a").value(1)]).fails(&["access denied"]), NOTHING);
        assert_eq!(world.up_with(&[], no_refresh).fails(&["access denied"]), NOTHING);
    });
}
