config: {c: 3, b: {y: 2}}
