command: [node, --import, tsx, main.ts]
