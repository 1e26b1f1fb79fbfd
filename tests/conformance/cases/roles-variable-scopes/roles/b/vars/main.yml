{v: b}
