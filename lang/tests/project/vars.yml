n: 5
s: "5"
word: text
key: word
nothing: null
flag: true
names: [a, b]
empty: []
base: {a: {x: 1, l: [1, 2]}, b: 1}
over: {a: {y: 2, l: [2, 3]}, c: 3}
users:
  - {name: backup, uid: 3, team: ops, admin: true, keys: [k1, k2], home: {dir: /b}}
  - {name: Cron, uid: 1, team: dev, keys: []}
  - {name: app, uid: 2, team: ops, admin: false, keys: [k3]}
partly: {good: fine, bad: "{{ nope }}"}
selfish: {a: 1, b: "{{ selfish.a + 1 }}"}
ping: "{{ pong }}"
pong: "{{ ping }}"
broken: "{{ 1 / 0 }}"
who: "{{ inventory_hostname }}!"
sum: "{{ n + 1 }}"
maybe: "{{ nope | default(omit) }}"
holes: {keep: 1, drop: "{{ omit }}", list: [1, "{{ omit }}"]}
keyed: {"{{ word }}": 1}
literal: !unsafe "{{ n }}"
unsafe_number: !unsafe 12
list_text: "[1, 2]"
json_text: "{{ base | to_json }}"
test_text: n == 6
day: 2020-02-03
moment: 2020-02-03 04:05:06
zoned: 2020-02-03T04:05:06.5+01:00
anchored: &anchored {a: 1, b: 2}
merged: {c: 3, <<: [*anchored, {a: 9, d: 4}], b: 5}
scalars: [yes, No, y, 0644, 0o644, 0x1F, 0b101, 1_000, 089, +7, 1.30, 1., .5, -.5, 1e3, 1.0e+3, 1.2.3, 22:22, 80:80, 1:30.5, ~, !!str 12, !!float 3, _1, 0., 2020-1-1]
mv_a__list: [1]
mv_b__list: [2]
mv_a__map: {x: [1], y: 1}
mv_b__map: {x: [2]}
ok_result: {changed: true, failed: false}
loop_result: {results: [{changed: false}, {changed: true}], skipped: false}
sealed: !vault |
          $ANSIBLE_VAULT;1.1;AES256
          62366262383738643334316363336435636535373633396635623031656262306631383336616364
          3563326363376162633665303833346361396366656136300a633033646163656237366237316566
          66323262653561336131623562323261643437633165393930623238326530303461353035663933
          3332663339373830340a366133653136373063386231653164366136393834333661376233353963
          6439

