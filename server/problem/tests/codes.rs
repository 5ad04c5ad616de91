//! Codes are a promise, so renaming a problem must not go unnoticed.

use resmon_problem::Problem;
use strum::VariantNames;

#[test]
fn the_manual_lists_every_code() {
    let manual = include_str!("../../../docs/problems.md");
    let rows = manual.lines().filter(|line| line.starts_with("| "));
    let listed: Vec<&str> = rows.flat_map(|row| row.split('`').skip(1).step_by(2)).collect();
    assert_eq!(listed, Problem::VARIANTS);
}

#[test]
fn a_diagnostic_has_its_problems_code_and_hints() {
    let error = Problem::PlanOutdated.error();
    assert_eq!(error.code(), Some("plan-outdated"));
    assert!(error.hints[0].to_string().contains("--save-plan"));
}
