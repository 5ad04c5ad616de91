//! Detecting renames among too many resources to compare each with each.

use resmon_engine::{Action, Expr};
use resmon_problem::Problem;

use crate::program::{Thing, thing};
use crate::world::{Report, World};

const SIZE: i64 = 100;

fn rename(before: impl Fn(i64) -> Thing, after: impl Fn(i64) -> Thing) -> Report {
    let mut world = World { thorough: false, ..World::new(1) };
    world.up(&(0..SIZE).map(before).collect::<Vec<_>>()).ok();
    let after: Vec<_> = (0..SIZE).map(after).collect();
    let report = world.up_with(&after, |it| it.scope.detect_renames = true);
    assert!(report.length < 40 * SIZE as usize, "it took {} inputs", report.length);
    report
}

#[track_caller]
fn assert_all_moved(report: Report) {
    assert_eq!(report.steps.iter().filter(|it| it.action == Action::Move).count(), SIZE as usize);
    assert!(report.ok().is_empty());
}

#[test]
fn one_value_or_only_two_together_may_tell_them_apart() {
    let by_value = |prefix| move |n| thing(&format!("{prefix}{n}")).value(n);
    assert_all_moved(rename(by_value("old"), by_value("new")));
    let in_grid = |prefix| move |n| thing(&format!("{prefix}{n}")).value(n / 10).fixed(n % 10);
    assert_all_moved(rename(in_grid("old"), in_grid("new")));
}

#[test]
fn so_may_the_prefix_of_a_generated_name() {
    let prefixed = |age| {
        move |n| thing(&format!("{age}{n}")).input("name", Expr::GeneratedName(format!("db{n}")))
    };
    assert_all_moved(rename(prefixed("old"), prefixed("new")));
}

#[test]
fn a_chain_takes_no_survey_for_each_link() {
    let chain = |prefix| {
        move |n: i64| {
            let link = thing(&format!("{prefix}{n}")).value(n.min(1));
            if n == 0 { link } else { link.needs(&format!("{prefix}{}", n - 1)) }
        }
    };
    assert_all_moved(rename(chain("old"), chain("new")));
}

#[test]
fn like_resources_are_matched_by_name_or_not_at_all() {
    let named = |prefix| move |n| thing(&format!("{prefix}{n}"));
    assert_all_moved(rename(named("a"), |n| named("a")(n).with(|it| it.group = Some("g".into()))));

    // Only one new resource is like the old ones, which are all alike.
    let report = rename(named("old"), |n| named("new")(n).value(n));
    assert!(report.has(|it| matches!(it, Problem::AmbiguousRename { .. })));
    assert!(report.steps.iter().all(|it| it.action != Action::Move));
}
