//! A type in Terraform's notation, a newline, and a provider's value as MessagePack or JSON.
//! A value that fits its type can be sent back, and is read again unchanged.
#![no_main]
// The codec is private to its crate, so its files are compiled here, and not all their code is used.
#![allow(dead_code)]

#[path = "../../server/provider-terraform/src/codec.rs"]
mod codec;
#[path = "../../server/provider-terraform/src/data.rs"]
mod data;
#[path = "../../server/provider-terraform/src/json.rs"]
mod json;
#[path = "../../server/provider-terraform/src/measure.rs"]
mod measure;
#[path = "../../server/provider-terraform/src/notation.rs"]
mod notation;
#[path = "../../server/provider-terraform/src/schema.rs"]
mod schema;

mod plugin {
    #[derive(Clone, Copy)]
    pub enum Protocol {
        V5,
        V6,
    }
}

use resmon_model::Limits;
use resmon_proto_terraform::Encoded;

use crate::schema::Type;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(newline) = bytes.iter().position(|&byte| byte == b'\n') else { return };
    let Ok(shape) = Type::parse(&bytes[..newline]) else { return };
    assert_eq!(Type::parse(shape.notation().as_bytes()).unwrap(), shape);
    let value = || bytes[newline + 1..].to_vec();
    for (msgpack, json) in [(value(), Vec::new()), (Vec::new(), value())] {
        let encoded = Encoded { msgpack, json };
        measure::size(&encoded, &Limits::DEFAULT);
        measure::small_part(&encoded, &Limits::DEFAULT);
        _ = codec::transcode(&encoded);
        if let Ok(data) = codec::decode(Some(&encoded), &shape) {
            let written = codec::encode(&data);
            assert_eq!(codec::encode(&codec::decode(Some(&written), &shape).unwrap()), written);
        }
    }
});
