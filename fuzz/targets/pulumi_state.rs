//! A deployment that can be imported can be exported and imported again.
#![no_main]

use resmon_model::StackName;
use resmon_pulumi_state::{Import, Passphrase, Secrets, count_resources, export, import};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (stack, passphrase) = (StackName::new("shop", "dev").unwrap(), Passphrase::default());
    let (passphrase, limits, memory) = (&passphrase, Default::default(), 1 << 30);
    let target = Import { stack: &stack, passphrase, salt: [0; 32], version: 1, limits, memory };
    _ = count_resources(bytes);
    if let Ok(state) = import(bytes, &target) {
        let written = export(&state, &stack, Secrets::Plain { salt: None }).unwrap();
        import(&written, &target).unwrap();
    }
});
