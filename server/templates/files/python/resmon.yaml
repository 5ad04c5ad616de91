command: [python3, main.py]
