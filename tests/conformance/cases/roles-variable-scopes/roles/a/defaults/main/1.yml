{d: a1, pd: a, folder: one}
