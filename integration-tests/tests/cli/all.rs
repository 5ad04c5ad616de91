//! `--all`: several stacks in one run, and what a run on one says of its readers.

use std::fs;

use resmon_integration_tests::{Daemon, Exit, Home, Seaweed, Service, need, run};
use serde_json::{Value, json};

use crate::{PROGRAM, Shop, exits_with};

/// A folder of projects, whose resources are the scripted program's things.
struct Estate(Shop);

impl Estate {
    /// `app` reads `data`, which reads `net`. `other` stands alone.
    fn new() -> Self {
        let estate = Self(Shop(Home::new()));
        estate.set("net", json!({"vpc": "v1", "zone": "a"}));
        estate.set("data", json!({"db": "net/dev#vpc"}));
        estate.set("app", json!({"web": "data/dev#db"}));
        estate.set("other", json!({"x": "1"}));
        estate
    }

    fn deployed() -> Self {
        let estate = Self::new();
        estate.resmon("up --all --yes").succeeded();
        estate.take_log();
        estate
    }

    fn set(&self, project: &str, things: Value) {
        self.0.0.project(project, &[PROGRAM]);
        let config = format!("config: {}\n", json!({"things": things}));
        self.0.0.write(format!("{project}/resmon.dev.yaml"), config);
    }

    fn resmon(&self, line: &str) -> Exit {
        self.0.resmon(line)
    }

    fn touch(&self, file: &str) {
        self.0.0.write(file, "");
    }

    fn remove(&self, file: &str) {
        fs::remove_file(self.0.0.work().join(file)).unwrap();
    }

    /// What has been done since the last call, less what is `other`'s or `zone`'s, which may come anywhere.
    fn take_log(&self) -> Vec<String> {
        let log = self.0.read("log");
        self.touch("log");
        log.lines()
            .filter(|it| !it.contains("other") && !it.contains("zone"))
            .map(Into::into)
            .collect()
    }
}

fn events(exit: &Exit) -> Vec<Value> {
    exit.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// By project, from the last line of `--json`.
fn outcomes(exit: &Exit) -> Value {
    let last = events(exit).pop().unwrap();
    let pair = |it: &Value| (it["folder"].as_str().unwrap().to_owned(), it["outcome"].clone());
    Value::Object(last["stacks"].as_array().unwrap().iter().map(pair).collect())
}

#[test]
fn stacks_that_do_not_exist_are_previewed_applied_changed_and_destroyed_in_order() {
    let estate = Estate::new();
    let preview = events(&estate.resmon("preview --all --json").succeeded());
    let web = preview.iter().find(|it| it["stack"] == "app/dev" && it["structural"] == false);
    assert!(web.unwrap()["changes"].to_string().contains(r#"{"VALUE":"[unknown]"}"#), "{web:?}");
    assert_eq!(estate.resmon("stack ls --all --json").succeeded().json(), json!([]));

    estate.resmon("up --all --yes").succeeded();
    assert_eq!(estate.take_log(), ["create net.vpc", "create data.db", "create app.web"]);
    estate.resmon("up --all --yes --expect-no-changes").succeeded();

    estate.set("net", json!({"vpc": "v2", "zone": "a"}));
    let preview = estate.resmon("preview --all").succeeded();
    assert_eq!(preview.stdout.matches("Plan: 1 to update").count(), 3, "{preview:?}");
    estate.resmon("up --all --yes --skip-preview").succeeded();
    assert_eq!(estate.take_log(), ["update net.vpc", "update data.db", "update app.web"]);
    assert_eq!(estate.0.read("app/web.thing"), "v2");

    estate.resmon("destroy --all --yes").succeeded();
    assert_eq!(estate.take_log(), ["delete app.web", "delete data.db", "delete net.vpc"]);
    estate.resmon("destroy --all --yes").succeeded();
}

#[test]
fn a_failure_skips_only_what_depends_on_it_in_either_direction() {
    let estate = Estate::new();
    estate.touch("fail-data");
    let up = exits_with(1, estate.resmon("up --all --yes --json"));
    assert_eq!(
        outcomes(&up),
        json!({"net": "succeeded", "data": "failed", "app": "skipped", "other": "succeeded"})
    );
    estate.resmon("up --all --yes").failed_with("Left to do: app/dev, data/dev.");
    estate.remove("fail-data");
    estate.resmon("up --all --yes").succeeded();
    assert_eq!(estate.take_log(), ["create net.vpc", "create data.db", "create app.web"]);

    estate.touch("fail-data");
    let destroy = exits_with(1, estate.resmon("destroy --all --yes --json"));
    assert_eq!(
        outcomes(&destroy),
        json!({"net": "skipped", "data": "failed", "app": "succeeded", "other": "succeeded"})
    );
    assert_eq!(estate.take_log(), ["delete app.web"]);
}

#[test]
fn a_project_that_cannot_start_is_such_a_failure_too() {
    let estate = Estate::deployed();
    estate.0.0.write("data/resmon.dev.yaml", "config: [");
    let destroy = exits_with(1, estate.resmon("destroy --all --yes --json"));
    assert_eq!(
        outcomes(&destroy),
        json!({"net": "skipped", "data": "failed", "app": "succeeded", "other": "succeeded"})
    );
    let up = exits_with(1, estate.resmon("up --all --yes --json"));
    assert_eq!(
        outcomes(&up),
        json!({"net": "succeeded", "data": "failed", "app": "skipped", "other": "succeeded"})
    );
    assert_eq!(estate.take_log(), ["delete app.web"]);
}

#[test]
fn what_a_reader_has_used_is_deleted_only_once_it_has_moved_on() {
    let estate = Estate::deployed();
    estate.set("net", json!({"vpc2": "v2", "zone": "a"}));
    estate.set("data", json!({"db": "net/dev#vpc2"}));
    estate.touch("fail-data");
    for _ in 0..2 {
        estate.resmon("up --all --yes").failed_with("data/dev may still use it");
    }
    assert_eq!(estate.take_log(), ["create net.vpc2"]);
    estate.resmon("preview -C net").printed("data/dev still has earlier values of `vpc`");
    estate.remove("fail-data");
    estate.resmon("up --all --yes").succeeded();
    let log = estate.take_log();
    assert!(log[0] == "update data.db" && log.contains(&"delete net.vpc".into()), "{log:?}");
}

#[test]
fn that_holds_for_a_reader_of_a_reader_and_for_one_that_was_only_half_updated() {
    let estate = Estate::deployed();
    estate.set("net", json!({"vpc2": "v2", "zone": "a"}));
    estate.set("data", json!({"db": "net/dev#vpc2"}));
    estate.touch("fail-app");
    for _ in 0..2 {
        estate.resmon("up --all --yes").failed_with("app/dev may still use it");
    }
    assert_eq!(estate.take_log(), ["create net.vpc2", "update data.db"]);

    // It may have some of the new value by now, so going back does not make it current.
    estate.set("net", json!({"vpc": "v1", "zone": "a"}));
    estate.set("data", json!({"db": "net/dev#vpc"}));
    estate.set("app", json!({"web": "data/dev#db", "more": "1"}));
    estate.resmon("up --all --yes").failed_with("app/dev may still use it");
    assert_eq!(estate.take_log(), ["update data.db"]);
}

#[test]
fn each_stack_waits_only_for_what_it_reads() {
    let estate = Estate::new();
    estate.touch("hold-other");
    let mut up = Service::spawn(&mut estate.0.command("up --all --yes"));
    up.wait_until("finish the chain", |_| {
        estate.0.has("app/web.thing") && estate.0.has("held-other")
    });
    estate.remove("hold-other");
    up.wait().succeeded();
}

#[test]
fn stacks_that_need_each_other_are_a_located_error_and_nothing_is_applied() {
    let estate = Estate::new();
    estate.set("net", json!({"vpc": "app/dev#web"}));
    let up = exits_with(1, estate.resmon("up --all --yes --json"));
    let located = events(&up)
        .into_iter()
        .filter(|it| it["source"]["line"].is_number() && it["severity"] == "error");
    let messages = Vec::from_iter(located.map(|it| it["message"].as_str().unwrap().to_owned()));
    assert_eq!(messages.len(), 3, "{up:?}");
    assert!(messages.iter().all(|it| it.contains("net/dev reads app/dev")), "{messages:?}");
    assert_eq!(estate.0.read("log"), "");
}

#[test]
fn one_plan_binds_all_the_stacks_or_none_is_applied() {
    let estate = Estate::new();
    estate.resmon("preview --all --save-plan all.json").succeeded();
    estate.resmon("up -C net --yes --plan ../all.json").failed_with("add --all");
    estate.set("other", json!({"x": "2"}));
    estate.resmon("up --all --yes --plan all.json").failed_with("does not hold for other/dev");
    estate.set("other", json!({"x": "1"}));
    estate.set("extra", json!({}));
    exits_with(2, estate.resmon("up --all --yes --plan all.json")).printed("no plan for extra/dev");
    assert_eq!(estate.0.read("log"), "");

    estate.0.0.write(".resmonignore", "extra/\n");
    estate.resmon("up --all --yes --plan all.json").succeeded();
    assert_eq!(estate.0.read("app/web.thing"), "v1");
    estate.resmon("up --all --yes --plan all.json").failed_with("the state has moved");
}

#[test]
fn a_run_on_one_stack_names_the_readers_of_what_it_changes_or_removes() {
    let estate = Estate::deployed();
    estate.set("net", json!({"vpc": "v1", "zone": "b"}));
    let unread = estate.resmon("up -C net --yes").succeeded();
    assert!(!unread.stderr.contains("data/dev"), "{unread:?}");
    estate.set("net", json!({"vpc": "v2"}));
    for line in ["preview -C net", "up -C net --yes"] {
        estate.resmon(line).succeeded().printed("data/dev has read `vpc`, which this changes");
    }
    estate
        .resmon("destroy -C net --preview-only")
        .printed("data/dev has read `vpc`, which this removes");

    estate.set("data", json!({"db": "on its own"}));
    estate.resmon("up -C data --yes").succeeded().printed("app/dev has read `db`");
    let unread = estate.resmon("destroy -C net --yes").succeeded();
    assert!(!unread.stderr.contains("data/dev"), "{unread:?}");
}

#[test]
fn a_destroy_does_not_guess_the_order_of_a_stack_that_no_run_has_recorded() {
    let (estate, elsewhere) = (Estate::deployed(), Estate::new());
    for project in ["net", "data"] {
        let export =
            estate.resmon(&format!("stack export -C {project} --show-secrets")).succeeded();
        elsewhere.0.0.write("state.json", export.stdout);
        elsewhere.resmon(&format!("stack import -C {project} --file ../state.json")).succeeded();
    }
    elsewhere.resmon("destroy --all --yes").failed_with("nothing records what data/dev reads");
    assert_eq!(estate.0.read("log"), "");
    elsewhere.resmon("destroy --all --yes --run-program").succeeded();
    assert_eq!(estate.take_log(), ["delete data.db", "delete net.vpc"]);
}

#[test]
fn two_runs_that_overlap_take_turns_and_one_that_cannot_wait_changes_nothing() {
    let estate = Estate::new();
    estate.touch("hold-net");
    let mut holder = Service::spawn(&mut estate.0.command("up -C net --yes"));
    holder.wait_until("take the lock", |_| estate.0.has("held-net"));
    exits_with(3, estate.resmon("up --all --yes")).printed("net/dev is in use");
    assert_eq!(estate.resmon("stack ls --all --json").json().as_array().unwrap().len(), 1);

    let patient = || Service::spawn(&mut estate.0.command("up --all --yes --lock-timeout 4m"));
    let waiting = [patient(), patient(), patient()];
    estate.remove("hold-net");
    for mut run in waiting.into_iter().chain([holder]) {
        run.wait().succeeded();
    }
    assert_eq!(estate.take_log(), ["create net.vpc", "create data.db", "create app.web"]);
}

#[test]
fn an_interrupt_stops_every_stack_and_the_same_command_finishes() {
    let estate = Estate::new();
    estate.touch("hold-data");
    let mut up = Service::spawn(&mut estate.0.command("up --all --yes"));
    up.wait_until("reach the middle", |_| estate.0.has("held-data"));
    up.interrupt();
    up.wait_until("hear of it", |it| it.stderr().contains("because it was cancelled"));
    estate.remove("hold-data");
    exits_with(130, up.wait());
    assert!(!estate.0.has("app/web.thing"));
    estate.resmon("up --all --yes").succeeded();
    assert_eq!(estate.take_log(), ["create net.vpc", "create data.db", "create app.web"]);
}

#[test]
fn what_would_make_a_run_mean_two_things_is_refused() {
    let estate = Estate::deployed();
    let refused = |line: &str, why: &str| exits_with(2, estate.resmon(line)).printed(why);
    refused("up --all --yes --target web", "--target is for one project");
    refused("up --all --yes --stack net/dev", "a bare name");
    refused("up --all", "needs confirmation");
    estate.resmon("up --all --yes --stack prod").failed_with("add --create");
    estate.resmon("stack init prod -C net").succeeded();
    estate.resmon("stack select prod -C net").succeeded();
    refused("destroy --all --yes", "say which is meant with --stack");

    estate.0.0.write("copy/resmon.yaml", estate.0.read("app/resmon.yaml"));
    refused("up --all --yes --stack dev", "both the project `app`");
    estate.0.0.write("copy/resmon.yaml", "name: copy\ncommand: 'false'\nstore: ../elsewhere\n");
    refused("up --all --yes --stack dev", "one run needs one store");
    assert_eq!(estate.0.read("log"), "");
}

/// Kills `line` the first time that it passes each crash point, then the second time, and so on.
/// `store` has the flags for a fresh one.
fn kill_everywhere(points: &[&str], store: impl Fn() -> String + Sync) {
    let sweep = |point: &str| {
        for count in 1.. {
            let (estate, store) = (Estate::new(), store());
            fs::remove_dir_all(estate.0.0.work().join("other")).unwrap();
            estate.set("net", json!({"vpc": "v1"}));
            let mut survivals = 0;
            for (verb, things, order) in
                [("up", "v1", ["net", "data", "app"]), ("destroy", "", ["app", "data", "net"])]
            {
                let line = format!("{verb} --all --yes --lock-timeout 4m {store}");
                let doomed =
                    run(estate.0.command(&line).env("RESMON_CRASH_AT", format!("{point}:{count}")));
                survivals += usize::from(doomed.status.success());
                estate.resmon(&line).succeeded();
                let mut done = Vec::from_iter(
                    estate.take_log().iter().map(|it| it[7..it.find('.').unwrap()].to_owned()),
                );
                // An operation that was in doubt is done again.
                done.dedup();
                assert_eq!(done, order, "{verb} at {point}:{count}");
                assert_eq!(estate.0.read("app/web.thing"), things, "{verb} at {point}:{count}");
            }
            if survivals == 2 {
                assert!(count > 1, "{point} was never passed. Crash points need a debug build");
                break;
            }
        }
    };
    std::thread::scope(|scope| points.iter().for_each(|point| _ = scope.spawn(|| sweep(point))));
}

#[test]
fn the_same_command_finishes_what_a_kill_at_any_point_has_left() {
    let points = ["before-commit", "after-commit", "before-call", "after-call", "before-history"];
    kill_everywhere(&points, String::new);
}

#[test]
fn so_it_does_in_a_bucket_where_the_dead_run_still_has_every_lease() {
    let server = need!(Seaweed::shared());
    let home = Home::new();
    let key = home.write("key", "k".repeat(32)).display().to_string();
    kill_everywhere(&["after-call"], || {
        format!(
            "--key-file {key} --store {}&lease_seconds=1",
            server.new_prefix().url_at(server.port)
        )
    });
}

#[test]
fn a_daemon_lets_go_of_the_stacks_of_a_client_that_was_killed() {
    let estate = Estate::new();
    let _daemon = Daemon::start_in(&estate.0.0, |_| {});
    estate.touch("hold-data");
    let mut up = Service::spawn(&mut estate.0.command("up --all --yes"));
    up.wait_until("reach the middle", |_| estate.0.has("held-data"));
    up.kill();
    estate.remove("hold-data");
    estate.resmon("up --all --yes --lock-timeout 4m").succeeded();
    assert_eq!(estate.take_log(), ["create net.vpc", "create data.db", "create app.web"]);
}
