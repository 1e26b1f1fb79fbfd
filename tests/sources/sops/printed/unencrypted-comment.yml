# The database
db:
    # Who logs in
    user: app-canary-user
    password: 'canary: it''s #1'
    # the usual one
    port: 5432
    replicas:
        # The first is nearest
        - canary-replica
        # A standby
        - name: standby
          weight: 0.25
          tags:
            - a
        - - nested
          - 2
certificate: |
    canary-line-one
    canary-line-two
indented: |4-
      leading
    spaces
escapes: "canary\ttab \"quoted\" é \U0001F600"
templated: '{{ inventory_hostname }}-canary'
words:
    - "yes"
    - "no"
    - "1.10"
    - "0644"
    - "null"
    - "12:30"
    - "2001-01-01"
    - '- x'
    - a:b
    - "~"
    - ' edge'
numbers:
    - -7
    - 16
    - 1.5
    - 2
    - 1.2345675e+06
    - 1e-05
flags:
    - true
    - false
when: 2030-05-06T07:08:09Z
day: 2030-05-06T00:00:00Z
empty:
    text: ""
    nothing: null
    list: []
    map: {}
base:
    size: 3
derived:
    !!merge <<:
        size: 3
    more: 1
# sops:enc
marked: canary-marked
# sops:plain
open:
    inner: visible-value
region_unencrypted: eu-north
token_secret: canary-suffix
# The end
