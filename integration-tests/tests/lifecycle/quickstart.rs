use std::fs;
use std::process::Command;

use resmon_integration_tests::{Home, repository, resmon_bin, run};

/// Runs the program that the tests' build made, in place of the manifest's release build.
#[test]
fn the_quick_start_settles_its_cycle_with_no_daemon() {
    let (home, program) = (Home::new(), resmon_bin().with_file_name("quickstart"));
    let manifest = fs::read(repository().join("examples/quickstart/resmon.yaml")).unwrap();
    home.write("resmon.yaml", manifest);
    let up =
        |flag| home.resmon(&["up", flag, "--yes", "--", program.to_str().unwrap()]).succeeded();
    let shown = up("--stack=dev");

    let outputs = home.resmon(&["stack", "output", "--json"]).succeeded().json();
    let [web, api] = ["web", "api"].map(|name| outputs[name].as_str().unwrap());
    assert_eq!(fs::read_to_string(web).unwrap(), format!("backend = {api}\n"));
    let config = fs::read_to_string(api).unwrap();
    let key = config.strip_prefix(&format!("allow = {web}\nkey = ")).unwrap().trim_end();
    assert!(key.len() == 32 && !format!("{shown:?}").contains(key), "{shown:?}");

    up("--expect-no-changes");
    home.resmon(&["destroy", "--yes"]).succeeded();
    assert!(!home.work().join("out").exists());
}

#[test]
fn a_program_started_by_hand_says_how_to_run_it() {
    let mut program = Command::new(resmon_bin().with_file_name("quickstart"));
    run(program.env_clear()).failed_with("`resmon up`");
}
