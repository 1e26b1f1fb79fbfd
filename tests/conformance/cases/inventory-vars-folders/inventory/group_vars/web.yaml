{c: inventory web, e: inventory web, f: inventory web}
