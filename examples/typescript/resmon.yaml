name: example-typescript
command: [node, --import, tsx, main.ts]
