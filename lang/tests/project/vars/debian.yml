picked: 1
