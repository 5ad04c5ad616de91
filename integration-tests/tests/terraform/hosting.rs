//! Finding, starting, keeping and losing a provider's process.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use resmon_integration_tests::{eventually, free_port, need, patiently, provider};
use resmon_model::Object;
use resmon_model::call::{Compare, SideEffect};
use rustix::process::{Pid, Signal, kill_process};

use crate::props;
use crate::rig::{Rig, Site, fails_with, names};

#[tokio::test]
async fn the_newest_binary_that_fits_is_chosen() {
    let site = Site::new();
    for (file, name) in [
        ("plugins/a/b/terraform-provider-x_v1.9.0_x5", "1.9"),
        ("plugins/x/1.10.0/terraform-provider-x", "1.10"),
        ("plugins/x/3.0.0/windows_386/terraform-provider-x_v3.0.0", "foreign"),
        ("plugins/terraform-provider-xy_v4.0.0", "namesake"),
        ("home/plugins/terraform-provider-x_v2.0.0", "home"),
    ] {
        site.script(file, &format!("echo 'I am {name}.' >&2"));
    }
    fails_with(site.start("x", &props! {}).await, "I am 1.10.");
    fails_with(site.start("x", &props! {"version": "1.9.0"}).await, "I am 1.9.");
    fails_with(site.start("x", &props! {"version": ">= 2"}).await, "I am home.");
    let missing = site.start("x", &props! {"version": "3.0.0"}).await;
    fails_with(missing, "(found: 1.9.0, 1.10.0, 2.0.0). Run `resmon plugin install tf-x 3.0.0`");
    fails_with(site.start("x", &props! {"version": "new"}).await, "is not a version");
    fails_with(site.start("yx", &props! {}).await, "did you mean tf-x");
}

#[tokio::test]
async fn a_source_address_chooses_among_publishers() {
    let site = Site::new();
    let (os, arch) = resmon_install::platform();
    let put = |root: &str, source: &str, version: &str| {
        let file = format!("{root}/{source}/{version}/{os}_{arch}/terraform-provider-x");
        site.script(&file, &format!("echo 'I am {source}.' >&2"));
    };
    put("plugins", "registry.terraform.io/one/x", "1.0.0");
    put("plugins", "example.com/one/x", "9.0.0");
    put("home/plugins", "registry.opentofu.org/two/x", "2.0.0");
    put("home/plugins", "registry.opentofu.org/three/x", "3.0.0");
    put("cache", "registry.opentofu.org/four/x", "4.0.0");
    let initialized = site.path(".terraform/providers/registry.opentofu.org/four/x/4.0.0");
    fs::create_dir_all(&initialized).unwrap();
    let cached = site.path(&format!("cache/registry.opentofu.org/four/x/4.0.0/{os}_{arch}"));
    symlink(cached, initialized.join(format!("{os}_{arch}"))).unwrap();

    let start = async |source: &str| site.start("x", &props! {"__source": source}).await;
    fails_with(start("registry.opentofu.org/one/x").await, "I am registry.terraform.io/one/x.");
    fails_with(start("Example.com/One/x").await, "I am example.com/one/x.");
    fails_with(start("registry.terraform.io/two/x").await, "I am registry.opentofu.org/two/x.");
    fails_with(start("four/x").await, "I am registry.opentofu.org/four/x.");
    fails_with(start("five/x").await, "five/x is not installed (found: example.com/one/x 9.0.0");
    fails_with(start("one/y").await, "is not a source address for tf-x");
    let unsaid = site.start("x", &props! {"version": "2.0.0"}).await;
    fails_with(unsaid, "several sources: three/x, two/x");
    fails_with(site.start("x", &props! {}).await, "several sources: example.com/one/x, one/x");
    fails_with(site.start("x", &props! {"version": "9.0.0"}).await, "I am example.com/one/x.");
    site.script("plugins/terraform-provider-x", "echo 'I am loose.' >&2");
    fails_with(start("five/x").await, "I am loose.");
    fails_with(start("two/x").await, "I am registry.opentofu.org/two/x.");
}

#[tokio::test]
async fn what_is_not_a_usable_provider_is_explained() {
    let site = Site::new();
    for (output, explanation) in [
        ("hello", "not a Terraform provider's handshake"),
        ("1|4|unix|/nowhere|netrpc", "protocol \"4\""),
        ("1|5|unix|/nowhere|grpc|", "took no call"),
    ] {
        site.script("plugins/terraform-provider-x", &format!("echo '{output}'"));
        fails_with(site.start("x", &props! {}).await, explanation);
    }
}

#[tokio::test]
async fn schemas_are_cached_and_a_damaged_cache_is_rebuilt() {
    let pets = need!(Site::with("random")).rig("random_pet", props! {}).await;
    let cache = fs::read_dir(pets.site.path("home/cache/schemas")).unwrap().next().unwrap();
    let cache = cache.unwrap().path();
    let (sound, inode) = (fs::read(&cache).unwrap(), cache.metadata().unwrap().ino());
    let restart = async || {
        let provider = pets.site.start("random", &props! {}).await.unwrap();
        provider.configure(&props! {}).await.unwrap();
        Rig { provider, ..pets.clone() }.create(props! {}).await.unwrap();
    };
    restart().await;
    assert_eq!(cache.metadata().unwrap().ino(), inode);

    let mut flipped = sound.clone();
    flipped[sound.len() / 2] ^= 1;
    for damaged in [&flipped, &sound[..sound.len() / 2], &[]] {
        fs::write(&cache, damaged).unwrap();
        restart().await;
        assert_eq!(fs::read(&cache).unwrap().len(), sound.len());
        assert!(fs::read(&cache).unwrap() != damaged);
    }
}

#[tokio::test]
async fn a_provider_stays_warm_until_another_binary_would_be_chosen() {
    let strings = need!(Site::with("random")).rig("random_string", props! {}).await;
    let mut next_run = Site::new();
    next_run.context.directory = strings.site.context.directory.clone();
    assert!(strings.provider.reassign(&next_run.context));
    strings.check(props! {"length": 4, "number": true}).await.unwrap();
    assert_eq!((strings.site.logged().len(), next_run.logged().len()), (0, 1));

    assert!(strings.provider.is_current(&next_run.context).await);
    let newer = strings.site.path("plugins/terraform-provider-random_v99.0.0");
    symlink(need!(provider("random")), newer).unwrap();
    assert!(!strings.provider.is_current(&next_run.context).await);
}

#[tokio::test]
async fn settings_are_checked_and_never_replace_anything() {
    let unused = props! {"host": "127.0.0.1", "port": free_port()};
    let roles = need!(Site::with("postgresql")).rig("postgresql_role", unused).await;
    let settings = props! {"version": "1", "port": "5432", "password": "swordfish", "host": "?"};
    let checked = roles.check_settings(settings).await.unwrap().inputs;
    assert!(checked["password"].has_secret() && checked["version"] == "1".into());
    fails_with(roles.check_settings(props! {"usrname": "a"}).await, "Did you mean `username`?");
    fails_with(roles.check_settings(props! {"connect_timeout": -5}).await, "connect_timeout");

    let prior = Object { inputs: props! {"host": "a"}, ..Object::default() }.into();
    let inputs = props! {"host": "b"};
    let request = Compare { urn: roles.urn.clone(), prior, inputs, ignore_changes: Vec::new() };
    let diff = roles.provider.diff_settings(request).await.unwrap();
    assert_eq!((names(&diff.changed), diff.replace), (vec!["host".into()], vec![]));
}

#[tokio::test]
async fn a_credential_is_secret_though_the_schema_does_not_say_so() {
    let nowhere = props! {"host": format!("http://127.0.0.1:{}", free_port())};
    let maps = need!(Site::with("kubernetes")).rig("kubernetes_config_map_v1", nowhere).await;
    let settings =
        props! {"token": "a-token-of-real-length", "config_context": "a-plain-name-as-long"};
    let checked = maps.check_settings(settings).await.unwrap().inputs;
    assert!(checked["token"].has_secret() && !checked["config_context"].has_secret());
}

/// A `time` provider that says who it is, and logs its calls to the run.
async fn watched_sleeps(binary: &std::path::Path) -> Rig {
    let mut site = Site::new();
    symlink(binary, site.path("real")).unwrap();
    let script = "echo $$ > pid; echo \"$PLUGIN_UNIX_SOCKET_DIR\" > sockets; exec ./real";
    site.script("plugins/terraform-provider-time", script);
    site.context.environment.insert("TF_LOG".into(), "trace".into());
    site.rig("time_sleep", props! {}).await
}

/// Starts a create that lasts an hour, and returns how it ends once `interrupt` has run.
async fn interrupted(sleeps: &Rig, interrupt: impl AsyncFnOnce()) -> (String, SideEffect) {
    let meanwhile = async {
        let began = |line: &resmon_provider::LogLine| line.text.contains("Resource Create");
        eventually("the create begins", async || sleeps.site.logged().iter().any(began)).await;
        interrupt().await;
    };
    let create = patiently("the create", sleeps.create(props! {"create_duration": "1h"}));
    let error = tokio::join!(create, meanwhile).0.unwrap_err();
    (error.message, error.side_effect)
}

#[tokio::test]
async fn cancelling_ends_a_create_and_leaves_it_in_doubt() {
    let sleeps = watched_sleeps(&need!(provider("time"))).await;
    let (_, side_effect) = interrupted(&sleeps, async || sleeps.provider.cancel().await).await;
    assert!(matches!(side_effect, SideEffect::InDoubt));
    assert!(!sleeps.provider.reassign(&sleeps.site.context));
}

#[tokio::test]
async fn a_killed_provider_leaves_its_create_in_doubt() {
    let sleeps = watched_sleeps(&need!(provider("time"))).await;
    let pid = fs::read_to_string(sleeps.site.path("pid")).unwrap().trim().parse().unwrap();
    let kill = async || kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL).unwrap();
    let (message, side_effect) = interrupted(&sleeps, kill).await;
    assert!(matches!(side_effect, SideEffect::InDoubt));
    assert!(message.contains("SIGKILL") && message.contains("Resource Create"), "{message}");
    assert!(!sleeps.provider.is_alive());

    let later = sleeps.create(props! {"create_duration": "1s"}).await.unwrap_err();
    assert!(matches!(later.side_effect, SideEffect::Nothing), "{later}");
}

#[tokio::test]
async fn a_provider_that_is_shut_down_leaves_nothing_behind() {
    let Rig { provider, site, .. } = watched_sleeps(&need!(provider("time"))).await;
    let sockets = fs::read_to_string(site.path("sockets")).unwrap();
    assert_eq!(fs::metadata(sockets.trim()).unwrap().mode() & 0o777, 0o700);
    provider.shut_down().await;
    assert!(!provider.is_alive());
    drop(provider);
    assert!(!fs::exists(sockets.trim()).unwrap());
}
