{order: 3}
