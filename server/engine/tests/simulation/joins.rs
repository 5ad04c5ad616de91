//! Dependents of a large component share one list of edges, and behave as if each had its own.

use std::collections::BTreeSet;

use resmon_engine::{DeleteBeforeCreate, Goal, RunOptions};
use resmon_model::State;

use crate::history::History;
use crate::oracles::run_checked;
use crate::program::{Thing, group_urn, thing};
use crate::random::for_each_seed;
use crate::user::{converge, settle_doubts, tear_down_by_hints};
use crate::world::{NOTHING, World};

const SIZE: usize = 70;

fn part(number: usize) -> Thing {
    thing(&format!("part{number}")).with(|it| it.group = Some("net".into()))
}

fn user(number: usize) -> Thing {
    thing(&format!("user{number}")).with(|it| it.options.depends_on.push(group_urn("net")))
}

fn program(parts: usize, users: usize) -> Vec<Thing> {
    (0..parts).map(part).chain((0..users).map(user)).collect()
}

fn deployed(seed: u64) -> World {
    let mut world = World { thorough: false, ..World::new(seed) };
    assert_before(&world.up(&program(SIZE, SIZE)).ok(), "create part", "create user");
    world
}

#[track_caller]
fn assert_before(ops: &[String], earlier: &str, later: &str) {
    let last = ops.iter().rposition(|op| op.starts_with(earlier)).unwrap();
    assert!(last < ops.iter().position(|op| op.starts_with(later)).unwrap(), "{ops:?}");
}

#[test]
fn no_pattern_picks_out_a_join() {
    let mut world = deployed(1);
    let mut options = RunOptions { goal: Goal::Destroy, ..RunOptions::default() };
    (options.scope.targets, options.scope.target_dependents) = (vec!["*internal*".into()], true);
    assert_eq!(world.run(&Default::default(), options, None).ok(), NOTHING);
}

#[test]
fn edges_grow_with_the_resources_and_order_both_creates_and_deletes() {
    for seed in 0..3 {
        let mut world = deployed(seed);
        let edges: usize = world.state.entries().map(|it| it.edges.dependencies.len()).sum();
        assert!(edges < 4 * SIZE, "{edges}");
        assert_eq!(world.up(&program(SIZE, SIZE)).changes, 0);
        assert_before(&world.destroy().ok(), "delete user", "delete part");
        assert_eq!(world.state.entries().len(), 0);
    }
}

#[test]
fn a_dropped_dependent_goes_before_a_member_that_is_dropped_with_it() {
    for seed in 0..8 {
        let mut world = deployed(seed);
        let mut early = world.clone();
        let (fewer, expected) = (program(SIZE - 1, SIZE - 1), ["delete user69", "delete part69"]);
        assert_eq!(world.up(&fewer).ok(), expected);
        assert_eq!(world.state.joins().len(), 1);

        let first = |it: &mut RunOptions| {
            it.scope.delete_before_create = Some(DeleteBeforeCreate::Always);
        };
        let ops = early.up_with(&[program(SIZE - 1, 0), vec![user(99)]].concat(), first).ok();
        assert_before(&ops, "delete user", "delete part69");
        assert_before(&ops, "delete part69", "create user99");
    }
}

#[test]
fn targets_see_the_dependents_and_not_the_join() {
    let mut world = deployed(1);
    let destroy_part = |it: &mut RunOptions| {
        (it.goal, it.scope.targets) = (Goal::Destroy, vec!["part3".into()]);
    };
    assert_eq!(world.up_with(&[], destroy_part).fails(&["Thing::user"]), NOTHING);
    let only_user = |it: &mut RunOptions| it.scope.targets = vec!["user0".into()];
    assert_eq!(world.up_with(&program(SIZE + 1, SIZE), only_user).fails(&["part70"]), NOTHING);

    let ops = world.up_with(&[], |it| (destroy_part(it), it.scope.target_dependents = true).0).ok();
    assert_before(&ops, "delete user", "delete part3");
    assert_eq!((ops.len(), world.state.joins().len()), (SIZE + 1, 0));
}

/// Whatever comes after all of a group depends on it.
fn depend_on_groups(things: &mut [Thing]) {
    let has_callbacks = things.iter().any(|it| it.inside.is_some());
    let groups: Vec<_> = things.iter().map(|it| it.group.clone()).collect();
    for (index, thing) in things.iter_mut().enumerate() {
        let (before, rest) = groups.split_at(index);
        let whole = before.iter().filter(|it| !rest.contains(it) && !has_callbacks).flatten();
        thing.options.depends_on = whole.map(|name| group_urn(name)).collect();
    }
}

fn edges_by_name(state: &State) -> BTreeSet<(String, String)> {
    let name = |id| state.entry(id).unwrap().urn.to_string();
    let entries = state.entries().filter(|entry| !entry.is_join());
    entries.flat_map(|it| state.dependents(it.id).map(|user| (name(user), name(it.id)))).collect()
}

#[test]
fn histories_with_joins_converge_to_the_edges_that_they_would_have_without() {
    for_each_seed(0..100, |seed| {
        let (mut history, mut world) = (History::new(seed), World::new(seed));
        history.program.awaits_each = false;
        world.most_unjoined = Some(0);
        for _ in 0..6 {
            depend_on_groups(&mut history.program.things);
            let (options, fault) = (history.options(), history.fault());
            run_checked(&mut world, &history.program, options, fault);
            settle_doubts(&mut world);
            tear_down_by_hints(&mut world.clone(), &history.program);
            history.edit();
        }
        depend_on_groups(&mut history.program.things);
        converge(&mut world.clone(), &history.program);
        if world.run(&history.program, RunOptions::default(), None).succeeded() {
            let joined = edges_by_name(&world.state);
            world.most_unjoined = None;
            assert_eq!(world.run(&history.program, RunOptions::default(), None).ok(), NOTHING);
            assert_eq!((edges_by_name(&world.state), world.state.joins().len()), (joined, 0));
        }
    });
}
