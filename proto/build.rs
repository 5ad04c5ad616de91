use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=resmon");
    let files = ["resmon/v1/monitor.proto", "resmon/v1/schemas.proto", "resmon/v1/stacks.proto"];
    let descriptors = protox::compile(files, ["."])?;
    fs::write(
        PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin"),
        descriptors.encode_to_vec(),
    )?;
    let mut config = tonic_prost_build::Config::new();
    config.enable_type_names();
    tonic_prost_build::configure()
        .codec_path("crate::Codec")
        .btree_map(".")
        .boxed(".resmon.v1.ClientMessage.kind.open")
        .boxed(".resmon.v1.ClientMessage.kind.register")
        .boxed(".resmon.v1.Step.particulars")
        .compile_fds_with_config(descriptors, config)?;
    Ok(())
}
