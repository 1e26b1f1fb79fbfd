dep: 1
