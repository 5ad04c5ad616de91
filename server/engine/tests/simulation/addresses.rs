//! Terraform's addresses as patterns.

use resmon_engine::edit::Edit;

use crate::cloud::TF_THING;
use crate::program::{Thing, thing};
use crate::world::{NOTHING, World};

fn instances(value: i64) -> Vec<Thing> {
    let names = ["Thing.a[0]", "Thing.a[1]", "module.m[0].Thing.a", "Thing.ab"];
    names.map(|name| thing(name).of(TF_THING).value(value)).into()
}

#[test]
fn an_address_targets_and_edits_all_that_is_in_it() {
    let mut world = World::new(1);
    world.up(&instances(0)).ok();
    let mut targeting =
        |target: &str| world.up_with(&instances(1), |it| it.scope.targets = vec![target.into()]);
    assert_eq!(targeting("module.m").ok(), ["update module.m[0].thing.a"]);
    assert_eq!(targeting("Thing.a").ok().len(), 2);
    assert_eq!(targeting("module.n[*]").ok(), NOTHING);
    targeting("module.n").fails(&["names no resource"]);

    world.edit("Thing.a", Edit::Rename { name: "Thing.b".into() }).unwrap_err();
    world.edit("Thing.a[*]", Edit::Forget { with_dependents: false, force: false }).unwrap();
    assert_eq!(world.destroy().ok().len(), 2);
}

#[test]
fn what_costs_an_object_takes_one_instance_or_a_star() {
    let mut world = World::new(1);
    world.up(&instances(0)).ok();
    for address in ["Thing.a", "module.m", "module.m[0]"] {
        let replacing = world.up_with(&instances(1), |it| it.scope.replaces = vec![address.into()]);
        assert_eq!(replacing.fails(&["is not one instance"]), NOTHING);
        for edit in [
            Edit::Taint { undo: false },
            Edit::PendDelete { with_dependents: true },
            Edit::Forget { with_dependents: true, force: true },
            Edit::ForgetReplaced { force: true },
        ] {
            let refusal = world.edit(address, edit).unwrap_err();
            assert!(format!("{refusal:?}").contains("is not one instance"), "{refusal:?}");
        }
    }
    for address in ["Thing.a[1]", "Thing.a[*]", "Thing.ab", "module.m[*]", "module.m[*].Thing.a"] {
        world.edit(address, Edit::Taint { undo: false }).unwrap();
    }
    for address in ["Thing.a", "module.m", "Thing.ab"] {
        world.edit(address, Edit::Taint { undo: true }).unwrap();
    }
    assert_eq!(world.up(&instances(0)).ok(), NOTHING);
}
