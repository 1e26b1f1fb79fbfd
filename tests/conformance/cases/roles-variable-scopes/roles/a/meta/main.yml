dependencies: [{role: dep, dep: param}]
