//! What a program does when the engine asks: its functions, and its commands around operations.

use resmon_engine::{Computation, Expr, Goal, Mode, RunOptions};
use resmon_model::Value;

use crate::cloud::{TF_THING, text};
use crate::program::{Program, Thing, read, thing};
use crate::world::{Fault, NOTHING, Report, World, each_world};

const UPPER: u64 = 1;
/// The first item of a list, or `none` for null.
const FIRST: u64 = 2;
const FAILING: u64 = 3;

pub fn compute(Computation { key, arguments }: &Computation) -> Result<Value, String> {
    Ok(match (*key, &arguments[0]) {
        (FAILING, _) => return Err("no such function".into()),
        (_, Value::Unknown) => Value::Unknown,
        (UPPER, Value::String(text)) => text.to_uppercase().into(),
        (FIRST, Value::Null) => "none".into(),
        (FIRST, Value::List(items)) => items[0].clone(),
        other => panic!("{other:?}"),
    })
}

fn computed(key: u64, argument: Expr) -> Expr {
    Expr::Computed { key, arguments: vec![argument] }
}

fn staying(things: &[Thing]) -> Program {
    Program { things: things.into(), stays: true, ..Program::default() }
}

fn up(world: &mut World, things: &[Thing]) -> Report {
    let (mode, before_delete) = (Mode::PreviewThenApply, vec!["db".into()]);
    world.run(&staying(things), RunOptions { mode, before_delete, ..RunOptions::default() }, None)
}

#[test]
fn a_cycle_is_cut_through_a_function_of_a_given_input() {
    let program = |name: &str| {
        let label = computed(UPPER, read(thing("vm").urn(), "name"));
        [thing("vm").named(name).needs("nic"), thing("nic").named("nic").input("label", label)]
    };
    each_world(|world| {
        let report = up(world, &program("one"));
        assert_eq!(report.computations.len(), 2, "once in each pass");
        assert_eq!(report.ok(), ["create nic", "create vm"]);
        assert_eq!(text(&world.cloud.objects["nic"], "label"), "ONE");
        assert_eq!(up(world, &program("one")).ok(), NOTHING);
        assert_eq!(up(world, &program("two")).ok(), ["update nic", "create vm", "delete vm"]);
        assert_eq!(text(&world.cloud.objects["nic"], "label"), "TWO");
    });
}

#[test]
fn a_function_of_a_deferred_value_is_a_link() {
    let value = Box::new(Expr::List(vec![read(thing("pong").urn(), "id")]));
    let peer = computed(FIRST, Expr::Deferred { value, initial: Box::new(Value::Null.into()) });
    let ping = thing("ping").named("ping").input("peer", peer.clone());
    let things = [ping, thing("pong").named("pong").needs("ping")];
    each_world(|world| {
        assert_eq!(up(world, &things).ok(), ["create ping", "create pong", "update ping"]);
        let objects = &world.cloud.objects;
        assert_eq!(text(&objects["ping"], "peer"), text(&objects["pong"], "id"));
        assert_eq!(up(world, &things).ok(), NOTHING);

        // A new link starts from the source as it stands, and not from the initial value.
        let more = [things[0].clone().input("other", peer.clone()), things[1].clone()];
        assert_eq!(up(world, &more).ok(), ["update ping"]);

        world.refuse = Some("delete pong".into());
        world.destroy().fails(&["planted failure"]);
        assert_eq!(text(&world.cloud.objects["ping"], "peer"), "none");
    });
}

#[test]
fn a_function_that_fails_fails_its_step_and_a_true_cycle_is_still_explained() {
    each_world(|world| {
        let failing = thing("a").input("label", computed(FAILING, Value::Null.into()));
        assert_eq!(up(world, &[failing]).fails(&["no such function"]), NOTHING);
        let label = computed(UPPER, read(thing("b").urn(), "id"));
        let things = [thing("a").input("label", label), thing("b").needs("a")];
        assert_eq!(up(world, &things).fails(&["a.label reads", "b.id"]), NOTHING);
    });
}

fn provisioned() -> [Thing; 2] {
    let db = thing("db").of(TF_THING).named("db").with(|it| it.options.after_create = true);
    [db, thing("app").named("app").needs("db")]
}

#[test]
fn an_object_is_tainted_until_its_callback_has_succeeded() {
    each_world(|world| {
        world.refuse = Some("after-create db".into());
        assert_eq!(up(world, &provisioned()).fails(&["planted", "replaces it"]), ["create db"]);
        // A tainted object gets no callback before its delete.
        let again = ["delete db", "create db", "after-create db", "create app"];
        assert_eq!(up(world, &provisioned()).ok(), again);
        assert_eq!(up(world, &provisioned()).ok(), NOTHING);
    });
}

#[test]
fn wherever_a_run_stops_no_object_passes_for_one_that_had_its_callback() {
    let (program, mut left_tainted) = (staying(&provisioned()), 0);
    for fault in [Fault::Crash, Fault::Cancel, Fault::CommitFails, Fault::ProgramFails] {
        for step in 0..40 {
            let mut world = World::new(step as u64);
            let report = world.run(&program, RunOptions::default(), Some((step, fault)));
            let is_tainted = world.state.current(&program.urn("db")).map(|it| it.tainted);
            let was_called = report.ops.contains(&"after-create db".into());
            assert!(was_called || is_tainted != Some(false), "{fault:?} at {step}");
            left_tainted += usize::from(is_tainted == Some(true));
        }
    }
    assert!(left_tainted > 0);
}

#[test]
fn a_callback_comes_before_each_delete_of_a_live_object_and_can_stop_it() {
    let db = |fixed| [thing("db").of(TF_THING).named("db").fixed(fixed), thing("other")];
    each_world(|world| {
        up(world, &db(0)).ok();
        assert_eq!(up(world, &db(1)).ok(), ["before-delete db", "delete db", "create db"]);
        world.refuse = Some("before-delete db".into());
        assert_eq!(up(world, &db(1)[1..]).fails(&["planted failure"]), NOTHING);

        let (goal, before_delete) = (Goal::Destroy, vec!["db".into()]);
        let options = RunOptions { goal, before_delete, run_program: true, ..Default::default() };
        let mut ops = world.run(&staying(&db(1)), options, None).ok();
        ops.retain(|it| it != "delete other");
        assert_eq!(ops, ["before-delete db", "delete db"]);

        up(world, &[thing("db")]).ok();
        assert_eq!(up(world, &[thing("db").fixed(1)]).ok(), ["create db", "delete db"]);
    });
}
