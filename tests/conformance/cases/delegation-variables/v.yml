iv: 1
