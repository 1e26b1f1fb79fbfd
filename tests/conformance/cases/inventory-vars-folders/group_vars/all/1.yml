{b: play 1, c: play all, d: play all}
