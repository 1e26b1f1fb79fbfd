{a: od, b: od, c: od, d: od, e: od, f: od}
