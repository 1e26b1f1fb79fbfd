{b: ov, e: ov}
