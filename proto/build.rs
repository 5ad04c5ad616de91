use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=resmon");
    let descriptors =
        protox::compile(["resmon/v1/monitor.proto", "resmon/v1/stacks.proto"], ["."])?;
    fs::write(
        PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin"),
        descriptors.encode_to_vec(),
    )?;
    tonic_prost_build::configure()
        .btree_map(".")
        .boxed(".resmon.v1.ClientMessage.kind.open")
        .boxed(".resmon.v1.ClientMessage.kind.register")
        .compile_fds(descriptors)?;
    Ok(())
}
