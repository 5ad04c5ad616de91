//! Values from a Pulumi program or plugin can be sent on, and read again.
#![no_main]

use prost::Message;
use resmon_model::Limits;
use resmon_proto_pulumi::Struct;
use resmon_provider_pulumi::wire::{Accepts, decode, encode};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(wire) = Struct::decode(bytes) else { return };
    let Ok(properties) = decode(Some(&wire), &Limits::DEFAULT) else { return };
    encode(&properties, Accepts::default());
    let again = decode(Some(&encode(&properties, Accepts::ALL)), &Limits::DEFAULT).unwrap();
    for (key, value) in &properties {
        assert_eq!(again[key].has_secret(), value.has_secret());
    }
});
