{v: a, pv: a}
