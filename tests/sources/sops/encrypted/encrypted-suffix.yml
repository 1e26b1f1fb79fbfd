# The database
db:
    # Who logs in
    user: app-canary-user
    password: 'canary: it''s #1'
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
token_secret: ENC[AES256_GCM,data:sYQwMKmgurFms8Am+Q==,iv:0F7NY2lqVnGzC2GZriztQoX5udWrEmmPmd25HwemUOE=,tag:dYTPawoClV+fYpNOwvTdxg==,type:str]
# The end
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBEZHNIYk9XaGhSNzlWNDFz
            Y1kxWFhPdS9zSWJaa0VJVkludW1jdnNOZ1hVCnVLUFZjOVZTQ3FVTnhEZkNmVlBk
            Kzc4cUFRWEJOWlhLdTZGSzZMRk00SUEKLS0tIHpCWlNqalFTSnJ2dll1NUNrb0w3
            UzNLTHhRcWthRGw4MVFYeXBGUlZWem8KHsqCPK19x4LOr2B0Ue/iK/BOR/tHg4xx
            C6JxZNuoEp4BbGCbMS5NoMVfy07Q7tCTus3nh1ngdUScUA1Ls/9qUw==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1htvgczl4fmdtrn69qsnel7fh9ksxtfkpr5zncqdkq0htt2k44fwsr7yewc
    encrypted_suffix: _secret
    lastmodified: "2026-12-29T05:28:38Z"
    mac: ENC[AES256_GCM,data:VUgeUSrjBLDT/d8d+vcWIKquA1ccocbjpYrrDLw1IssHnS4yQkdpU3d1WbUZVUvCINqjoRNIdjZ5DBtFaGHA/SraHK5V+BXZzAdu/DctP0QPDNinbGicCtEwdrrHjcIFNUjoV/2V5pydK93fVOSeCUZIeTZTbysNDhYXnk1VDHE=,iv:uXBIp4Tmlz+dNlINce5gX0W5UA6yiU8xeX1ZFFaHOYk=,tag:kgE6ftWy1y77bzJu3tREvA==,type:str]
    version: 3.13.1
