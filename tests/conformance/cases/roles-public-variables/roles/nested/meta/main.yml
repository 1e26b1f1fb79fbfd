dependencies: [dep]
