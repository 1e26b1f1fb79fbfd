# The database
db:
    # Who logs in
    user: app-canary-user
    password: 'canary: it''s #1'
    port: ENC[AES256_GCM,data:5SOW2g==,iv:9/owuyR/98Og0vs02gqVo6iz6j6dCdS5uiWuVe9NSpw=,tag:onjHdBo8fGeEfGiisUs/HA==,type:int] # the usual one
    replicas:
        # The first is nearest
        - ENC[AES256_GCM,data:JLoERtFJxCSxk8sJQpM=,iv:uWNt7GkmPx9ShTGVONlzRXTrWCMTmcRG7w2tPz5lTRI=,tag:+UDuFZHAQK85ek9p0XR7Pw==,type:str]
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
marked: ENC[AES256_GCM,data:ClfH88ClBAgUWx0LAw==,iv:o1uCKt/RlTt3KI+o9Ko/nqhMtmm/iIq5kC2qJvXowYE=,tag:h7bPJREHZ38S5orG+Rmdkw==,type:str]
# sops:plain
open:
    inner: visible-value
region_unencrypted: eu-north
token_secret: canary-suffix
# The end
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBYSjBXNmJDVGYwVEtLNXc1
            REp6SENvdDJkYWI1VktQb0s3T2lrN1E1NkdJCnphTkVPY3dwejBrY2hhaStINmVU
            L3J2ZEVaZFYzLzVvRWo4QXRjYmxiMkkKLS0tIHJqa1hEN3ByQk5sL3FjZlJZcnZS
            Zjgza2hRS2U2Sm8vRXdDVFBIa1BhODgKuU4HG+bN9lJARoaanwDoK1YDqKPbIc/W
            oSkVLP5EYtbqt0ZJH2L2ycauBmaN5n1b0iTkHuaDq7GSIPDhgUg1UA==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1htvgczl4fmdtrn69qsnel7fh9ksxtfkpr5zncqdkq0htt2k44fwsr7yewc
    encrypted_comment_regex: sops:enc|is nearest|usual one
    lastmodified: "2026-12-29T05:28:40Z"
    mac: ENC[AES256_GCM,data:pYoYkqgqYoJA7nc9Bui/oPv13/yG3SfqYYGc+Ahub/nEBduzNSr7bcE+GAbEAQjDueeMRinDRT+KEwq4oAPWT44hdrOrXBSvAEe7TtkDwWe5KMM9pgc3nam0V+0vVIeyy/AO7/DSPuprODTL8qShvgWo69GWi6Q3iqiOz8TJcjQ=,iv:uD8YX57d3+KRU8cblb3INShOcpxGbd4xrt+/ngxCTnA=,tag:m2uxIu/b267G8CHbhE1UhQ==,type:str]
    version: 3.13.1
