use std::path::Path;

use serde_json::json;

use super::*;
use crate::testing::{context, properties, urn};

fn rules(section: serde_json::Value) -> Result<Autonaming> {
    let (mut context, _) = context(Path::new("."), &[]);
    let config = json!({KEY: section.to_string(), "shop:team": r#"{"code": "ops"}"#});
    context.config = properties(config);
    Autonaming::of(&context)
}

#[test]
fn the_narrowest_rule_applies() {
    let resources = json!({"a:index:Own": {"mode": "default"}});
    let providers = json!({"a": {"mode": "disabled", "resources": resources}, "b": {}});
    let rules = rules(json!({"mode": "verbatim", "providers": providers})).unwrap();
    let told = |address| {
        let options = rules.options(&urn(address), &[0; 32]);
        (options.map(|it| (it.mode(), it.proposed_name)), rules.repeats_names(&urn(address)))
    };
    assert_eq!(told("a:index:Own::x"), (None, false));
    assert_eq!(told("a:index:Other::x"), (Some((Mode::Disable, String::new())), true));
    assert_eq!(told("b:index:Any::x"), (Some((Mode::Enforce, "x".into())), true));
}

#[test]
fn a_pattern_gives_one_name_for_one_seed() {
    let pattern = "${project}-${stack}-${config.team.code}-${name}-${num(40)}";
    let (rules, urn) = (rules(json!({"pattern": pattern})).unwrap(), urn("a:index:T::web"));
    let name = |seed| rules.options(&urn, &[seed; 32]).unwrap().proposed_name;
    let digits = name(1).strip_prefix("shop-dev-ops-web-").unwrap().to_owned();
    assert!(digits.len() == 40 && digits.bytes().all(|byte| byte.is_ascii_digit()));
    assert!(name(1) == name(1) && name(1) != name(2) && !rules.repeats_names(&urn));
}

#[test]
fn a_mistake_is_an_error_and_never_part_of_a_name() {
    for section in [
        json!({"mode": "exact"}),
        json!({"mode": "verbatim", "pattern": "a"}),
        json!({"enforce": true}),
        json!({"patern": "a"}),
        json!({"pattern": "${nmae}"}),
        json!({"pattern": "${name"}),
        json!({"pattern": "${hex(99999999999)}"}),
        json!({"pattern": "${config.absent}"}),
    ] {
        let error = rules(section.clone()).err().unwrap_or_else(|| panic!("{section}"));
        assert!(error.message.starts_with("config `pulumi:autonaming`: "));
    }
}
