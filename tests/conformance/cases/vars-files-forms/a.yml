{v: a, next: chained.json}
