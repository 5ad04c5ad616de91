//! A plan file that can be read is written and read again unchanged.
#![no_main]

use resmon_engine::Plan;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(plan) = Plan::from_bytes(bytes) {
        let written = plan.to_bytes();
        assert_eq!(Plan::from_bytes(&written).unwrap().to_bytes(), written);
    }
});
