use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=google");
    println!("cargo::rerun-if-changed=pulumirpc");
    println!("cargo::rerun-if-changed=codegen");
    let files = [
        "codegen/loader.proto",
        "pulumirpc/events.proto",
        "pulumirpc/language.proto",
        "pulumirpc/views.proto",
        "google/rpc/status.proto",
        "pulumirpc/engine.proto",
        "pulumirpc/errors.proto",
        "pulumirpc/monitor.proto",
    ];
    tonic_prost_build::configure()
        .btree_map(".")
        .generate_default_stubs(true)
        .extern_path(".google.protobuf.Struct", "crate::Struct")
        .extern_path(".google.protobuf.Value", "crate::Value")
        .compile_fds(protox::compile(files, ["."])?)?;
    Ok(())
}
