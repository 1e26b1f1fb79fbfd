dependencies: [{role: group/dep, vars: {v: entry}}, {name: bare, p: 1}]
