apiVersion: example.org/v1
kind: Sample
metadata: {name: sample}
truths: [y, Yes, ON, true, n, NO, off, False, yEs, "yes", 'no']
nothing: [~, null, NULL, nUll, "", !!null null]
integers: [0, -0, 7, +7, -7, 0644, 0o17, 0x1F, -0x1f, 0b101, 1_000, 09, 9223372036854775807]
floats: [1.5, -1.5, .5, 1., 1.0, 1e3, 1e-3, 1_0.5]
texts: [1:30, 2024-01-02, 1.2.3, 0x, 0x+1, +-1, 1e, -, -inf, +nan, ., 10Mi, 100m, "a: b", " a", "a #b", "*a", é]
tagged: [!!str 1, !!int "2", !!bool "true", !own 3]
keys: {1: a, 0x10: b, yes: c, 1.5: d, "<<": e}
twice: {a: 1, a: 2}
block: |
  one
  two
folded: >-
  one
  two
base: &base {a: 1, b: 1}
other: &other {b: 2, c: 2}
merged: {a: 0, <<: [*base, *other], c: 3}
