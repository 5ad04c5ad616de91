command: [cargo, run, --quiet]
