//! Setting a link back while its holder is on its way out too.

use crate::program::{Thing, thing};
use crate::world::{World, both_ways};

/// Destroys `things` in many orders. The world itself checks the state after each commit.
fn assert_destroyed_in_any_order(things: &[Thing]) {
    for seed in 0..300 {
        let world = &mut World { awaits_each: seed % 2 == 1, ..World::new(seed) };
        world.up(things).ok();
        world.destroy().ok();
        assert_eq!(world.state.entries().len(), 0, "seed {seed}");
    }
}

fn passenger(name: &str, container: &str) -> Thing {
    thing(name).within(container).with(|it| it.cascade = true)
}

/// `app` links to `peer`, whose users hold its delete back until `app` is left to its container.
fn linked_from(container: &str) -> [Thing; 4] {
    [
        passenger("app", container).links("peer"),
        thing("peer").links("app"),
        thing("user").needs("peer"),
        thing("guest").needs("user"),
    ]
}

#[test]
fn a_holder_is_not_updated_while_its_container_is_deleted() {
    assert_destroyed_in_any_order(&[&[thing("box")][..], &linked_from("box")].concat());
}

#[test]
fn a_holder_is_not_updated_while_its_containers_container_is_deleted() {
    let containers = [thing("site"), passenger("box", "site")];
    assert_destroyed_in_any_order(&[&containers[..], &linked_from("box")].concat());
}

#[test]
fn a_link_to_the_holders_own_container_is_not_set_back() {
    let world = &mut World { awaits_each: true, ..World::new(1) };
    let app = passenger("app", "cluster").needs("pool").links("cluster");
    world.up(&[thing("cluster"), thing("pool").within("cluster"), app]).ok();
    assert_eq!(world.destroy().ok(), ["delete pool", "delete cluster"]);
}

#[test]
fn a_retained_holder_is_not_forgotten_in_the_middle_of_its_update() {
    let app = passenger("app", "box").with(|it| it.options.retain_on_delete = Some(true));
    assert_destroyed_in_any_order(&[
        thing("box"),
        app.links("peer"),
        thing("peer").links("app").needs("box"),
        thing("user").needs("app"),
    ]);
}

#[test]
fn a_refused_unlink_names_its_holder() {
    both_ways(|world| {
        world.up(&[thing("ping").links("pong"), thing("pong").needs("ping")]).ok();
        world.refuse = Some("update ping".into());
        let words =
            ["Thing::ping)", "its link to pong could not be set back: planted", "resmon up"];
        assert_eq!(world.destroy().fails(&words), ["refused-update ping"]);
    });
}
