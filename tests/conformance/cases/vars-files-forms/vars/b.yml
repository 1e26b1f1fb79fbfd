v: b in vars
