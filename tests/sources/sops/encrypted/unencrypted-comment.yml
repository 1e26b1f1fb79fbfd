#ENC[AES256_GCM,data:JI3W8yRe3bVLNKe6LQ==,iv:6VDqf4uieU3A+UEch6h5jirQhK/T9AFQjZnZH0ehCqw=,tag:MfRWEm6/O+8a5XV/EaPwaw==,type:comment]
db:
    #ENC[AES256_GCM,data:VloZjuuwV/UqV+N1,iv:Nv8I59IRHOO86JBSulf3sbqdW96lfj4O14X8crKzUC0=,tag:8/HPX1jjuJ0z/MtlkFAOEQ==,type:comment]
    user: ENC[AES256_GCM,data:1s0w62ZZbnaTZyKMg4tw,iv:j4yWhENUZvVNKyXiTtjZyLGAYUNzOPIZpjD+VoBz1Ho=,tag:y+buntcJOKfWLfH3WTNXZA==,type:str]
    password: ENC[AES256_GCM,data:HmWa99m1fVTluIaxCGqi,iv:03UYiaxVETgAi9aVVLBcEZlXxSDk+g5fvMJE6lY/A+4=,tag:0Ts0avfT+1sRkIo9oYPXNA==,type:str]
    port: ENC[AES256_GCM,data:nEo5gw==,iv:ySkfk/bbSy4SAUGSUpSG/Jb2mLE6HRvuz9mPf073QtI=,tag:Hzz7ONPqOnYu31GcHpudtQ==,type:int] #ENC[AES256_GCM,data:HoqdA0N/rMC1iemkIbY=,iv:h1hH3cHQWTdCtoabVYkJKxYh7vvBjA/RYDIzM5ZjtMs=,tag:mJY/jZ/gNTtYVyl0YVhn1Q==,type:comment]
    replicas:
        - ENC[AES256_GCM,data:bDQRk8sOawoYjqXGsixqRoo3ef/q,iv:Fjo6QGikWaFaB8dVJXwkIq4ObkEQ0jgDtfEO+hOxFSw=,tag:2vzGn2xu/8sFX+nOVDHJMA==,type:comment]
        - ENC[AES256_GCM,data:CnYtb6K2KsmBFy8UY1U=,iv:HaFXlOKU2k9ot1HuCcXLetuxrtzHznmQ8knY3qi1rVc=,tag:r6pRfcEIDA4kUJ0mGAQj+g==,type:str]
        #ENC[AES256_GCM,data:Q5UzRUoRmnOnSA==,iv:2kyKxRLu+zz4RXYHqiqa4hlyKNVCux/bWYTGeeYrRc8=,tag:uFGLEhEFFOdQ+/bNbuk+Qw==,type:comment]
        - name: ENC[AES256_GCM,data:YOCRvrEEzA==,iv:/ZN1MS/Se1P51rivuPLizqdFR0O3CX+WBi8LO4Ky73w=,tag:vpx1zy5OLW1qxXy9YMeQrw==,type:str]
          weight: ENC[AES256_GCM,data:ltdA/Q==,iv:QJNvHxf0xmMCbKndKPZpnIDYw8NaJHMtor6SV6/yCdY=,tag:Aj9/KZWlJtWXBhkRD69cHA==,type:float]
          tags:
            - ENC[AES256_GCM,data:WA==,iv:O2k+j+28RcykFMU0AEHVDZJ3AVTF6z7iHoJQ75A12ls=,tag:7igwdHdUBGz2ix77h6LSxw==,type:str]
        - - ENC[AES256_GCM,data:0+ePLHkG,iv:qG+FlfQMOorm0P574DFjQzdlmiUqPEjrsBQHggErx2M=,tag:HE3fPZ+LN8AXD1H6e7KVBw==,type:str]
          - ENC[AES256_GCM,data:4A==,iv:P1vPtdyyJmaTruaBSgbMujui9mGN7oMm+WYN4QplGoo=,tag:g1h+4H9jr+t1NpgKJnFG3w==,type:int]
certificate: ENC[AES256_GCM,data:yjjLt9YSWN2EvH4TvdvdqZnaLDzO5vhlPKZu1bB7OHs=,iv:fwapSYcrtwWpnbGvumFnCfmBnAJgMefNscoWKC0511Q=,tag:dAF+Z9CM6JeITd9DB57Rvg==,type:str]
indented: ENC[AES256_GCM,data:A3kIZDjjTjuecF4+8YkpPw==,iv:BICM5r0OMyOY8T69RK/51vVE+u1S2Gx36IuGqeDkgH8=,tag:WsglTG8SYFkuGyiC8jqu4g==,type:str]
escapes: ENC[AES256_GCM,data:40SdRgaTCXiFSDX0zTa/afSjDZsFWqr4eWm9,iv:AUlU2IqhPkU5I9J24dt3i7ca2Q64Ml8bVK7a9XX1NbI=,tag:jtfrWE9RWshAUMD/2kkRCg==,type:str]
templated: ENC[AES256_GCM,data:ymLvTLWFvGgchLIo+x73g9Y0oK9/n4FizSBwTGd1aQ==,iv:L/cSaLV7DsLkTM4h6O6moRLX1Un485ZbSk8U155P1GM=,tag:TP2wXvYychmZ4lP01uZ/jw==,type:str]
words:
    - ENC[AES256_GCM,data:YJ67,iv:FPUhB+Wg6yLZP/n+D3uOuVxPWsK0Aj1fU51S6feMGvw=,tag:xKYmIxmfG4OwiT7kRrIw/w==,type:str]
    - ENC[AES256_GCM,data:ucM=,iv:xbDgpN2uHaZfPjk15KM8KCPE26rbIQ4k+4AYamnFgLs=,tag:nR5Qu8Hyld0diYZhhPjWFw==,type:str]
    - ENC[AES256_GCM,data:6J3pRg==,iv:RjvXpW5JFSrwjiviAMJlYzuSEguL/AvZIwJgeX2nMGg=,tag:LWmYUAHm3enR4slAZCbcsw==,type:str]
    - ENC[AES256_GCM,data:Jj74Mw==,iv:rPdhMakp+vKX3PW46eY+jQN8wpl0Y8ICcdH6lGSr1oU=,tag:u0qoofGjXOfT1KFxdYKoBg==,type:str]
    - ENC[AES256_GCM,data:6wRVog==,iv:ij7RglFgPxTiLr2MnojdUtTeVQi1IoirEY5EBtJoFP8=,tag:XEQg+EjWEKl+NKetFVvqiw==,type:str]
    - ENC[AES256_GCM,data:80avo5U=,iv:dFPxZrLj1LYMM/DVpFqsgN18xdMn+OuG2Cjhv458jiM=,tag:JcN19/tF3ua7wgiF4LaGWQ==,type:str]
    - ENC[AES256_GCM,data:CYlxPxv7k8Y1SQ==,iv:DLoOta4MM0QiQHfoPtDuNc7DjLXw5iV8dAZT0huTJ68=,tag:asYiY6k/SvkJQLP4zIN+Lg==,type:str]
    - ENC[AES256_GCM,data:Kqzs,iv:SZIS6iivaLxZXx3h37TptKPcvJCxYsLjmHjftdKeDoI=,tag:TQPVxQaTL8dNW07W0fe8dg==,type:str]
    - ENC[AES256_GCM,data:Z/ML,iv:IA6R8jQU2bTqRKuvAZ4RTfU6Ax3vzbCUhq14d8GPilg=,tag:72qzwXfuOVHGkb7PZpVHQQ==,type:str]
    - ENC[AES256_GCM,data:4w==,iv:ua6A0N7TiDJT5OUv88R1/lp41SVQS1rWU7si8bSoDCU=,tag:IxyMk6hsMfUiG55wdToX2w==,type:str]
    - ENC[AES256_GCM,data:NbYbmCM=,iv:56RiYSPN8vbP0+fkbeqBZ1VnaP4i+CmbNyQlKwXG+Is=,tag:XbICm+2/CbWY4lrorMvJgw==,type:str]
numbers:
    - ENC[AES256_GCM,data:tJ0=,iv:wKK5CxwWrXcbXIRiI5g/DsUZMmehGSYHX9G8AsQBdKU=,tag:qQ7JIugBnzeNhmsIuVrLnQ==,type:int]
    - ENC[AES256_GCM,data:1ZU=,iv:doxTO1FMJsF4ocuEfGVWB2i7rLvVzgv8a31wNi3ZrTk=,tag:IBV1muxTfgl/L2t//eFO6A==,type:int]
    - ENC[AES256_GCM,data:/tOY,iv:VfzzKyOsIPxgoxXKnZEQoY7cONcayGJicBZw/6PEqU4=,tag:nqSlI9qsyD9uZ4b0QaXwTg==,type:float]
    - ENC[AES256_GCM,data:FA==,iv:Ry0DwxXfPE3vX51dkm9yLbfCoDTjqPcvz0fTubU89yk=,tag:F9xyqBb006fubQmNEBiPMQ==,type:float]
    - ENC[AES256_GCM,data:VWZMsKUcJMd8,iv:QcS2LYpPws3yjFfbcF1b2LQFVsRWEIxifF448BNuuDY=,tag:/JRdi0GWdG0ajreZE6bhzw==,type:float]
    - ENC[AES256_GCM,data:P/3rU0+KsQ==,iv:N3r2oHfqopAfF7a9O/83k/TGklkpGWP3tKBYXEmx+gE=,tag:jE2To8aj2vai9lEe3mnRRA==,type:float]
flags:
    - ENC[AES256_GCM,data:Ok1geA==,iv:2/sALNrK5hHLYV2YLnSdtTRbCvtLymYxFbCYfO6/1yI=,tag:hvFJkQBTHFQuSjEigBsWgw==,type:bool]
    - ENC[AES256_GCM,data:hwoxPcg=,iv:GS0F5IrCU9fDmKSJhz814Xk0/kZZMCc9dsJolCvy6i8=,tag:rsRD6C57FU7Sl369wmpF7w==,type:bool]
when: ENC[AES256_GCM,data:FUpF3Tdu+NMQh4apZIw9CKrMj7U=,iv:HzvEJG1WX6ItvjMsMZzYZSw5lV+7m+lRgVMPN73kINY=,tag:vmEJcRzdDj1iZQ7hUqQq5Q==,type:time]
day: ENC[AES256_GCM,data:5g9PNaTWo5fPaDW65d7QuuQTKRs=,iv:C4vyN7duZqYOfgmCTNb0xStyqaSP9E7sSU9psL0ZUew=,tag:KxJ6mGT/4U8ULfvlHCZjOQ==,type:time]
empty:
    text: ""
    nothing: null
    list: []
    map: {}
base:
    size: ENC[AES256_GCM,data:FA==,iv:UTti/psQ5F7b/dWtpTPvTrNvljUjrRlb05BwhyHd0cE=,tag:MTVzp/oTRlKk3RPNID1GiA==,type:int]
derived:
    !!merge <<:
        size: ENC[AES256_GCM,data:SQ==,iv:1i9kixWrmcSHJs5AHKg2aNt0tNSueSJOUGjzF4vnVb0=,tag:HNcg+Myr41xjPIznZwsAxQ==,type:int]
    more: ENC[AES256_GCM,data:PQ==,iv:s01XVhxmf6w5seeb3KJzz8fV8KLIdVjpA9QXJ4I6n00=,tag:NRgNFwj7X3jLPZ4vk3st0g==,type:int]
#ENC[AES256_GCM,data:LDxEVngbtkn4,iv:qCB6PHTx66cQP7m1vi90TXlAD6PG771AwXuGDE6q6AY=,tag:TjP18iU1D/YpP8H5JRgQKg==,type:comment]
marked: ENC[AES256_GCM,data:i64619tBdE8gyK6Wrw==,iv:k/nDorog1tr7dHYLJJeaWM9mBBwTqLcFRV6tGwqonqs=,tag:yR4mbwLxtGpfCo5vV4Y8ug==,type:str]
# sops:plain
open:
    inner: visible-value
region_unencrypted: ENC[AES256_GCM,data:1Fun4eu3W3I=,iv:PigoW7tZBIzLnhvGC6cGt4TlfwlXDXIg7hzvzNlGc6M=,tag:H1TX8ARNurc2sO9ngZweTQ==,type:str]
token_secret: ENC[AES256_GCM,data:Lwl2LuJwd7I4S1DyYQ==,iv:tnyjEtFHM5DtcF5IbGBDGPUSjyu4WX1iOFcaB5nqHwc=,tag:n0rlq90YtqDsqhJXJxtecg==,type:str]
#ENC[AES256_GCM,data:V/eCAom+eHY=,iv:oIWGXP/I/HgzlAdgy3lxxNKo0OAt99aRMxVGj2rEjZo=,tag:8sYwtN5B/HBTOJc/qLnWdA==,type:comment]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSB5TGRMUEhpMzBWcWp3RUgz
            TloveEFRVmRoQUZ1S0RrMGdIMUIrWVpTSUdvCjVJK2l0OVVaclBNb0RvUk53dUZD
            SDd2YkdpSThJRGZwSW1qR0xqNjI0UDAKLS0tIEhKZEx3eks5VGpta3RFODlJSVRw
            ZUJTZHAyUWlndWY3Z3k3S0t5ZUVHVVEKEq/i0Rb34qG1qwT5KDeP+KyMfiIk+/Jp
            yut+CP7xK1wPf7/y/Dd8Tjx/5MB+ErU08dOYzaaWpwniK8mctHYKpg==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1htvgczl4fmdtrn69qsnel7fh9ksxtfkpr5zncqdkq0htt2k44fwsr7yewc
    lastmodified: "2026-12-29T05:28:39Z"
    mac: ENC[AES256_GCM,data:h81r8v6h7uaJYeqGuIWJ3W+oJvg+LGRrx524R/qFx60aPL3d5R1BAiZO3WUiaiLg5S4b0xfDo4KVDBXzAmCxvcWKBvd+32Ux8CvBBTu+Zyy1PQ1WDfDjwKnHdu+axjAh56LW69UcDOBI828p+V6aVoaHmAgRFpV1DQ7Yr2Hetco=,iv:i8di767r9H2A/rVbRTdF2gvzrMkQFyxRMAEzsegjJKQ=,tag:6sw93yfoFWOACw/sg2hgGQ==,type:str]
    unencrypted_comment_regex: sops:plain
    version: 3.13.1
