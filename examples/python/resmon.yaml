name: example-python
command: [python3, main.py]
