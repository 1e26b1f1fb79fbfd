# The database
db:
    # Who logs in
    user: app-canary-user
    password: ENC[AES256_GCM,data:BE0W+DxRh2mko2Rj3TsE,iv:cwpYo2tSrbCpxR2AWbtVkhsoE++g5k6cIYXrGzJDgns=,tag:FPf+aM/RjjkTVSayQ/PrPw==,type:str]
    port: 5432 # the usual one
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
token_secret: ENC[AES256_GCM,data:DyYo9zAneFPmxRt4DQ==,iv:71Ky4VGwgLJqhsXVZJfvx8zzgeFKBqPCEz9uebif8P4=,tag:tc7Qg80xfIO4PYSEvJD9gg==,type:str]
# The end
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBQb2tHMW4zVnhTaDZuZWVW
            a2lNOUNoMWY0RDU0aUMyN3M2T0xtM252OW5zCkNmZXZrWnFaRmpCTlVtcUhEbFo4
            RllRTURGcFQzditjUmZsMUNxS0NBeDgKLS0tIHFvTHVINFkydTNPOGYrRWVab2Vx
            N3RtNllwNnhvRjJvc0VjZUl0Q1MvakkKDHOavFPqsfu+/dI2S9LlZtMI+i1tx68w
            3zFAYkABYFAogrL43TkAtsclWnRfsjfPPI0Oro36SDtRDQqpzsXRzQ==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1htvgczl4fmdtrn69qsnel7fh9ksxtfkpr5zncqdkq0htt2k44fwsr7yewc
    encrypted_regex: ^pass|_secret$
    lastmodified: "2026-12-29T05:28:39Z"
    mac: ENC[AES256_GCM,data:w//q/i6/xcQYEqtZsideCIDiiwewRbC+9paHLkmfVY2mssXYPixvkXMaDQtgIn4b7B9YSw0xwKb4YeGeu3umGpHpKWd4U4YF90DepOPO99XMI+AE8Hzs0lAIQWwrGDGaavpMRcjHc0SxqbBjWN1aTDTjtWwT046o/h3Dw0Mi0No=,iv:ZFGlE/7aIwNSC3cgYAICKBqttW7pSc8a1s9sZSQWfbc=,tag:ypJOx3Dm5fIhwzIkcmprCA==,type:str]
    mac_only_encrypted: true
    version: 3.13.1
