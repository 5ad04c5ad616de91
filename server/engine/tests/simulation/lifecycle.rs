//! Same, update, replace and delete, and the options that shape them.

use std::sync::Arc;
use std::time::Duration;

use resmon_engine::edit::Edit;
use resmon_engine::{
    Action, Alias, Expr, Goal, ImportGoal, Inputs, Mode, Policy, ProgramMessage, Registration,
    RegistrationKind, Retry, RunOptions, StepStatus,
};
use resmon_model::{Properties, PropertyPath, Value};

use crate::cloud::text;
use crate::program::{Program, Thing, group_urn, read, stack, thing};
use crate::world::{Fault, NOTHING, World, both_ways};

fn declare(kind: RegistrationKind, type_token: &str, name: &str, inputs: Inputs) -> Registration {
    Registration::new(stack().urn(None, type_token, name).unwrap(), kind, inputs)
}

fn with_preamble(
    things: &[Thing],
    registrations: impl IntoIterator<Item = Registration>,
) -> Program {
    let preamble =
        registrations.into_iter().map(|it| ProgramMessage::Register(Arc::new(it), None)).collect();
    Program { things: things.to_vec(), preamble, ..Program::default() }
}

#[test]
fn a_replacement_creates_then_repoints_then_deletes() {
    both_ways(|world| {
        let program = |fixed| [thing("net").fixed(fixed), thing("vm").needs("net")];
        assert_eq!(world.up(&program(1)).ok(), ["create net", "create vm"]);
        assert_eq!(world.up(&program(2)).ok(), ["create net", "update vm", "delete net"]);
        assert_eq!(world.destroy().ok(), ["delete vm", "delete net"]);
    });
}

#[test]
fn deleting_first_takes_down_only_what_it_must() {
    both_ways(|world| {
        let note = thing("note").input("about", read(thing("net").urn(), "id"));
        let program = |fixed| {
            [
                thing("net").named("net").fixed(fixed).delete_first(),
                thing("sub").within("net"),
                note.clone(),
            ]
        };
        world.up(&program(1)).ok();
        let mut ops = world.up(&program(2)).ok();
        ops[3..].sort();
        assert_eq!(ops, ["delete sub", "delete net", "create net", "create sub", "update note"]);
    });
}

#[test]
fn a_protected_dependent_stops_the_whole_chain_before_any_delete() {
    both_ways(|world| {
        let program = |fixed| {
            [
                thing("net").fixed(fixed).delete_first(),
                thing("a").within("net"),
                thing("db").within("net").protected(),
            ]
        };
        world.up(&program(1)).ok();
        assert_eq!(world.up(&program(2)).fails(&["::db", "protected", "state unprotect"]), NOTHING);
    });
}

#[test]
fn invalid_new_inputs_are_found_before_the_old_object_is_deleted() {
    both_ways(|world| {
        world.up(&[thing("a").delete_first()]).ok();
        let broken = thing("a").delete_first().fixed(1).input("invalid", Value::Null);
        assert_eq!(world.up(&[broken]).fails(&["`invalid`"]), NOTHING);
    });
}

#[test]
fn a_preview_changes_nothing_and_shows_what_forces_a_replacement() {
    let world = &mut World::new(1);
    let program = |fixed| [thing("net").fixed(fixed), thing("sub").within("net")];
    world.up(&program(1)).ok();
    let before = world.state.clone();
    let preview = world.up_with(&program(2), |it| it.mode = Mode::Preview);
    let sub = preview
        .steps
        .iter()
        .find(|step| step.urn.name() == "sub" && step.action == Action::Replace)
        .unwrap();
    assert_eq!(
        sub.reason.to_string(),
        "`within` cannot change in place, and follows net, which is replaced"
    );
    assert!(
        matches!(&sub.changes[..], [it] if it.forces_replacement && it.after == Some(Value::Unknown))
    );
    assert_eq!((preview.ok(), &world.state), (vec![], &before));
}

#[test]
fn a_program_that_awaits_nothing_is_executed_once() {
    let world = &mut World::new(1);
    world.up(&[thing("old")]).ok();
    let report = world.up_with(&[thing("new")], |it| {
        it.mode = Mode::PreviewThenAsk;
        it.scope.delete_before_create = Some(resmon_engine::DeleteBeforeCreate::Always);
    });
    assert_eq!(
        (report.executions, report.ok()),
        (1, vec!["delete old".into(), "create new".into()])
    );
}

#[test]
fn a_missing_output_names_its_reader_and_the_keys_that_exist() {
    let things = [thing("net"), thing("vm").input("subnet", read(thing("net").urn(), "valeu"))];
    let words = [
        "`subnet` of vm reads `valeu` of net",
        "`fixed`, `id`",
        "did you mean `value`?",
        "line: 2",
    ];
    assert_eq!(World::new(1).up(&things).fails(&words), ["create net"]);
}

#[test]
fn a_reference_to_nothing_is_an_error_whether_the_program_ends_or_waits() {
    let things = [thing("net"), thing("vm").needs("nte")];
    World::new(1).up(&things).fails(&[
        "`needs[0]` of vm reads `sim:index:Thing::nte`",
        "did you mean `sim:index:Thing::net`",
    ]);
    let circular = [thing("vm").needs("disk"), thing("disk").inside("vm")];
    World::new(1)
        .up(&circular)
        .fails(&["::disk`, which is not registered", "the program is itself waiting"]);
}

#[test]
fn a_failure_is_reported_once_and_what_waited_on_it_is_skipped() {
    let world = &mut World::new(1);
    world.refuse = Some("create bad".into());
    let report = world
        .up_with(&[thing("bad"), thing("child").needs("bad"), thing("other")], |it| {
            it.continue_on_error = true
        });
    let skipped: Vec<_> = report
        .steps
        .iter()
        .filter(|step| step.status == StepStatus::Skipped)
        .map(|it| it.urn.name())
        .collect();
    assert_eq!(skipped, ["child"]);
    assert!(report.fails(&["planted failure"]).contains(&"create other".into()));
}

#[test]
fn a_failure_never_makes_a_callbacks_resource_look_dropped() {
    both_ways(|world| {
        let program = |value| [thing("host").value(value), thing("data").inside("host")];
        world.up(&program(1)).ok();
        world.refuse = Some("update host".into());
        assert_eq!(
            world.up_with(&program(2), |it| it.continue_on_error = true).fails(&["kept"]),
            ["refused-update host"]
        );
    });
}

#[test]
fn an_output_that_a_dry_run_cannot_see_is_no_change_unless_something_changes() {
    let world = &mut World::new(1);
    let mut run = |exported: Value, value, options| {
        let export = ProgramMessage::Export {
            outputs: Inputs::from([("url".into(), exported.into())]),
            source: None,
        };
        world.run(
            &Program {
                things: vec![thing("a").value(value)],
                preamble: vec![export],
                awaits_each: true,
                ..Program::default()
            },
            options,
            None,
        )
    };
    let preview =
        || RunOptions { mode: Mode::Preview, expect_no_changes: true, ..RunOptions::default() };
    run(Value::Null, 1, RunOptions::default()).ok();
    run(Value::Unknown, 1, preview()).ok();
    run(Value::Unknown, 2, preview()).fails(&["the output `url`"]);
}

#[test]
fn secrets_survive_every_expression() {
    let secret = || Expr::Secret(Box::new(Value::from("hunter2").into()));
    let json = Expr::Json(Box::new(Expr::List(vec![Expr::Concat(vec![
        read(thing("a").urn(), "password"),
        Value::from(1).into(),
    ])])));
    let world = &mut World::new(1);
    world.up(&[thing("a").input("password", secret()), thing("b").input("derived", json)]).ok();
    let object = &world.state.current(&thing("b").urn()).unwrap().object;
    let expected = Value::from(r#"["hunter21"]"#).secret();
    assert_eq!((&object.inputs["derived"], &object.outputs["derived"]), (&expected, &expected));
}

#[test]
fn ignored_changes_triggers_and_listed_paths_decide_between_same_and_replace() {
    let world = &mut World::new(1);
    let value = || vec![PropertyPath::key("value")];
    let triggered = |trigger: i64| {
        thing("a")
            .value(2)
            .with(|it| it.options.replacement_trigger = Some(Value::from(trigger).into()))
    };
    world.up(&[thing("a").value(1)]).ok();
    assert_eq!(
        world.up(&[thing("a").value(2).with(|it| it.options.ignore_changes = value())]).ok(),
        NOTHING
    );
    assert_eq!(
        world.up(&[thing("a").value(2).with(|it| it.options.replace_on_changes = value())]).ok(),
        ["create a", "delete a"]
    );
    assert_eq!(world.up(&[triggered(1)]).ok(), NOTHING);
    assert_eq!(world.up(&[triggered(2)]).ok(), ["create a", "delete a"]);
    world.edit("a", Edit::Taint { undo: false }).unwrap();
    assert_eq!(world.up(&[triggered(2)]).ok(), ["create a", "delete a"]);
}

#[test]
fn an_option_that_misses_its_property_by_a_slip_is_warned_of() {
    let warnings = |ignored: &[&str], secret: &[&str]| {
        let thing = thing("a").input("adminPassword", Value::from("x")).with(|it| {
            it.options.ignore_changes = ignored.iter().map(|it| it.parse().unwrap()).collect();
            it.options.secret_outputs = secret.iter().map(ToString::to_string).collect();
        });
        let report = World::new(1).up(&[thing]);
        assert!(report.succeeded());
        report.text()
    };
    assert!(warnings(&["vaule[0]"], &[]).contains("did you mean `value`?"));
    assert!(warnings(&[], &["admin_password"]).contains("did you mean `adminPassword`?"));
    assert!(warnings(&[], &["value.key"]).contains("`value.key` is not secret"));
    assert_eq!(warnings(&["value", "values", "tags"], &["adminPassword", "token"]), "");
}

#[test]
fn retaining_counts_in_the_run_that_asks_for_it() {
    let world = &mut World::new(1);
    world.up(&[thing("a")]).ok();
    assert_eq!(
        world.up(&[thing("a").fixed(1).with(|it| it.options.retain_on_delete = Some(true))]).ok(),
        ["create a"]
    );
    assert_eq!((world.destroy().ok(), world.cloud.objects.len()), (vec![], 2));
}

#[test]
fn what_goes_with_another_stays_on_record_until_that_is_gone() {
    both_ways(|world| {
        world
            .up(&[
                thing("key"),
                thing("db"),
                thing("user").within("db").needs("key").with(|it| it.cascade = true),
            ])
            .ok();
        world.refuse = Some("delete db".into());
        assert_eq!(world.destroy().fails(&["planted"]), ["refused-delete db"]);
        assert!(world.state.current(&thing("user").urn()).is_some());
        assert_eq!(world.destroy().ok(), ["delete db", "delete key"]);
        assert_eq!(world.state.entries().len(), 0);
    });
}

#[test]
fn a_container_is_deleted_even_if_its_passenger_uses_something_inside_it() {
    let world = &mut World::new(1);
    let app = thing("app").within("cluster").needs("pool").with(|it| it.cascade = true);
    world.up(&[thing("cluster"), thing("pool").within("cluster"), app]).ok();
    assert_eq!(world.destroy().ok(), ["delete pool", "delete cluster"]);
}

#[test]
fn a_container_whose_passenger_is_in_use_names_the_way_out() {
    both_ways(|world| {
        let program = |fixed| {
            let app = thing("app").within("cluster").with(|it| it.cascade = true);
            [thing("cluster").fixed(fixed).delete_first(), app, thing("user").needs("app")]
        };
        world.up(&program(1)).ok();
        world.up(&program(2)).fails(&["in use", "pend-delete", "--with-dependents"]);
        world.edit("cluster", Edit::PendDelete { with_dependents: true }).unwrap();
        world.up(&program(2)).ok();
    });
}

#[test]
fn a_components_alias_carries_its_children_also_after_a_half_finished_run() {
    let world = &mut World::new(1);
    let group =
        |type_token, name| declare(RegistrationKind::Component, type_token, name, Inputs::new());
    let child = |parent: &Registration, name| {
        let inputs = Inputs::from([("name".into(), Value::from("disk").into())]);
        let urn = stack().urn(Some(&parent.urn), crate::cloud::THING, name).unwrap();
        Registration {
            parent: Some(parent.urn.clone()),
            ..Registration::new(urn, RegistrationKind::Managed, inputs)
        }
    };
    let (old, mut new) = (group("my:index:Old", "old"), group("my:index:New", "new"));
    new.options.aliases.push(Alias::Urn(old.urn.clone()));
    let mut run = |registrations: Vec<Registration>, options| {
        world.run(&with_preamble(&[], registrations), options, None).ok()
    };
    run(vec![child(&old, "old-disk"), old], RunOptions::default());
    let mut only_parent = RunOptions::default();
    only_parent.scope.targets.push("new".into());
    assert_eq!(run(vec![child(&new, "new-disk"), new.clone()], only_parent), NOTHING);
    assert_eq!(run(vec![child(&new, "new-disk"), new], RunOptions::default()), NOTHING);
}

#[test]
fn two_resources_cannot_claim_one_entry() {
    both_ways(|world| {
        world.up(&[thing("a")]).ok();
        assert_eq!(
            world
                .up(&[thing("a"), thing("b").with(|it| it.aliases.push(thing("a").urn()))])
                .fails(&["both claim"]),
            NOTHING
        );
    });
}

#[test]
fn depending_on_a_component_means_everything_in_it() {
    for seed in 0..10 {
        let world = &mut World::new(seed);
        let member = |name| thing(name).with(|it| it.group = Some("g".into()));
        let after = thing("after").with(|it| it.options.depends_on.push(group_urn("g")));
        assert_eq!(
            world.up(&[after, member("a"), member("b").needs("a")]).ok(),
            ["create a", "create b", "create after"]
        );
        assert_eq!(world.destroy().ok(), ["delete after", "delete b", "delete a"]);
    }
}

#[test]
fn a_provider_change_replaces_its_resources_only_if_the_provider_says_so() {
    let world = &mut World::new(1);
    let config = |region: &str, token: &str| {
        Properties::from([("sim:region".into(), region.into()), ("sim:token".into(), token.into())])
    };
    world.up_with(&[thing("a")], |it| it.config = config("east", "1")).ok();
    assert_eq!(world.up_with(&[thing("a")], |it| it.config = config("east", "2")).ok(), NOTHING);
    assert_eq!(
        world.up_with(&[thing("a")], |it| it.config = config("west", "2")).ok(),
        ["create a", "delete a"]
    );
    assert_eq!(world.state.entries().len(), 2);
}

#[test]
fn an_imported_object_is_not_replaced_by_a_program_that_is_silent_on_its_protection() {
    let world = &mut World::new(1);
    let a = || thing("a").named("a").delete_first();
    world.up(&[a().with(|it| it.options.retain_on_delete = Some(true))]).ok();
    world.destroy().ok();
    let id = text(&world.cloud.objects["a"], "id").to_owned();
    world.up(&[a().protected().with(|it| it.options.import_id = Some(id))]).ok();
    assert_eq!(world.up(&[a().fixed(1)]).fails(&["imported", "state unprotect"]), NOTHING);
    assert!(world.clone().up(&[a()]).text().contains("turns its protection off"));
    let unprotected = a().fixed(1).with(|it| it.options.protect = Some(false));
    assert_eq!(world.up(&[unprotected]).ok(), ["delete a", "create a"]);
}

#[test]
fn a_provider_whose_settings_are_unknown_is_not_called_in_a_preview() {
    let settings = Inputs::from([("host".into(), read(thing("server").urn(), "id"))]);
    let provider = declare(RegistrationKind::Provider, "pulumi:providers:sim", "inner", settings);
    let user = thing("user")
        .input("invalid", Value::Null)
        .with(|it| it.options.providers.push(provider.urn.clone()));
    let (world, program) =
        (&mut World::new(1), with_preamble(&[thing("server"), user], [provider]));
    world.run(&program, RunOptions { mode: Mode::Preview, ..RunOptions::default() }, None).ok();
    assert_eq!(
        world.run(&program, RunOptions::default(), None).fails(&["`invalid`"]),
        ["create server"]
    );
}

#[test]
fn targets_leave_the_rest_alone_and_refuse_what_needs_it() {
    both_ways(|world| {
        let only =
            |name: &'static str| move |it: &mut RunOptions| it.scope.targets.push(name.into());
        world.up(&[thing("a"), thing("b").needs("a")]).ok();
        assert_eq!(
            world.up_with(&[thing("a").value(1), thing("b").needs("a").value(1)], only("b")).ok(),
            ["update b"]
        );
        assert_eq!(
            world
                .up_with(&[thing("new"), thing("b").needs("new")], only("b"))
                .fails(&["::new", "left out"]),
            NOTHING
        );
        assert_eq!(
            world.up_with(&[], only("a")).fails(&["::b uses it", "--target-dependents"]),
            NOTHING
        );
        assert_eq!(
            world.up_with(&[], only("typo")).fails(&["--target `typo` names no resource"]),
            NOTHING
        );
    });
}

#[test]
fn an_object_can_be_imported_given_up_and_taken_back() {
    let world = &mut World::new(1);
    world.up(&[thing("a").named("a").with(|it| it.options.retain_on_delete = Some(true))]).ok();
    world.destroy().ok();
    let id = text(&world.cloud.objects["a"], "id").to_owned();
    let imported = |fixed| {
        thing("a")
            .named("a")
            .fixed(fixed)
            .value(1)
            .with(|it| it.options.import_id = Some(id.clone()))
    };
    assert_eq!(world.up(&[imported(0)]).ok(), ["update a"]);
    assert_eq!(world.up(&[imported(1)]).fails(&["imported, but would be replaced"]), NOTHING);

    let external = declare(
        RegistrationKind::External(Box::new(Value::from(id.as_str()).into())),
        crate::cloud::THING,
        "a",
        Inputs::new(),
    );
    assert_eq!(
        world.run(&with_preamble(&[], [external]), RunOptions::default(), None).ok(),
        NOTHING
    );
    assert_eq!(world.destroy().ok(), NOTHING);

    let goal = |name| {
        Goal::Import(vec![ImportGoal {
            urn: thing(name).urn(),
            id: Some(id.clone()),
            default_provider: None,
            parent: None,
            provider: None,
            protect: false,
        }])
    };
    world.up_with(&[], |it| it.goal = goal("a")).ok();
    world.up_with(&[], |it| it.goal = goal("b")).fails(&["already belongs to"]);
    assert_eq!(world.up(&[thing("a").named("a").value(1)]).ok(), NOTHING);
}

#[test]
fn a_refresh_notices_drift_and_absence() {
    let (world, things) = (&mut World::new(1), [thing("a").named("a"), thing("b").named("b")]);
    world.up(&things).ok();
    world.cloud.objects.remove("b");
    world.cloud.objects.get_mut("a").unwrap().insert("value".into(), 9.into());
    assert_eq!(world.up_with(&[], |it| it.goal = Goal::Refresh).summary.unwrap().counts.refresh, 2);
    let mut ops = world.up(&things).ok();
    ops.sort();
    assert_eq!(ops, ["create b", "update a"]);
}

#[test]
fn policies_limit_concurrency_and_retry() {
    let things: Vec<Thing> = (0..30).map(|n| thing(&format!("t{n}"))).collect();
    assert_eq!(World::new(1).up_with(&things, |it| it.parallel = 5).most_at_once, 5);
    let world = &mut World::new(1);
    world.refuse = Some("create t7".into());
    let retry = Some(Retry { retries: 1, backoff: Duration::from_secs(1), on: Vec::new() });
    let report = world.up_with(&things, |it| {
        it.policies.push(Policy { scope: "sim".into(), concurrency: 2, retry, ..Policy::default() })
    });
    assert_eq!((report.most_at_once, report.ok().len()), (2, 31));
}

#[test]
fn an_error_hook_gets_another_attempt_unless_the_first_may_have_landed() {
    let ops = |fault| {
        let world = &mut World { hook_asks_retry: true, ..World::new(1) };
        let program = Program { things: vec![thing("a")], ..Program::default() };
        let report = world.run(&program, RunOptions::default(), Some((0, fault)));
        (report.succeeded(), report.ops)
    };
    assert_eq!(ops(Fault::BriefClash), (true, vec!["refused-create a".into(), "create a".into()]));
    assert_eq!(ops(Fault::ReplyLost), (false, vec!["create a".into()]));
    assert_eq!(ops(Fault::Throttled), (false, vec!["refused-create a".into(); 101]));
}

#[test]
fn depth_costs_no_stack_and_one_update_costs_no_more_in_a_big_one() {
    let one_update = |size: usize| {
        let world = &mut World { thorough: false, ..World::new(1) };
        let link = |n: usize| {
            thing(&format!("t{n}")).with(|it| {
                it.options
                    .depends_on
                    .extend(n.checked_sub(1).map(|n| thing(&format!("t{n}")).urn()))
            })
        };
        let mut chain: Vec<Thing> = (0..size).map(link).collect();
        world.up(&chain).ok();
        chain[0].value = 1;
        let changes = world.up(&chain).changes;
        assert_eq!(world.destroy().ok().len(), size);
        changes
    };
    let small_stack = std::thread::Builder::new().stack_size(256 * 1024);
    assert_eq!(small_stack.spawn(move || one_update(2000)).unwrap().join().unwrap(), one_update(2));
}
