//! New provider settings, and whether they reach the same objects.

use std::sync::Arc;

use resmon_engine::edit::Edit;
use resmon_engine::{
    Goal, Inputs, Mode, ProgramMessage, ProviderChange, Registration, RegistrationKind, RunOptions,
};

use crate::cloud::{TF_FILE, TF_THING};
use crate::program::{Program, Thing, deferred, read, stack, thing};
use crate::world::{NOTHING, World, both_ways};

const STOP: [&str; 3] = ["`server`", "--provider-change=same-place", "--provider-change=move"];

fn set(world: &mut World, key: &str, value: &str) {
    world.config.insert(format!("tf-sim:{key}"), value.into());
}

fn deployed(world: &mut World, type_token: &'static str, names: &[&str]) -> Vec<Thing> {
    let things = Vec::from_iter(names.iter().map(|name| thing(name).of(type_token).named(name)));
    set(world, "server", "home");
    world.up(&things).ok();
    things
}

fn moving(options: &mut RunOptions) {
    options.scope.provider_change = Some(ProviderChange::Move);
}

#[test]
fn a_namesake_on_another_server_is_never_touched() {
    both_ways(|world| {
        let things = deployed(world, TF_THING, &["db"]);
        let mut theirs = world.cloud.clone();
        theirs.foreign.insert("db".into());
        *world.place("theirs") = theirs;
        set(world, "server", "theirs");
        assert_eq!(world.up(&[things[0].clone().value(1)]).fails(&STOP), NOTHING);
        assert_eq!(world.destroy().ok(), ["delete db"]);
        assert!(world.cloud.objects.is_empty());
    });
}

#[test]
fn a_new_name_for_the_server_takes_the_users_word_once() {
    both_ways(|world| {
        let things = deployed(world, TF_THING, &["db"]);
        set(world, "server", "home.example");
        assert_eq!(world.up(&things).fails(&STOP), NOTHING);
        let same = |it: &mut RunOptions| it.scope.provider_change = Some(ProviderChange::SamePlace);
        assert_eq!(world.up_with(&things, same).ok(), NOTHING);
        assert_eq!(world.up(&things).ok(), NOTHING);
    });
}

#[test]
fn a_random_id_that_is_found_shows_the_same_place() {
    both_ways(|world| {
        world.cloud.id_salt = Some(7);
        let things = deployed(world, TF_THING, &["db"]);
        set(world, "server", "home.example");
        assert_eq!(world.up(&things).ok(), NOTHING);
        set(world, "server", "away");
        assert_eq!(world.up(&things).fails(&STOP), NOTHING);
    });
}

#[test]
fn a_random_id_shows_nothing_if_the_provider_does_not_look_it_up() {
    both_ways(|world| {
        world.cloud.id_salt = Some(7);
        let things = deployed(world, TF_FILE, &["file"]);
        *world.place("theirs") = world.cloud.clone();
        set(world, "server", "theirs");
        assert_eq!(world.up(&things).fails(&STOP), NOTHING);
    });
}

#[test]
fn a_move_creates_there_and_then_deletes_here() {
    both_ways(|world| {
        let things = deployed(world, TF_THING, &["db"]);
        set(world, "server", "away");
        world.refuse = Some("delete db".into());
        let ops = world.up_with(&things, moving).fails(&["planted"]);
        assert_eq!(ops, ["create db", "refused-delete db"]);
        assert_eq!(world.up(&things).ok(), ["delete db"]);
        assert_eq!((world.cloud.objects.len(), world.place("away").objects.len()), (0, 1));
    });
}

#[test]
fn what_only_a_dead_server_holds_can_be_forgotten() {
    let world = &mut World::new(1);
    let things = deployed(world, TF_THING, &["db"]);
    set(world, "server", "away");
    world.cloud.unreadable = true;
    assert_eq!(world.up_with(&things, moving).fails(&["access denied"]), ["create db"]);
    let provider = world.state.entries().find(|it| it.urn.is_provider()).unwrap().urn.clone();
    world.edit(provider.as_str(), Edit::ForgetReplaced { force: false }).unwrap();
    assert_eq!(world.up(&things).ok(), NOTHING);
    assert_eq!(world.destroy().ok(), ["delete db"]);
    assert_eq!((world.cloud.objects.len(), world.place("away").objects.len()), (1, 0));
}

#[test]
fn a_rotated_token_is_used_at_once_by_every_kind_of_run() {
    for goal in [Goal::Up, Goal::Refresh, Goal::Destroy] {
        let world = &mut World::new(1);
        set(world, "token", "old");
        let things = deployed(world, TF_THING, &["db"]);
        world.withdrawn.insert("old".into());
        set(world, "token", "new");
        let report = world.up_with(&things, |it| it.goal = goal);
        assert!(report.succeeded() && report.reads.contains(&"db".into()), "{}", report.text());
    }
}

#[test]
fn an_account_with_none_of_the_objects_stops_up_and_destroy_until_a_refresh() {
    both_ways(|world| {
        let things = deployed(world, TF_THING, &["a", "b", "c"]);
        world.account = Some("empty".into());
        let entries = world.state.entries().len();
        assert_eq!(world.up(&things).fails(&["`resmon refresh`"]), NOTHING);
        assert_eq!(world.destroy().fails(&["`resmon refresh`"]), NOTHING);
        assert_eq!(world.state.entries().len(), entries);
        world.up_with(&[], |it| it.goal = Goal::Refresh).ok();
        assert_eq!(world.up(&things).ok().len(), 3);
    });
}

#[test]
fn an_empty_account_is_noticed_in_a_later_pass_if_the_first_read_nothing() {
    both_ways(|world| {
        let things = deployed(world, TF_THING, &["a", "b", "c"]);
        world.account = Some("empty".into());
        let renamed =
            thing("d").of(TF_THING).named("a").with(|it| it.aliases.push(things[0].urn()));
        let entries = world.state.entries().len();
        let report = world.up_with(&[renamed, things[1].clone()], |it| {
            it.mode = Mode::Apply;
            it.until_stable = true;
            it.scope.skip_refresh = true;
        });
        assert_eq!(report.fails(&["`resmon refresh`"]), NOTHING);
        assert_eq!(world.state.entries().len(), entries);
    });
}

#[test]
fn a_link_that_changes_a_providers_place_is_judged_and_not_dropped() {
    let provider = stack().urn(None, "pulumi:providers:tf-sim", "own").unwrap();
    let db = thing("db").of(TF_THING).named("home.example");
    let db = db.with(|it| it.options.providers.push(provider.clone()));
    let settings = Inputs::from([("server".into(), deferred(read(db.urn(), "name")))]);
    let registration = Registration::new(provider, RegistrationKind::Provider, settings);
    let preamble = vec![ProgramMessage::Register(Arc::new(registration), None)];
    let program = Program { things: vec![db], preamble, ..Program::default() };
    let report = World::new(1).run(&program, RunOptions::default(), None);
    assert_eq!(report.fails(&STOP), ["create db"]);
}
