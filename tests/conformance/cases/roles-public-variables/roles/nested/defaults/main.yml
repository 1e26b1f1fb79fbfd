nested: 1
