#ENC[AES256_GCM,data:3z6i+D6V21PRjN4mrw==,iv:Ih+0/RLHc2Y76cKMNQlOPj2jd7N2RmoYCJ1oyIfKUGE=,tag:VmstYpExcSHTzqAXy0+sUw==,type:comment]
db:
    #ENC[AES256_GCM,data:3yc8Og0blkvn8gVr,iv:abe+CzEooAcF2EVJehOT/w+8qEUndxW9MgDc6nlsCfM=,tag:AXdxH0grBK6gtWRDfL9/3A==,type:comment]
    user: ENC[AES256_GCM,data:5CqETIcp6D1CFzINzM6i,iv:byU84vpdvOKV04NtTBuc5SdP4BUXmZeNWH8Uz//9/d8=,tag:kIuyJe3j4qOyr4uIUgXxsw==,type:str]
    password: ENC[AES256_GCM,data:ndy2Ijnx5PNyUQl6LAjg,iv:aUr7jvKOPwPivoGvVM0yfSnWA1FEADuKnAVtXeML9GI=,tag:BPGM8D65Fds4WyObquxqVA==,type:str]
    port: ENC[AES256_GCM,data:c/Hong==,iv:eG7cvym1dDwY8TrApB03WNMiJFMFYzUX1oEN4/pvGTw=,tag:OOEJdWmnqWJ/nF+gBY4YRQ==,type:int] #ENC[AES256_GCM,data:YXUdtVjS9kACKu7uh0E=,iv:F623m31Psb+aMupMZcmyWKqjfTBl+Brx16jHRpaAknA=,tag:Pk9zDGTk5+3IaD6b5tJ8QQ==,type:comment]
    replicas:
        - ENC[AES256_GCM,data:HUIoGsLa9LAmYOT7ZCzmAP6i/Hil,iv:fBO0/PMOPiDowqWjp/BYNn9QOq58kxZTrfaxdMaAn0s=,tag:TXkazDvmxSC4jItKnCevcw==,type:comment]
        - ENC[AES256_GCM,data:fqBseyTgdKYKA8w9150=,iv:R30MHr8m2VdNkr6GucFvmoJovD4TopAmIP8AlvV6NVc=,tag:fYC32sKgIJjLuP6QMuA/bA==,type:str]
        #ENC[AES256_GCM,data:vMCWijMnGssujg==,iv:RirC09shwEpFHS7e1t3BRTkagcicxFSUNBkfcFTh/0k=,tag:k4qRlNZBiYaTdDIhB2s4SA==,type:comment]
        - name: ENC[AES256_GCM,data:WVY1LRgxuw==,iv:lwZ5ezAeJA4HZc59aDz1V01i3ygb5CD58pdH4WzGLJA=,tag:nlBWCttTbRgtAWJ4YqbR0A==,type:str]
          weight: ENC[AES256_GCM,data:gJ4R3A==,iv:8FGKlpRqQ9TjAjTpeVvbv9Te/bmM9ZHIkdTXHmYLrcY=,tag:xjN9NWHqSeIAIqyOJbz1Cw==,type:float]
          tags:
            - ENC[AES256_GCM,data:IQ==,iv:xYRyU4zw1uiX0qdf8qkmv1hQfHZhwnQ+H98EgyndVwc=,tag:oX7e+iVvjbOCtBKngN6h+Q==,type:str]
        - - ENC[AES256_GCM,data:4mmAd9um,iv:qgmTcdn7gmtmVboO13oKlFvDJT45j8kHgLfqhKQAfGU=,tag:zQs2yvuAGqQR7ws1LXuMQA==,type:str]
          - ENC[AES256_GCM,data:vg==,iv:IZkyOVUpSe3aVrRQdawjucXS4J2phb2Zvo4QRTah09Y=,tag:Y9lhibh0Eiskd7j1Nz0+1Q==,type:int]
certificate: ENC[AES256_GCM,data:sfy8mDugM9PfxDB587qCCzTs9kIZkoH8mOyui46KqMw=,iv:DHte9AgP0VDRhUL6QItX0/J5jlbUB8j2wg4ffl1QAMY=,tag:vHc/xUTqO4pmBamD6swFdQ==,type:str]
indented: ENC[AES256_GCM,data:fSrsMgzNX8twACGq+KQeww==,iv:L02cUDIusmt1RNxTXi0vOkeWo+xZaEuYIa9dKoT6ZlU=,tag:lOyZJ4oom4u45okEFmg9tQ==,type:str]
escapes: ENC[AES256_GCM,data:NIvQRMhSObfJysCrvLL6e0Is9gQD9o24aikU,iv:J0BOQ/u7mXRcU5BwQk3QlMfPffYTwTtmOA4SSbzDxoA=,tag:dxXZXN1FuxsQTCSwaaN1Rw==,type:str]
templated: ENC[AES256_GCM,data:NU+quFSdCBbo6IN2c4O2NR3rmllK6V1Jo8F/hTagiw==,iv:Z69Ixq9cw0wpdLO488+BWqx+AHombXuOVnwaIT50fI8=,tag:GBylU0eu1dGf9kqH9fjkrQ==,type:str]
words:
    - ENC[AES256_GCM,data:DRy0,iv:+EmYywOG9czG6XhfPrPgv2dkqHNHZ3qyY5TqD/CGORY=,tag:x/Qq9piYypmk6bVSRR492A==,type:str]
    - ENC[AES256_GCM,data:DKM=,iv:ihPkik+Chma9bM5noozJXz4ojm6K+bgf2luqbwu7sFU=,tag:AlzkwzuseSfQGw3OAmrnDA==,type:str]
    - ENC[AES256_GCM,data:+Qdi9Q==,iv:oSYHzeLOmv7oPv6pTRiw1gl8KpINyUyWhkRRFP0HLo4=,tag:U1wEZFZFPYdO/1vJhMb1gQ==,type:str]
    - ENC[AES256_GCM,data:6Vuejg==,iv:aeblMBR6PlinX9iTgAQSSMSa7fJVK1Z7U5c4G1yluzE=,tag:y+AqJOEFIoOJPY/3xZsyeQ==,type:str]
    - ENC[AES256_GCM,data:QTLnrg==,iv:5/OP6CzQ0WKVKl3Lrd/5+mkgScNtxQz8fl18IOWjwGk=,tag:ASOTO54okYjUSOdbbLIkaA==,type:str]
    - ENC[AES256_GCM,data:0y/qrr0=,iv:Q63Uq+m/Cq0M/Shhbvo/1mp9Zp+Jeekptdh+pn57kxs=,tag:6R4AIeCDUZChPLpr2lVUHQ==,type:str]
    - ENC[AES256_GCM,data:S2gx/nCYzcuJAA==,iv:1wy1mWuuGeFaLe8cbxfVQ9J8fBxd+47kISlThVCAtmc=,tag:oVrmJHnGyvyuIaowVoc97Q==,type:str]
    - ENC[AES256_GCM,data:kgTf,iv:pd6pJu0c1CzyoSLgQpyAzlHsihqPRhR/B64GgPTXVYQ=,tag:DUVkbOaRMcqDcQ/O9grVLw==,type:str]
    - ENC[AES256_GCM,data:sQgy,iv:DGwO8/u97+lGS15oRIcOzEO8Ghor+oVcMFfErkXuG10=,tag:eztjqIS0owSi7VQL6lAcug==,type:str]
    - ENC[AES256_GCM,data:fg==,iv:JmIiAikMo5U6xpjOrxUMBcoj6JFdBa46zMnLXVNCGW0=,tag:ZoKPD/ngSyElb/FPN42vog==,type:str]
    - ENC[AES256_GCM,data:13VADIQ=,iv:hrXB955lyfTiV100Afhd2L79iayI1Qw2r03FL22n9/Q=,tag:c0DFCnQ7F7wXuisERyqw4Q==,type:str]
numbers:
    - ENC[AES256_GCM,data:3ZI=,iv:GWz8spGHTS0YxL6t93eakVxSOF1bzQ6Q/LwHKAT5kzc=,tag:F6Wb46+2x8j8C5FyT7Yajw==,type:int]
    - ENC[AES256_GCM,data:hvY=,iv:egkQf96oW9vxU6c5HeRm/HM1j+B2Icnyh69fLMiqjKc=,tag:St+279Q7lDwmec9ybE38nA==,type:int]
    - ENC[AES256_GCM,data:T8yp,iv:MY7K47NKDoeksUrETl/dCmHZLa6dKuJcoeGATpmiL98=,tag:L9bnOGoH+YA0FKxg9hZp0w==,type:float]
    - ENC[AES256_GCM,data:mg==,iv:xJerPFwRhPYB2YwQE5KqGWHM5QVgqbBjHEmjc6lL9vU=,tag:tNA7H5O8MwOG/DHlrSTceg==,type:float]
    - ENC[AES256_GCM,data:Ip2MwTqz+qxx,iv:tWVTsQT6cGCDJC4OdjLBo9CL/BzNS/yd8fieu+KS1DI=,tag:J5afIyMAPbMuWG5VQ2gZhw==,type:float]
    - ENC[AES256_GCM,data:rUeezIu7VA==,iv:vJO37VsxbDDgIFWRFlHyN/4ESl4/8T/RnmxCmoLlRrA=,tag:PrA+o8GQe+e+YPCg7uF2ew==,type:float]
flags:
    - ENC[AES256_GCM,data:lVJQrg==,iv:XUxnQhuR+KXITjbLl9x9VhxxbX4uSeeVi59NKZQ08tg=,tag:QImhDD0QFzrezPWXyTRLaA==,type:bool]
    - ENC[AES256_GCM,data:IdVm17M=,iv:kLki+TSQm8Va0lJoMqY4OsC5SvOrfBopNUhet8B49Ng=,tag:sxgBNiWd8UcBcRkz2jGEgw==,type:bool]
when: ENC[AES256_GCM,data:YUs9w8gtFDbeQBnr8llmtYQYUy0=,iv:wvAG9yet/cLh8WAjb62LfVjRswfFNksWz+6Ezuh/wLw=,tag:lQl64o89L0PVt6oJnJkBrA==,type:time]
day: ENC[AES256_GCM,data:zax3wg8UEIDkJgFhSwe7W2YyOuo=,iv:D8sDbCoElE3otylG06fklRN2QbwfVrGiiZ+SAd6au1c=,tag:V+qOY8LAiQu8Vg+C/gCI1w==,type:time]
empty:
    text: ""
    nothing: null
    list: []
    map: {}
base:
    size: ENC[AES256_GCM,data:XQ==,iv:ycwwSy6EdGR9bFBnogbEpgD9fg0bHGKr59OGD8BZXrI=,tag:lecJwIEPeTdzN/eDLsW1Vg==,type:int]
derived:
    !!merge <<:
        size: ENC[AES256_GCM,data:NQ==,iv:RXpzuYv7832EaFwTikESe5navUzWHbQ0dA+SvNabit8=,tag:BXZIZW5NAyWkHIJqZxwrng==,type:int]
    more: ENC[AES256_GCM,data:Sw==,iv:yxA7jpsLR3YaqEo592KCzT412hdzD+di7fQH9nC+GpQ=,tag:ZT6g6Y8chinBE265lQxQcg==,type:int]
#ENC[AES256_GCM,data:jqPUrlE2OxuB,iv:IcuAHQR2xaBtFRUmxAwk3nBeQ6HMEUg4uPcneXVdMf4=,tag:IiXUAAAyyceoUcGEv4tJrw==,type:comment]
marked: ENC[AES256_GCM,data:WWdaWyID/hgc3oq5Ew==,iv:HNQuoWhCdYjpUeooPctMgDCeQB07+b5cVUipHnF4SVk=,tag:RrBP6fxNx3vyGjAj2WP6dg==,type:str]
#ENC[AES256_GCM,data:9bbWQcWn6fsVG1c=,iv:Bol4HflFshva5k8SwskdgLfbe1Iwf7ByD1SxDyI49ZM=,tag:3lBNFSxYJ9ZfOPATIUxL0g==,type:comment]
open:
    inner: ENC[AES256_GCM,data:fECwquV3bfL3TygxDw==,iv:DI7oF1gXbjonKNrnPHg+f+VsymVBgM2L9nTzFZ8vcGs=,tag:w5E7ZA41wJGXEfNj3l3ovQ==,type:str]
region_unencrypted: eu-north
token_secret: ENC[AES256_GCM,data:HDW3aNpxfjUlNUjvrw==,iv:epWSEtsNQ/QjdG9JGSeljGjAgWFhRgQUdP8UefBmGpg=,tag:1EsTqI2bGDdcbJ+9kfZyTQ==,type:str]
#ENC[AES256_GCM,data:vIKm0FlwPHM=,iv:Zn6Ps1KzCTTo+stZey7vWxKMxqXi6DF6oAUMUO6q7nQ=,tag:41w0ceX/OxIpZaXyGWLIsw==,type:comment]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSA4N2xzSDVVTlhtUW5HMHpy
            b0RBRGFSYUxZTG9tZE84dUtyT2svcHEyaXhNCkpKeXJHRTFmUmI4M2hrOWtwWVh4
            TUxRRkVQOG9qRWJVVmRydVVuRjRZbWMKLS0tIE5GMTFndmNEQXowL1ZYNVFYV001
            Z1NPYmtEcE9mdzBqTmtGaUxieGFZNW8KeyTArDd2T8E/pHKB781+auc6sqMN8eTv
            p0YkYoX0N6K01dcUShzuE+p+m/og5lBnLytxVGH5nglpaxk1mwJ46Q==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1htvgczl4fmdtrn69qsnel7fh9ksxtfkpr5zncqdkq0htt2k44fwsr7yewc
    lastmodified: "2026-12-29T05:28:34Z"
    mac: ENC[AES256_GCM,data:h0gk0r/pn1Fc1JydKF2wQWr0skTeXs4+2CR7MlB9wW52XJgZNe73XE6KX2tBi56Wr8y1y6Ewq6+lYk2QXafuCa2MLzjlp+EbxKH1fgvma2DGONP0toKM95wJbp+C6RFISIhnL3NRXqEsmBhUzmtkXuU7tO85wl34rqGCydtj0wM=,iv:ZXVf17AKYhJUpEadnJ30G3jJqE4d1oPR7GjWNwo3FFI=,tag:/3S2e9keY/vQp4/VPJhtpQ==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
