//! Resources that need each other.

use resmon_engine::{Action, Expr, Mode};
use resmon_model::{ResourceRef, Value};

use crate::cloud::text;
use crate::program::{Thing, deferred, read, thing};
use crate::world::{NOTHING, World, both_ways};

fn pair(fixed: i64) -> [Thing; 2] {
    [thing("ping").links("pong"), thing("pong").needs("ping").fixed(fixed)]
}

fn reading(name: &str, key: &str, other: &str, path: &str) -> Thing {
    thing(name).input(key, read(thing(other).urn(), path))
}

#[test]
fn a_cycle_settles_stays_settled_and_is_torn_down() {
    both_ways(|world| {
        assert_eq!(world.up(&pair(1)).ok(), ["create ping", "create pong", "update ping"]);
        assert_eq!(world.up(&pair(1)).ok(), NOTHING);
        assert_eq!(world.up(&pair(2)).ok(), ["create pong", "update ping", "delete pong"]);
        assert_eq!(world.clone().up(&[thing("ping")]).ok(), ["update ping", "delete pong"]);
        assert_eq!(world.destroy().ok(), ["update ping", "delete pong", "delete ping"]);
    });
}

#[test]
fn deleting_first_unlinks_deletes_creates_and_relinks() {
    both_ways(|world| {
        let program = |fixed| pair(fixed).map(Thing::delete_first);
        world.up(&program(1)).ok();
        assert_eq!(
            world.up(&program(2)).ok(),
            ["update ping", "delete pong", "create pong", "update ping"]
        );
    });
}

#[test]
fn the_preview_shows_both_steps() {
    both_ways(|world| {
        let steps = world.up_with(&pair(1), |it| it.mode = Mode::Preview).steps;
        let shown: Vec<_> = steps
            .iter()
            .filter(|step| !step.structural)
            .map(|step| (step.action, step.urn.name()))
            .collect();
        assert_eq!(
            shown,
            [(Action::Create, "ping"), (Action::Create, "pong"), (Action::Link, "ping")]
        );
    });
}

#[test]
fn the_preview_shows_a_link_whose_input_is_unknown_both_before_and_after() {
    let parts = vec![read(thing("key").urn(), "id"), deferred(read(thing("pong").urn(), "id"))];
    let things = [
        thing("key"),
        thing("ping").input("note", Expr::Concat(parts)),
        thing("pong").needs("ping"),
    ];
    let steps = World::new(1).up_with(&things, |it| it.mode = Mode::Preview).steps;
    let links: Vec<_> = steps.iter().filter(|step| step.action == Action::Link).collect();
    assert_eq!(Vec::from_iter(links.iter().map(|step| step.urn.name())), ["ping"]);
}

#[test]
fn a_resource_outside_the_cycle_gets_final_outputs() {
    let world = &mut World::new(1);
    let things =
        [&pair(1)[..], &[reading("outside", "seen", "ping", "links[0]").named("outside")]].concat();
    assert_eq!(
        world.up(&things).ok(),
        ["create ping", "create pong", "update ping", "create outside"]
    );
    assert!(text(&world.cloud.objects["outside"], "seen").starts_with("pong-"));
}

#[test]
fn the_preview_shows_what_a_fill_does_to_resources_outside_the_cycle() {
    let world = &mut World { awaits_each: true, ..World::new(1) };
    let program =
        |fixed| [&pair(fixed)[..], &[reading("outside", "fixed", "ping", "links[0]")]].concat();
    world.up_with(&program(1), |it| it.mode = Mode::PreviewThenApply).ok();
    let ops = world.up_with(&program(2), |it| it.mode = Mode::PreviewThenApply).ok();
    assert_eq!(ops[..3], ["create pong", "update ping", "create outside"]);
}

#[test]
fn a_link_to_what_is_left_out_never_reaches_a_replacement_as_an_unknown() {
    for seed in 0..200 {
        let world = &mut World { awaits_each: true, ..World::new(seed) };
        world.up(&[thing("ping")]).ok();
        let program = [thing("ping").fixed(1).links("pong"), thing("pong")];
        world.up_with(&program, |it| it.scope.excludes.push("pong".into())).fails(&["unknown"]);
    }
}

#[test]
fn a_protected_holder_keeps_its_link_and_its_source() {
    let world = &mut World::new(1);
    world.up(&[thing("ping").links("pong").protected(), thing("pong").needs("ping")]).ok();
    assert_eq!(world.destroy().fails(&["protected"]), NOTHING);
}

#[test]
fn ignoring_changes_does_not_drop_a_link() {
    both_ways(|world| {
        let things = pair(1)
            .map(|thing| thing.with(|it| it.options.ignore_changes.push("links".parse().unwrap())));
        assert_eq!(world.up(&things).ok(), ["create ping", "create pong", "update ping"]);
        assert_eq!(world.destroy().ok(), ["update ping", "delete pong", "delete ping"]);
    });
}

#[test]
fn turning_a_live_input_into_a_link_does_not_reset_it() {
    both_ways(|world| {
        world
            .up(&[thing("ping").links("pong"), thing("pong")].map(|it| {
                it.with(|it| {
                    let plain = Expr::List(
                        std::mem::take(&mut it.links)
                            .iter()
                            .map(|name| read(thing(name).urn(), "id"))
                            .collect(),
                    );
                    it.extra.insert("links".into(), plain);
                })
            }))
            .ok();
        assert_eq!(world.up(&pair(0)).ok(), ["update pong"]);
    });
}

#[test]
fn a_deferred_link_outside_a_cycle_is_an_ordinary_reference() {
    assert_eq!(
        World::new(1).up(&[thing("a").links("b"), thing("b")]).ok(),
        ["create b", "create a"]
    );
}

#[test]
fn a_known_input_breaks_a_cycle_with_no_extra_update() {
    let world = &mut World::new(1);
    let things = [reading("nic", "tag", "vm", "name").named("nic"), thing("vm").needs("nic")];
    assert_eq!(
        world.up_with(&things, |it| it.mode = Mode::PreviewThenApply).ok(),
        ["create nic", "create vm"]
    );
    assert!(world.cloud.objects.contains_key(text(&world.cloud.objects["nic"], "tag")));
    assert_eq!(world.destroy().ok(), ["delete vm", "delete nic"]);
}

#[test]
fn a_generated_name_is_one_in_the_preview_a_failed_create_and_the_retry() {
    let world = &mut World::new(1);
    let path = Expr::Concat(vec![
        read(thing("gate").urn(), "name"),
        Value::from("/$self/ports/http").into(),
    ]);
    let gate = |fixed| [thing("gate").fixed(fixed).input("route", path.clone())];
    let preview = world.up_with(&gate(1), |it| it.mode = Mode::Preview);
    let shown = preview
        .steps
        .iter()
        .flat_map(|step| &step.changes)
        .find(|it| it.path.to_string() == "name")
        .unwrap()
        .after
        .clone();
    world.refuse = Some("create gate".into());
    world.up(&gate(1)).fails(&["planted"]);
    assert_eq!(world.up(&gate(1)).ok(), ["create gate"]);
    let name = shown.unwrap().as_str().unwrap().to_owned();
    assert_eq!(text(&world.cloud.objects[&name], "route"), format!("{name}/$self/ports/http"));

    assert_eq!(world.up(&gate(2)).ok(), ["create gate", "delete gate"]);
    let (renamed, object) = world.cloud.objects.first_key_value().unwrap();
    assert!(*renamed != name && text(object, "route").starts_with(renamed));
}

#[test]
fn a_key_is_replaced_whenever_its_instance_is_and_only_then() {
    let world = &mut World::new(1);
    let program = |fixed, value| {
        [
            thing("key").with(|it| it.replace_with.push("vm".into())),
            thing("vm").within("key").fixed(fixed).value(value),
        ]
    };
    assert_eq!(world.up(&program(1, 1)).ok(), ["create key", "create vm"]);
    assert_eq!(world.up(&program(1, 2)).ok(), ["update vm"]);
    assert_eq!(
        world.up(&program(2, 2)).ok(),
        ["create key", "create vm", "delete vm", "delete key"]
    );
    world.refuse = Some("create vm".into());
    assert_eq!(world.up(&program(3, 2)).fails(&["planted"]), ["create key", "refused-create vm"]);
    assert_eq!(world.up(&program(3, 2)).ok(), ["create vm", "delete vm", "delete key"]);
}

#[test]
fn a_key_is_not_replaced_for_an_instance_that_may_not_be() {
    let world = &mut World::new(1);
    let program = |fixed| {
        [
            thing("key").with(|it| it.replace_with.push("vm".into())),
            thing("vm").within("key").fixed(fixed).protected(),
        ]
    };
    world.up(&program(1)).ok();
    let unpreviewed = world.up_with(&program(2), |it| it.mode = resmon_engine::Mode::Apply);
    assert_eq!(unpreviewed.fails(&["it is protected"]), NOTHING);
}

#[test]
fn a_true_cycle_is_shown_attribute_by_attribute_before_anything_is_created() {
    let names = [reading("a", "name", "b", "name"), reading("b", "name", "a", "name")];
    assert_eq!(
        World::new(1)
            .up(&names)
            .fails(&["a.name reads b.name (main:1)", "b.name reads a.name (main:2)"]),
        NOTHING
    );
    let ids = [thing("a").within("b"), reading("b", "peer", "a", "id")];
    let words = [
        "a.within reads b.id (main:1); changing it would replace",
        "b.peer reads a.id (main:2); it can be updated in place",
    ];
    assert_eq!(World::new(1).up(&ids).fails(&words), NOTHING);
}

#[test]
fn a_link_that_would_replace_its_holder_is_refused_before_it_is_created() {
    let things =
        [thing("a").input("fixed", deferred(read(thing("b").urn(), "id"))), thing("b").needs("a")];
    assert_eq!(World::new(1).up(&things).fails(&["`fixed`", "would replace"]), NOTHING);
}

#[test]
fn links_that_feed_on_each_other_are_given_up_on() {
    let growing = |name, other| {
        let grown = Expr::Concat(vec![read(thing(other).urn(), "note"), Value::from("+").into()]);
        thing(name).input("note", deferred(grown))
    };
    let report = World::new(1).up(&[growing("a", "b"), growing("b", "a")]);
    assert!(
        !report.succeeded() && report.text().contains("does not settle: `note`"),
        "{}",
        report.text()
    );
}

#[test]
fn a_stuck_run_says_who_waits_for_what() {
    // `pong` reaches `outside` through a resource reference, which no cut can foresee.
    let outside = thing("outside").needs("ping");
    let reference = Value::Resource(Box::new(ResourceRef {
        urn: outside.urn(),
        id: Value::Null,
        package_version: String::new(),
    }));
    let things = [
        thing("ping").links("pong").input("ref", reference),
        reading("pong", "far", "ping", "ref.id"),
        outside,
    ];
    let report = World::new(1).up(&things);
    assert_eq!(report.diagnostics[0].code(), Some("stuck"));
    report.fails(&[
        "pong (awaiting-needs) waits for outside",
        "outside (awaiting-needs) waits for the cycle of ping, pong to settle",
    ]);
}
