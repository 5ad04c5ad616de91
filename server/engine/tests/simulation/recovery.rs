//! Operations in doubt, and a store that fails.

use resmon_engine::{DeleteBeforeCreate, Goal, RunOptions};
use resmon_model::UrnPattern;

use crate::cloud::{FILE, text};
use crate::program::{Program, Thing, thing};
use crate::world::{Fault, NOTHING, Report, World};

fn up_with_fault(world: &mut World, things: &[Thing], step: usize, fault: Fault) -> Report {
    world.run(
        &Program { things: things.to_vec(), ..Program::default() },
        RunOptions::default(),
        Some((step, fault)),
    )
}

#[test]
fn a_create_in_doubt_is_retried_under_its_name_and_then_adopted_by_a_person() {
    let (world, things) = (&mut World::new(1), [thing("a").named("web")]);
    world.up(&[thing("old")]).ok();
    up_with_fault(world, &things, 0, Fault::ReplyLost).fails(&["may or may not"]);
    assert_eq!(
        world.up_with(&things, |it| it.stop_in_doubt = true).fails(&["state adopt"]),
        NOTHING
    );
    let retry = world.up_with(&things, |it| {
        it.scope.delete_before_create = Some(DeleteBeforeCreate::OnConflict)
    });
    assert_eq!(retry.fails(&["named `web`", "state adopt"]), ["refused-create a"]);

    let adopt = |id: &str| Goal::Adopt { resource: UrnPattern::new("a"), id: id.into() };
    world.up_with(&[], |it| it.goal = adopt("wrong")).fails(&["no object with id `wrong`"]);
    let id = text(&world.cloud.objects["web"], "id").to_owned();
    world.up_with(&[], |it| it.goal = adopt(&id)).ok();
    assert_eq!(world.up(&things).ok(), ["delete old"]);
}

#[test]
fn a_create_under_another_name_leaves_the_first_in_doubt() {
    let world = &mut World::new(1);
    up_with_fault(world, &[thing("a").named("x")], 0, Fault::ReplyLost);
    assert!(world.up(&[thing("a").named("y")]).text().contains("named `x`"));
    let id = text(&world.cloud.objects["x"], "id").to_owned();
    world.up_with(&[], |it| it.goal = Goal::Adopt { resource: UrnPattern::new("a"), id }).ok();
    assert_eq!(world.up(&[thing("a").named("y")]).ok(), ["delete a"]);
    assert_eq!(world.cloud.objects.keys().collect::<Vec<_>>(), ["y"]);
}

#[test]
fn an_object_adopted_runs_later_is_read_back_when_its_old_half_goes() {
    let (world, things) =
        (&mut World::new(1), [Thing { type_token: FILE, ..thing("a").named("a") }]);
    world.up(&things).ok();
    up_with_fault(world, &[things[0].clone().fixed(1)], 0, Fault::ReplyLost);
    world.up(&[things[0].clone(), thing("other")]).ok();
    let id = text(&world.cloud.objects["a"], "id").to_owned();
    world.up_with(&[], |it| it.goal = Goal::Adopt { resource: UrnPattern::new("a"), id }).ok();
    assert_eq!(
        world.up(&[things[0].clone().fixed(1), thing("other")]).ok(),
        ["delete a", "create a"]
    );
}

#[test]
fn a_provider_that_cannot_read_back_stops_nothing() {
    let world = &mut World::new(1);
    world.up(&[thing("a")]).ok();
    world.cloud.unreadable = true;
    for expected in [&["create a", "delete a"][..], &[]] {
        let report = world.up(&[thing("a").fixed(1)]);
        assert!(report.text().contains("could not be checked"));
        assert_eq!(report.ok(), expected);
    }
    assert_eq!(world.destroy().ok(), ["delete a"]);
}

#[test]
fn an_object_under_a_generated_name_is_adopted_unasked() {
    let world = &mut World::new(1);
    up_with_fault(world, &[thing("a")], 0, Fault::ReplyLost);
    assert_eq!(world.up(&[thing("a")]).ok(), ["refused-create a"]);
    assert_eq!((world.cloud.objects.len(), world.state.intents().len()), (1, 0));
}

#[test]
fn a_retry_that_succeeds_warns_of_a_possible_duplicate() {
    let (world, things) =
        (&mut World::new(1), [Thing { type_token: FILE, ..thing("a").named("a") }]);
    up_with_fault(world, &things, 0, Fault::ReplyLost);
    assert!(world.up(&things).text().contains("may have left an object behind"));
}

#[test]
fn updates_and_deletes_in_doubt_are_settled_by_reading() {
    let world = &mut World::new(1);
    world.up(&[thing("a")]).ok();
    up_with_fault(world, &[thing("a").value(1)], 0, Fault::ReplyLost);
    assert_eq!(world.clone().up(&[thing("a").value(1)]).ok(), NOTHING);
    assert_eq!(world.up(&[thing("a")]).ok(), ["update a"]);
    up_with_fault(world, &[], 0, Fault::ReplyLost);
    assert_eq!(world.clone().up(&[]).ok(), NOTHING);
    assert_eq!(world.up(&[thing("a")]).ok(), ["create a"]);
}

#[test]
fn what_goes_with_a_delete_in_doubt_is_read_too() {
    let world = &mut World::new(1);
    let passenger = |name, container| thing(name).within(container).with(|it| it.cascade = true);
    world.up(&[thing("db"), passenger("schema", "db"), passenger("table", "schema")]).ok();
    up_with_fault(world, &[], 0, Fault::ReplyLost);
    assert!(world.cloud.objects.is_empty());
    assert_eq!(world.destroy().ok(), NOTHING);
}

#[test]
fn a_half_made_object_is_recorded_and_finished_or_replaced() {
    for (fault, mending) in
        [(Fault::Unfinished, &["update a"][..]), (Fault::Tainted, &["create a", "delete a"])]
    {
        let world = &mut World::new(1);
        up_with_fault(world, &[thing("a")], 0, fault).fails(&["exists and is recorded"]);
        assert_eq!(world.up(&[thing("a")]).ok(), mending);
    }
}

#[test]
fn a_full_disk_starts_no_operation_that_is_not_on_record() {
    let things = [thing("a"), thing("b").needs("a"), thing("c")];
    let mut named_a_lost_object = false;
    for step in 0..World::new(1).up(&things).length {
        let world = &mut World::new(1);
        let report = up_with_fault(world, &things, step, Fault::DiskFull);
        assert!(!report.succeeded() && report.text().contains("disk full"));
        assert!(
            world.cloud.objects.len()
                <= world.state.entries().filter(|it| it.owns_object()).count()
                    + world.state.intents().len()
        );
        named_a_lost_object |= report.text().contains("the object with id `a-");
    }
    assert!(named_a_lost_object);
}
