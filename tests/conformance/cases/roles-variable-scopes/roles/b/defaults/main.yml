{d: b}
