config: {a: 1, b: {x: 1}}
only: first
