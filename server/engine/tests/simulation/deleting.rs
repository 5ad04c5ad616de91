//! Deleting before creating, and never destroying what is still wanted.

use resmon_engine::edit::{Edit, Refusal};
use resmon_engine::{Action, DeleteBeforeCreate, Goal, Mode, Plan, ProgramMessage, RunOptions};
use resmon_model::{Pending, UrnPattern, Value};

use crate::cloud::{DYNAMIC, FILE, GRANT, TF_DYNAMIC, TF_THING};
use crate::program::{Program, Thing, thing};
use crate::world::{Fault, NOTHING, World, both_ways};

fn first(options: &mut RunOptions) {
    options.scope.delete_before_create = Some(DeleteBeforeCreate::Always);
}

fn on_conflict(options: &mut RunOptions) {
    options.scope.delete_before_create = Some(DeleteBeforeCreate::OnConflict);
}

fn of_type(type_token: &'static str, name: &str) -> Thing {
    Thing { type_token, ..thing(name).named("shared") }
}

#[test]
fn a_conflict_names_the_ways_out_and_each_of_them_works() {
    both_ways(|world| {
        world.up(&[thing("old").named("web")]).ok();
        let new = || thing("new").named("web");
        assert_eq!(
            world.up(&[new()]).fails(&[
                "already exists",
                "--delete-before-create",
                "--detect-renames"
            ]),
            ["refused-create new"]
        );
        assert_eq!(world.clone().up_with(&[new()], first).ok(), ["delete old", "create new"]);
        assert_eq!(
            world.clone().up_with(&[new()], on_conflict).ok(),
            ["refused-create new", "delete old", "create new"]
        );
        assert_eq!(
            world.clone().up_with(&[new()], |it| it.scope.detect_renames = true).ok(),
            NOTHING
        );
        assert_eq!(
            world.clone().up(&[new().after_delete_of("ol*")]).ok(),
            ["delete old", "create new"]
        );
        world.edit("old", Edit::PendDelete { with_dependents: false }).unwrap();
        assert_eq!(world.up(&[new()]).ok(), ["delete old", "create new"]);
    });
}

#[test]
fn the_resource_option_applies_once_the_resource_is_dropped() {
    both_ways(|world| {
        world
            .up(&[thing("old").with(|it| it.options.delete_before_create = true), thing("stale")])
            .ok();
        assert_eq!(world.up(&[thing("new")]).ok(), ["delete old", "create new", "delete stale"]);
    });
}

#[test]
fn a_marker_in_the_stream_holds_back_every_create() {
    let world = &mut World::new(1);
    world.up(&[thing("old").named("web")]).ok();
    let preamble =
        vec![ProgramMessage::DeleteMarker { target: UrnPattern::new("old"), source: None }];
    let program =
        Program { things: vec![thing("new").named("web")], preamble, ..Program::default() };
    assert_eq!(world.run(&program, RunOptions::default(), None).ok(), ["delete old", "create new"]);
    assert_eq!(world.run(&program, RunOptions::default(), None).ok(), NOTHING);
}

#[test]
fn a_durable_marker_fires_once_and_only_with_its_dependents() {
    both_ways(|world| {
        let things = [thing("net"), thing("vm").needs("net")];
        world.up(&things).ok();
        assert!(
            matches!(world.edit("net", Edit::PendDelete { with_dependents: false }), Err(Refusal::Unsafe(why)) if why.contains("::vm"))
        );
        world.edit("net", Edit::PendDelete { with_dependents: true }).unwrap();
        let mut spared = world.clone();
        spared.edit("vm", Edit::Unpend { with_dependents: false }).unwrap();
        assert_eq!(spared.up(&things).ok(), NOTHING);
        assert_eq!(world.up(&things).ok(), ["delete vm", "delete net", "create net", "create vm"]);
        assert_eq!(world.up(&things).ok(), NOTHING);
    });
}

#[test]
fn a_failed_delete_stays_queued_until_it_is_done_or_declared_again() {
    let world = &mut World::new(1);
    world.up(&[thing("a")]).ok();
    world.refuse = Some("delete a".into());
    world.up(&[]).fails(&["planted"]);
    assert_eq!(world.state.pending().values().collect::<Vec<_>>(), [&Pending::Queued]);
    assert_eq!(world.clone().up(&[]).ok(), ["delete a"]);
    assert_eq!((world.up(&[thing("a")]).ok(), world.state.pending().len()), (vec![], 0));
}

#[test]
fn a_program_that_fails_deletes_nothing_however_far_it_got() {
    let world = &mut World::new(1);
    world.up(&[thing("a").delete_first(), thing("dropped")]).ok();
    let program = Program {
        things: vec![thing("a").delete_first().fixed(1), thing("b"), thing("c")],
        ..Program::default()
    };
    for step in 0..4 {
        let ops = world
            .clone()
            .run(&program, RunOptions::default(), Some((step, Fault::ProgramFails)))
            .fails(&["planted program"]);
        assert!(!ops.iter().any(|op| op.starts_with("delete")), "{ops:?}");
    }
}

#[test]
fn a_dropped_entry_in_use_waits_for_its_user_unless_there_is_a_conflict() {
    both_ways(|world| {
        world.up(&[thing("old").named("net"), thing("vm").within("old")]).ok();
        let calm = [thing("new"), thing("vm").within("new")];
        assert_eq!(
            world.clone().up_with(&calm, first).ok(),
            ["create new", "create vm", "delete vm", "delete old"]
        );

        let unsure = [thing("new").named("net"), thing("vm").within("new")];
        let words = ["cannot be told", "pend-delete", "--with-dependents"];
        assert_eq!(world.clone().up_with(&unsure, first).fails(&words), ["refused-create new"]);

        let sure = [thing("new").named("net"), thing("vm").within("new").fixed(1)];
        assert_eq!(
            world.up_with(&sure, first).ok(),
            ["refused-create new", "delete vm", "delete old", "create new", "create vm"]
        );
    });
}

#[test]
fn a_conflict_deletes_the_nearest_suspect_first() {
    both_ways(|world| {
        world.up(&[thing("a").named("a"), thing("stale"), of_type(GRANT, "grant")]).ok();
        let ops = world.clone().up_with(&[thing("a").named("a").fixed(1)], on_conflict).ok();
        assert_eq!(ops[..3], ["refused-create a", "delete a", "create a"]);
        world.cloud.quota = Some(3);
        let ops = world.up_with(&[thing("a").named("a"), thing("new")], on_conflict).ok();
        assert_eq!(
            ops,
            [
                "refused-create new",
                "refused-create new",
                "delete stale",
                "create new",
                "delete grant"
            ]
        );
    });
}

#[test]
fn a_clash_on_a_new_name_spares_the_old_half() {
    both_ways(|world| {
        let program = |name| [thing("db").named(name), thing("other").named("db2")];
        world.up(&program("db1")).ok();
        assert_eq!(
            world.up_with(&program("db2"), on_conflict).fails(&["db2 already exists"]),
            ["refused-create db"]
        );
    });
}

#[test]
fn a_run_that_ends_between_the_halves_of_a_replacement_says_so() {
    let world = &mut World::new(1);
    world.up(&[thing("db").delete_first()]).ok();
    world.refuse = Some("create db".into());
    let report = world.up(&[thing("db").delete_first().fixed(1)]);
    assert_eq!(report.summary.as_ref().unwrap().counts.delete, 1);
    report.fails(&["its old object was deleted, and the new one has not been created"]);
}

#[test]
fn no_create_follows_a_markers_failed_delete() {
    both_ways(|world| {
        world.up(&[thing("old"), thing("kept")]).ok();
        world.edit("old", Edit::PendDelete { with_dependents: false }).unwrap();
        world.refuse = Some("delete old".into());
        let mut ops = world
            .up_with(&[thing("new"), thing("kept").value(1)], |it| it.continue_on_error = true)
            .fails(&["planted"]);
        ops.sort();
        assert_eq!(ops, ["refused-delete old", "update kept"]);
    });
}

#[test]
fn a_renamed_cycle_is_a_move() {
    both_ways(|world| {
        world.up(&[thing("ping").links("pong"), thing("pong").needs("ping")]).ok();
        let renamed = [thing("a").links("b"), thing("b").needs("a")];
        assert_eq!(world.up_with(&renamed, |it| it.scope.detect_renames = true).ok(), NOTHING);
    });
}

#[test]
fn an_object_that_the_program_imports_is_not_deleted_early() {
    both_ways(|world| {
        world.up(&[thing("old").named("db")]).ok();
        let id = crate::cloud::text(&world.cloud.objects["db"], "id").to_owned();
        let new = thing("new").named("db").with(|it| it.options.import_id = Some(id));
        assert_eq!(world.clone().up_with(std::slice::from_ref(&new), first).ok(), NOTHING);
        assert_eq!(world.up(&[new.after_delete_of("old")]).ok(), NOTHING);
    });
}

#[test]
fn a_marker_settles_a_wait_that_callbacks_leave_uncertain() {
    let world = &mut World::new(1);
    world.up(&[thing("old")]).ok();
    let program = [thing("new").after_delete_of("old"), thing("data").inside("new")];
    assert_eq!(world.up(&program).fails(&["callbacks", "pend-delete"]), NOTHING);
    world.edit("old", Edit::PendDelete { with_dependents: false }).unwrap();
    assert_eq!(world.up(&program).ok(), ["delete old", "create new", "create data"]);
}

#[test]
fn a_survey_sees_behind_a_resource_whose_object_is_gone() {
    both_ways(|world| {
        let program =
            |fixed| [thing("host").fixed(fixed).delete_first(), thing("data").inside("host")];
        world.up(&program(1)).ok();
        world.refuse = Some("create host".into());
        world.up(&program(2)).fails(&["planted"]);
        assert_eq!(world.up_with(&program(2), first).ok(), ["create host"]);
    });
}

#[test]
fn an_exclusion_that_is_mistyped_or_hides_a_callback_deletes_nothing() {
    both_ways(|world| {
        world.up(&[thing("db").delete_first()]).ok();
        let mistyped = world.up_with(&[thing("db").delete_first().fixed(1)], |it| {
            it.scope.excludes.push("bd".into())
        });
        assert_eq!(mistyped.fails(&["--exclude `bd` names no resource"]), NOTHING);
        let hidden = [thing("host"), thing("db").inside("host")];
        assert_eq!(
            world.up_with(&hidden, |it| it.scope.excludes.push("host".into())).ok(),
            NOTHING
        );
    });
}

#[test]
fn a_resource_excluded_by_its_new_name_is_not_deleted_under_its_old_one() {
    both_ways(|world| {
        world.up(&[thing("host").named("host"), thing("db").within("host")]).ok();
        let renamed = thing("store").within("host").with(|it| it.aliases.push(thing("db").urn()));
        let program = [thing("host").named("host").fixed(1).delete_first(), renamed];
        for pattern in ["store", "st*"] {
            let report = world.up_with(&program, |it| it.scope.excludes.push(pattern.into()));
            assert_eq!(report.fails(&["::db would have to go too", "left out"]), NOTHING);
        }
    });
}

#[test]
fn an_update_that_an_early_delete_has_forestalled_is_mended_in_the_same_run() {
    let world = &mut World::new(1);
    world.refuse = Some("delete old".into());
    world.up(&[of_type(FILE, "old")]).ok();
    world.up(&[of_type(FILE, "new")]).fails(&["planted"]);
    let program = [of_type(FILE, "new").value(1)];
    let mut forestalled = 0;
    for seed in 0..50 {
        let world = &mut World { random: fastrand::Rng::with_seed(seed), ..world.clone() };
        let ops = world.up_with(&program, first).ok();
        forestalled += usize::from(ops.contains(&"refused-update new".into()));
        assert_eq!(world.cloud.objects["shared"]["value"], Value::from(1));
    }
    assert!(forestalled > 0);
}

#[test]
fn a_conflict_names_what_it_may_not_delete() {
    let world = &mut World::new(1);
    let kept = |fixed| {
        thing("kept").named("k").fixed(fixed).with(|it| it.options.retain_on_delete = Some(true))
    };
    world.up(&[thing("db").named("db").protected(), kept(1)]).ok();
    assert_eq!(
        world
            .up_with(&[thing("new").named("db"), kept(1)], on_conflict)
            .fails(&["::db is protected"]),
        ["refused-create new"]
    );
    world.up_with(&[kept(2)], on_conflict).fails(&["::kept is retained"]);
    assert!(world.state.current(&kept(1).urn()).unwrap().owns_object());
    assert!(matches!(
        world.edit("kept", Edit::PendDelete { with_dependents: false }),
        Err(Refusal::Unsafe(_))
    ));
}

#[test]
fn a_resources_own_name_does_not_make_its_failure_a_conflict() {
    let world = &mut World::new(1);
    world.up(&[thing("old")]).ok();
    let ops = world.up_with(
        &[thing("quota").named("quota").input("within", Value::from("quota/0"))],
        on_conflict,
    );
    assert_eq!(ops.fails(&["does not exist"]), ["refused-create quota"]);
}

#[test]
fn a_callback_that_the_survey_could_not_run_is_a_refusal_or_an_error_afterwards() {
    let (before, after) = ([thing("data")], [thing("host"), thing("data").inside("host")]);
    let world = &mut World::new(1);
    world.up(&before).ok();
    assert_eq!(world.clone().up_with(&after, first).fails(&["callback", "pend-delete"]), NOTHING);
    world.awaits_each = true;
    assert_eq!(
        world.up_with(&after, first).fails(&["it was deleted early"]),
        ["delete data", "create host", "create data"]
    );
}

#[test]
fn a_repeated_pass_keeps_what_the_first_made_in_a_callback() {
    let world = &mut World { awaits_each: true, ..World::new(1) };
    let report = world.up_with(&[thing("host"), thing("data").inside("host")], |it| {
        (first(it), it.until_stable = true).0
    });
    assert_eq!(report.ok(), ["create host", "create data"]);
}

#[test]
fn a_component_that_registers_none_of_its_children_shelters_them() {
    let world = &mut World { awaits_each: true, ..World::new(1) };
    let member = |name| thing(name).with(|it| it.group = Some("g".into()));
    world.up(&[member("data")]).ok();
    assert_eq!(
        world.up_with(&[thing("host"), member("data").inside("host")], first).ok(),
        ["create host"]
    );
}

#[test]
fn waiting_for_what_is_declared_protected_or_used_deletes_nothing() {
    both_ways(|world| {
        world.up(&[thing("old"), thing("user").needs("old"), thing("db").protected()]).ok();
        let waiting = |target| thing("new").after_delete_of(target);
        assert_eq!(
            world.up(&[thing("old"), waiting("old")]).fails(&["still declares it"]),
            NOTHING
        );
        assert_eq!(world.up(&[waiting("db")]).fails(&["it is protected"]), NOTHING);
        assert_eq!(
            world
                .up(&[waiting("old"), thing("user").needs("new")])
                .fails(&["::user still uses it"]),
            NOTHING
        );
    });
}

#[test]
fn a_dropped_entry_whose_object_is_a_live_entrys_is_only_forgotten() {
    both_ways(|world| {
        world.up(&[of_type(GRANT, "old")]).ok();
        assert_eq!(world.up(&[of_type(GRANT, "new").value(1)]).ok(), ["create new"]);
        assert_eq!(world.state.entries().filter(|entry| entry.owns_object()).count(), 1);
    });
}

#[test]
fn what_a_delete_took_with_it_is_repaired_even_across_a_crash() {
    let world = &mut World::new(1);
    world.up(&[of_type(FILE, "old")]).ok();
    let program = Program { things: vec![of_type(FILE, "new").value(1)], ..Program::default() };
    let report = world.clone().run(&program, RunOptions::default(), None);
    let length = report.length;
    assert!(report.text().contains("took this one with it"));
    assert_eq!(report.ok(), ["create new", "delete old", "create new"]);
    for step in 0..length {
        let world = &mut world.clone();
        world.run(&program, RunOptions::default(), Some((step, Fault::Crash)));
        world.run(&program, RunOptions::default(), None).ok();
        assert_eq!(world.cloud.objects["shared"]["value"], Value::from(1));
    }
}

#[test]
fn renames_are_found_along_a_chain_but_never_guessed() {
    both_ways(|world| {
        world.up(&[thing("a"), thing("b").within("a").value(1)]).ok();
        let report = world.up_with(&[thing("net"), thing("vm").within("net").value(1)], |it| {
            it.scope.detect_renames = true
        });
        assert_eq!(report.steps.iter().filter(|step| step.action == Action::Move).count(), 2);
        assert_eq!(report.ok(), NOTHING);
        world.up(&[thing("x"), thing("y")]).ok();
        assert_eq!(world.up_with(&[thing("z")], |it| it.scope.detect_renames = true).ok().len(), 3);
    });
}

#[test]
fn the_preview_shows_early_deletes_in_their_real_order() {
    let world = &mut World::new(1);
    world.up(&[thing("net"), thing("vm").needs("net")]).ok();
    let report = world.up_with(&[thing("db")], |it| (first(it), it.mode = Mode::Preview).0);
    let shown: Vec<_> = report
        .steps
        .iter()
        .filter(|step| !step.structural)
        .map(|it| (it.action, it.urn.name(), it.early))
        .collect();
    assert_eq!(
        shown,
        [
            (Action::Delete, "vm", true),
            (Action::Delete, "net", true),
            (Action::Create, "db", false)
        ]
    );
}

#[test]
fn a_saved_plan_binds_steps_inputs_and_state_and_holds_no_secret() {
    let world = &mut World::new(1);
    world.up(&[thing("a"), thing("b")]).ok();
    let a = |value| thing("a").value(value).input("password", Value::from("hunter2").secret());
    let saved = world
        .up_with(&[a(1), thing("b")], |it| (it.mode, it.save_plan) = (Mode::Preview, true))
        .plan
        .unwrap()
        .to_bytes();
    assert!(!String::from_utf8_lossy(&saved).contains("hunter2"));
    assert!(Plan::from_bytes(&saved[..saved.len() / 2]).is_err());
    let bound = |options: &mut RunOptions| options.plan = Some(Plan::from_bytes(&saved).unwrap());
    assert_eq!(
        world.up_with(&[a(2), thing("b")], bound).fails(&["`value` is not what the plan says"]),
        NOTHING
    );
    assert_eq!(world.up_with(&[a(1)], bound).fails(&["no longer declares", "::b"]), NOTHING);
    assert_eq!(
        world.up_with(&[a(1), thing("b"), thing("c")], bound).fails(&["no such step"]),
        NOTHING
    );
    assert_eq!(world.up_with(&[a(1), thing("b")], bound).ok(), ["update a"]);
    assert_eq!(world.up_with(&[a(1), thing("b")], bound).fails(&["the state has moved"]), NOTHING);
}

#[test]
fn what_reads_like_a_protected_resource_is_not_deleted() {
    both_ways(|world| {
        let kept = || of_type(FILE, "kept").protected();
        world.up(&[kept(), of_type(FILE, "old"), of_type(FILE, "other").named("other")]).ok();
        let birth = world.cloud.births["shared"];
        world.up(&[kept()]).fails(&["::kept, which is protected", "state delete"]);
        world.edit("old", Edit::Forget { with_dependents: false, force: false }).unwrap();
        world.up(&[kept()]).ok();
        assert_eq!(Vec::from_iter(&world.cloud.births), [(&"shared".to_owned(), &birth)]);
    });
}

#[test]
fn a_marker_spares_an_object_that_has_drifted_and_is_read_under_another_name() {
    both_ways(|world| {
        world.up(&[of_type(DYNAMIC, "old")]).ok();
        world.cloud.objects.get_mut("shared").unwrap().insert("value".into(), 1.into());
        world.edit("old", Edit::PendDelete { with_dependents: false }).unwrap();
        let reader = of_type(DYNAMIC, "reader").with(|it| it.only_read = true);
        assert_eq!(world.up(&[reader]).ok(), NOTHING);
    });
}

#[test]
fn a_run_that_cannot_read_again_what_it_read_before_a_delete_fails() {
    let world = &mut World::new(1);
    world.up(&[of_type(FILE, "old")]).ok();
    let program = Program { things: vec![of_type(FILE, "new")], ..Program::default() };
    let mut unchecked = 0;
    for step in 0..60 {
        let world = &mut world.clone();
        let report = world.run(&program, RunOptions::default(), Some((step, Fault::CallRefused)));
        unchecked += usize::from(report.text().contains("could not be checked"));
        assert!(!report.succeeded() || world.cloud.objects.len() == 1, "{}", report.text());
        world.up(&program.things).ok();
        assert_eq!(world.cloud.objects.len(), 1);
    }
    assert!(unchecked > 0);
}

#[test]
fn an_import_that_is_updated_while_its_old_name_goes_keeps_its_object() {
    let import =
        |name| of_type(TF_DYNAMIC, name).with(|it| it.options.import_id = Some("shared".into()));
    let world = &mut World::new(1);
    world.up(&[of_type(TF_DYNAMIC, "old")]).ok();
    // A run that targets the import leaves both entries in the state.
    world.up_with(&[import("new")], |it| it.scope.targets.push("new".into())).ok();
    world.cloud.objects.get_mut("shared").unwrap().insert("value".into(), 2.into());
    let meets_the_race = |seed| {
        let world = &mut World { random: fastrand::Rng::with_seed(seed), ..world.clone() };
        let report = world.up_with(&[import("new").value(1)], first);
        let is_read_again = report.reads.iter().filter(|it| *it == "old").count() == 2;
        assert_eq!(report.ok(), ["update new"]);
        is_read_again
    };
    assert!((0..100_000).any(meets_the_race), "no order put the update between the readings");
}

#[test]
fn a_replacement_does_not_take_along_what_is_imported_under_another_name() {
    both_ways(|world| {
        let user = |name| thing(name).named("db").with(|it| it.replace_with.push("net".into()));
        world.up(&[thing("net").delete_first(), user("old")]).ok();
        let import = user("new").with(|it| it.options.import_id = Some("db".into()));
        let things = [thing("net").delete_first().fixed(1), import];
        assert_eq!(world.up(&things).fails(&["imported"]), NOTHING);
    });
}

#[test]
fn the_hint_on_an_old_half_with_a_namesake_forgets_only_that_half() {
    let db = |name| {
        let db = thing("db").of(TF_THING).named(name);
        [db.with(|it| it.options.delete_before_replace = Some(false))]
    };
    let set_uid = |world: &mut World, uid: &str| {
        world.cloud.objects.get_mut("one").unwrap().insert("uid".into(), uid.into());
    };
    let world = &mut World::new(1);
    world.up(&db("one")).ok();
    set_uid(world, "ours");
    world.up_with(&[], |it| it.goal = Goal::Refresh).ok();
    // Someone else's object is inside it, so the old half stays.
    let id = world.cloud.objects["one"]["id"].clone();
    world.cloud.objects.insert("guest".into(), [("within".into(), id)].into_iter().collect());
    world.up(&db("two")).fails(&["in use"]);

    set_uid(world, "theirs");
    assert_eq!(world.up(&db("two")).fails(&["another ARN or uid", "::db' --replaced"]), NOTHING);
    world.edit("db", Edit::ForgetReplaced { force: false }).unwrap();
    assert_eq!(world.up(&db("two")).ok(), NOTHING);
}

#[test]
fn an_empty_stack_needs_no_survey() {
    let mut world = World { awaits_each: true, ..World::new(1) };
    assert_eq!(world.up_with(&[thing("a")], first).executions, 1);
    assert_eq!(world.up_with(&[thing("b")], first).executions, 2);
}
