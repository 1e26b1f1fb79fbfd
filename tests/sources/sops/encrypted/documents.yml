kind: ENC[AES256_GCM,data:xcYHQaz3,iv:IYYPAkkzjhkWVexygZWg2lftRbPOs2F5FbQMup517pA=,tag:aRMGJI+i66Emo6ecmOe97w==,type:str]
stringData:
    token: ENC[AES256_GCM,data:b4N0tROC9eYHoehd,iv:ro+lCWuMlx1BywpTZkbdz+67xSYJyXC7xDFmuXm77gU=,tag:lvcgu/kHuQWwMIpnfskqbA==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBEbDNLTjFOQjFUbk9KSFlN
            MlNJemdheVNiUnBndDhzMkpuQ1dtU25nL25vCkJHR0hwaGR1c0x0TzJZQlljaDNB
            aGwwWDU5WkNUT3FqMCtnYUNsTnlubzAKLS0tIGVBdjA5d203YW9mZW1JWkRFL3g1
            djVtSXNuVWY0RnczV0tiMlUweHY2UW8KovlsCh0GAO/iqSatTQANvbZOTqBB86Cm
            Z4rzwZ0oRAx7t4NbmooTKyx02l8phUwZ7D5GnZZ+dOIz05XDt3nY1g==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1htvgczl4fmdtrn69qsnel7fh9ksxtfkpr5zncqdkq0htt2k44fwsr7yewc
    lastmodified: "2026-12-29T05:28:37Z"
    mac: ENC[AES256_GCM,data:Gd7gCmXB2A2qSFSHgCdjuqqyIf23SfLSuYIyaqhEtnKUwpNqAlvSWxl39kcas2x2ocD884sXwQN8Ioygte/FIjfgTWKEs4YaZZHF0wNnPP3Ppuz0OOJOu6EbsByInUYbLJZpCAmUfrsr4IuzDvsI1P0ujOfCgVXfswzrbbwzUms=,iv:0KPf1j2DN3wTR3iKfIdSHbH0tvpGlxzDfpoK29FtcNs=,tag:COMlEUQwaLEuQuY8jS6AAw==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
---
kind: ENC[AES256_GCM,data:HmfeRLQf,iv:j+M3YOgO0iFDoSzUrEfpwpuVBZIuwtPr5amzA6l1Aao=,tag:VQhdUPJbRo2VouRzjJXQsw==,type:str]
stringData:
    token: ENC[AES256_GCM,data:BLJHfL7pCbyn86DaVQ==,iv:0CXy+O+guUEV5jRE0JhRh5sm2wt1MuV6w6qlx65pRpM=,tag:WOyAmVnJVx32YhmBniUObQ==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBEbDNLTjFOQjFUbk9KSFlN
            MlNJemdheVNiUnBndDhzMkpuQ1dtU25nL25vCkJHR0hwaGR1c0x0TzJZQlljaDNB
            aGwwWDU5WkNUT3FqMCtnYUNsTnlubzAKLS0tIGVBdjA5d203YW9mZW1JWkRFL3g1
            djVtSXNuVWY0RnczV0tiMlUweHY2UW8KovlsCh0GAO/iqSatTQANvbZOTqBB86Cm
            Z4rzwZ0oRAx7t4NbmooTKyx02l8phUwZ7D5GnZZ+dOIz05XDt3nY1g==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1htvgczl4fmdtrn69qsnel7fh9ksxtfkpr5zncqdkq0htt2k44fwsr7yewc
    lastmodified: "2026-12-29T05:28:37Z"
    mac: ENC[AES256_GCM,data:Gd7gCmXB2A2qSFSHgCdjuqqyIf23SfLSuYIyaqhEtnKUwpNqAlvSWxl39kcas2x2ocD884sXwQN8Ioygte/FIjfgTWKEs4YaZZHF0wNnPP3Ppuz0OOJOu6EbsByInUYbLJZpCAmUfrsr4IuzDvsI1P0ujOfCgVXfswzrbbwzUms=,iv:0KPf1j2DN3wTR3iKfIdSHbH0tvpGlxzDfpoK29FtcNs=,tag:COMlEUQwaLEuQuY8jS6AAw==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
