{d: outer, o: outer}
