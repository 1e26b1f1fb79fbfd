{order: 1, one: 1}
