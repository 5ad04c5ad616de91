name: example-go
command: [go, run, .]
