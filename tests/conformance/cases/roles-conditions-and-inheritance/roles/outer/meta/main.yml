dependencies: [{role: dep, when: true}]
