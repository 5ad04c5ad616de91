//! Commands that each host their own server, and share a home.

use resmon_integration_tests::{Home, Service, resmon_bin};

#[test]
fn twenty_commands_race_to_make_one_store_and_deploy_to_it() {
    let (home, program) = (Home::new(), resmon_bin().with_file_name("quickstart"));
    let projects = (0..20).map(|n| home.project(&format!("shop{n}"), &[program.to_str().unwrap()]));
    let projects = Vec::from_iter(projects);
    for extra in [None, Some("--expect-no-changes")] {
        let up = |project| {
            Service::spawn(home.command().args(["up", "--yes"]).args(extra).current_dir(project))
        };
        for mut command in Vec::from_iter(projects.iter().map(up)) {
            command.wait().succeeded();
        }
    }
    for project in projects {
        assert_eq!(project.join("out").read_dir().unwrap().count(), 2);
    }
}
