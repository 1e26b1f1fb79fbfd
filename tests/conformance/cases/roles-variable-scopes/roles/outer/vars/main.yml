{v: outer}
