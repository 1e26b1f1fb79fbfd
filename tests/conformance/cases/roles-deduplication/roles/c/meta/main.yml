dependencies: [base, {role: a, p: 1}, {role: twice}]
