{e: play yaml, d: play yaml}
