{o: inner}
