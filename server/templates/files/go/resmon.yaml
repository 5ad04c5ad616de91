command: [go, run, .]
