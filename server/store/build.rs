use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src/rules/format/stored.proto");
    let descriptors = protox::compile(["stored.proto"], ["src/rules/format"])?;
    // Any value may be a secret, so no message can be printed.
    prost_build::Config::new().skip_debug(["."]).compile_fds(descriptors)?;
    Ok(())
}
