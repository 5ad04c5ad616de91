name: example-terraform
command: [python3, main.py]
