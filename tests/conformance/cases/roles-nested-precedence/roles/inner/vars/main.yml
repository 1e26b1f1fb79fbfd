{a: iv, b: iv}
