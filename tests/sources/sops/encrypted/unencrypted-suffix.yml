#ENC[AES256_GCM,data:yQX+FKhagLLuK1T+Jw==,iv:5eVEjKC03afV0oVzFO2U0n1ZX1g+lA3lHkh5XS7voWg=,tag:pE3E2rlf0qir1zjdWq++rg==,type:comment]
db:
    #ENC[AES256_GCM,data:QH1sG0uhKOVEKikf,iv:2uFWSvozXqhY01sKAzkK5GIHq9GgNIJrGt3baoif6GM=,tag:e6lsrg9SwTSITH98xDZxwQ==,type:comment]
    user: ENC[AES256_GCM,data:hgAjXlSlLB5LVki8uKyb,iv:BgHGtSSO9W+kjvcmtCreQHUkHrrmdPLo8+62MjpqdI8=,tag:sLwn80biWyysm4zIMmNdmQ==,type:str]
    password: ENC[AES256_GCM,data:W7QfTgBAJ+qieVuqjZER,iv:ipti/aNJ/5q1PSbyaqC3g8KiHIGnr3xpsrjfD2DzC6g=,tag:WyBqtN+a2t3afyii3TAMEQ==,type:str]
    port: ENC[AES256_GCM,data:gfxuUg==,iv:DY8CyvGI9La71yFHY+qXKVOcoBIZGFCUYa4/iexUNrM=,tag:ZlquPXjUKk2nGtGrSwMeIg==,type:int] #ENC[AES256_GCM,data:jUrIzroMvsT6vx9KeFY=,iv:13e6gYbiMAA/0NQv3r7y4/g1FG5WURAkGuE7Pkvy9/c=,tag:XivPXDcSIHWPDkHUnvDLwg==,type:comment]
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
certificate: ENC[AES256_GCM,data:OiKOv+W+EPzu5VMN6opCdxhXWivEKzVIdkPrur09NI4=,iv:iorCwAp7QN9pMAyQwAYN5RXBpZw6MOCW5fTl+sWn1+M=,tag:5VH6SECEBieq0LF4b6+vWg==,type:str]
indented: ENC[AES256_GCM,data:hIBit1UYDXNhVXZGnNzdLg==,iv:km2Y7kjFNgYwOVDOr5cNURrfisamHoh4c+tyC87U6Oo=,tag:IzXJaT/PHGeuGeoCDsXQTg==,type:str]
escapes: "canary\ttab \"quoted\" é \U0001F600"
templated: ENC[AES256_GCM,data:+An7Jqy/fby+nGWSV+n+dD7TmYSppMch3RTBQksovg==,iv:CqnWUCf7VQhZy1Y1yw7X031tb//G13DE/R3PKtC649Y=,tag:Pr+eKp8vZ5lJulAMMRGJdA==,type:str]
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
when: ENC[AES256_GCM,data:cSPHzsOEuHWsPg3gGvntATFohBk=,iv:AmzzVKOxzCi3CPmHx11MGnyVaMp+rO5RCGF4FqL3rfo=,tag:M2uDM1NyhsDkuzqqH+YO4w==,type:time]
day: ENC[AES256_GCM,data:JdW7c5fCGxolGh4Y1C57ebH2OJQ=,iv:2xjJ4mo7ywAe7+3D53Qt5ZtLPIGscZv7TentbGkWe5U=,tag:rRCyyKBevAwmWsIJ6uJpIw==,type:time]
empty:
    text: ""
    nothing: null
    list: []
    map: {}
base:
    size: ENC[AES256_GCM,data:1Q==,iv:mOqzPDlvBkzSRWwtWRB+onI14hLp7/8zPO+rjFftiHM=,tag:A7QAv3U8HhXV9eidd3iL6w==,type:int]
derived:
    !!merge <<:
        size: ENC[AES256_GCM,data:ZA==,iv:ksq6xEqIh+Lif4osArp1fQ5L3s/1pPWmkAonfWM1QeI=,tag:+ZgXC3UDta1SZer5UEbdaw==,type:int]
    more: ENC[AES256_GCM,data:MA==,iv:Rg9X4GHUoJOh04XiIwjd2pgoLQt/bEe+dV4yri6jn7Q=,tag:ytOf7lrdXvnU5KwEvNP9+g==,type:int]
#ENC[AES256_GCM,data:Hh4V1NVoV/gP,iv:yaymwwoLXtbZ2OYdsB7h5h5XwQ5xa48Bg2NTVH4A/4Q=,tag:Ve9yAtpCcfjX3IXRo6eW5Q==,type:comment]
marked: ENC[AES256_GCM,data:yWeKDSz5nbeXNyLQig==,iv:PAnrPNzunVQyQIjyp6W9rpw3q06/xbxmtAqu2rbTWto=,tag:oP9BASlnPmTkL2OwzqHu+A==,type:str]
#ENC[AES256_GCM,data:mapLKCUV2HMvtQ4=,iv:vHnBoIsv3PyiSbY/NSZ16whjjVnUTLX822SZI6opkXY=,tag:x2rgECTx1wwL0vghGeNbyw==,type:comment]
open:
    inner: ENC[AES256_GCM,data:dkZv8Wy8trZQi7vuNw==,iv:tqb01Y6mTVfh3WJT2m3K4Sec5J+j9n8/XQKrtv5sUKY=,tag:FsYi+uferompR3gyg+yZUQ==,type:str]
region_unencrypted: ENC[AES256_GCM,data:IiXChSBLIVs=,iv:ClHR2Ye3FhlHmpeZl3jvixCoARsDKcoTA3aKflUurHQ=,tag:UdVLa2iSmGx7OzJe41jjyQ==,type:str]
token_secret: ENC[AES256_GCM,data:Wd7aLKNOuMFsGVfVig==,iv:z99RwoavSWXyvHS8mbdX0vHCu/RjQ8ilTgWQH+Fszzg=,tag:twHBQa9Fq9iC1VCsPpYkNg==,type:str]
#ENC[AES256_GCM,data:VdVkizMmnAY=,iv:RDPrMP/aUVSjhNq4AZ3BQrH66Dm6t+CBUo0QXKoIiH0=,tag:u6vrXyfun4M88XONxf7hpA==,type:comment]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBhMCtPNzNDZ3FWYXlWdytW
            Yy9wVjAycnpZbHFDSlE3b1dvMHVyN1dZOTBjCmRlcWRzcUJYM2hxTDZaR3l5ZHMv
            NG4yWFQrRk53N1hOR0NpNlQ1UXNPakUKLS0tIDdVVzAvWEt4RWllMnNzRkVRdXg5
            WFptYmlFa3N4b0Q5OVNVT0tUWlBreTQKhgdeCJSVXwIxhbu3K4gimMKH/UhWJn9h
            n6Uv3r5BJLmtrXc49sby1YRRf3LquxaItD0ooWKGRHlm6ksq1f38jA==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1htvgczl4fmdtrn69qsnel7fh9ksxtfkpr5zncqdkq0htt2k44fwsr7yewc
    lastmodified: "2026-12-29T05:28:37Z"
    mac: ENC[AES256_GCM,data:ZjrpgznFJAUhiat6ZDYH7Q61K4/9qJ8k5gphbKDp7VVItGu3Ukas7R5HgzAFvCXkoPWtd0zYC819+KSriVWNf1GfjrFxZsfdXlK8Wpn5xbG1wOQ8UELbV2qlQ4h/tgDLwHS9t+ZOb+dsIDnr2FakRJsPkgfC2hGjCWzD0PIT950=,iv:caidzIk03xJda6zIJydWhrdfBZgmMSxaQf39U+36i4E=,tag:TdoEYPl9QDuMxkpdNk47uQ==,type:str]
    unencrypted_suffix: s
    version: 3.13.1
