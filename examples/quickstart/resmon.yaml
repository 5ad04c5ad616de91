name: quickstart
# The workspace's manifest makes this share every dependency with `cargo run --release` at its root.
command: [cargo, run, --release, --quiet, --manifest-path, ../../Cargo.toml, --bin, quickstart]
