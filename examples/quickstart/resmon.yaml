name: quickstart
# With the workspace's manifest and this flag, it shares every dependency with the README's build.
command: [cargo, run, --quiet, --no-default-features, --manifest-path, ../../Cargo.toml, --bin, quickstart]
