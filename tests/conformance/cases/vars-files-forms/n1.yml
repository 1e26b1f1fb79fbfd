h: one
