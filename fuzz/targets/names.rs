//! URNs, stack names, property paths and numbers read back as they are written.
#![no_main]

use resmon_model::{Dialect, Number, PropertyPath, SpelledStack, StackName, Urn, UrnPattern};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let stack = StackName::new("shop", "dev").unwrap();
    for urn in [Urn::parse(text), stack.address(text)].into_iter().flatten() {
        assert_eq!(Urn::parse(urn.as_str()).unwrap(), urn);
        let parts = [urn.stack(), urn.project(), urn.qualified_type(), urn.name()];
        assert_eq!(format!("urn:pulumi:{}", parts.join("::")), urn.as_str());
        _ = (urn.address(), urn.package(), urn.is_default_provider());
        UrnPattern::new(text).matches(&urn);
    }
    for dialect in [Dialect::Resmon, Dialect::Pulumi] {
        if let Ok(SpelledStack { stack, .. }) = SpelledStack::parse(text, "shop", dialect) {
            let again = SpelledStack::parse(&stack.in_full(), "other", dialect);
            assert_eq!(again.unwrap(), SpelledStack { stack, rival: None });
        }
    }
    if let Ok(path) = text.parse::<PropertyPath>() {
        assert_eq!(path.to_string().parse::<PropertyPath>().unwrap(), path);
    }
    if let Some(number) = Number::parse(text) {
        _ = (number.as_i64(), number.as_exact_float(), number.to_f64());
        assert_eq!(Number::parse(&number.to_string()), Some(number));
    }
});
