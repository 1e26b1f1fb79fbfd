#ENC[AES256_GCM,data:m5gtlYoAry18ho9yvg==,iv:tntjmH+mpO4jFUeF3eW7NrNE5ucV96b+3iIdRjbuNUc=,tag:jbaC3/6ZkzZszgBMv2h6Uw==,type:comment]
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
certificate: ENC[AES256_GCM,data:oKKqZBw/OlbJFyNT/qX27bRnj31hvZsAgVwBv1ErKKU=,iv:ko6VCmXInGp+C5Qh6PEWUiNA9qnn5ehSZl6/M/cZQO0=,tag:e/JkwWI6+pghU4oDox0bPQ==,type:str]
indented: ENC[AES256_GCM,data:hNJS2ANy1k+BpiwBZT5bcQ==,iv:XLTAVv3QCnjs3v7yOfROulbEeR+XR0E0bnlDr5tBYUo=,tag:OApedFeWVKxWA1/Z9SdFEg==,type:str]
escapes: ENC[AES256_GCM,data:U2SDOSNeclpZ55q1UP4G/bas8qN0WvKiddOF,iv:Y4P79nNszTJ6JP1spiiRrNtI3l5xM9ES3jyBFSJxdlA=,tag:nObO20OwzSfEGFzUngzg/g==,type:str]
templated: ENC[AES256_GCM,data:/4RYOPh+XGG/0EvWw3N08oMA0QueFuLnN3XhygVcRQ==,iv:B0SMWdPczmCUqh6GSUusqLgcZRKTEAJxRj+59iVD5YE=,tag:TiK7liuoXV5OxDcsbhHFKQ==,type:str]
words:
    - ENC[AES256_GCM,data:wbp0,iv:GytIPW0GICytx8NueHQNJuWDEnKDAHcBl+zFLgoETpQ=,tag:LAeo1cJvjlVSFn1ByYGiGw==,type:str]
    - ENC[AES256_GCM,data:PZo=,iv:s+mJdLwVQWF9ID+WrwwUFVASPNGw9YGYpRdiPCHFt68=,tag:0RfPeHLxJ+Bo25GyGumHrw==,type:str]
    - ENC[AES256_GCM,data:a7GSvQ==,iv:R53TMx8vrP7aAuijPMeB+WSqg+yb6PZozMMB6uax4OE=,tag:7iuCHocjqv0uL8jA6TVxCA==,type:str]
    - ENC[AES256_GCM,data:dXJruA==,iv:SsceQGYy+tfPL0EPvginVAQEueOOcA/jKi0p1zubumk=,tag:0I0aTMpLuIJv3IAQWMVmhQ==,type:str]
    - ENC[AES256_GCM,data:tiz2ug==,iv:HjBlL880cK/WK7HjKyFwWFzVYSs3kThtx2YW/Q9OxjY=,tag:M6mp9SnQ/RQZRkxIJqTABQ==,type:str]
    - ENC[AES256_GCM,data:rBtP6WU=,iv:I8xt0yKeCd0iYb/7HEClBpqtApvpHmjz9NgyuK7+Bv4=,tag:iG6jav9uUEEB4yFDqIoDOg==,type:str]
    - ENC[AES256_GCM,data:PX4cCgSHyaLtuQ==,iv:AdVIMN4cKEipVW7MgEJwjrcHbeJpvjtTjKG1aPbvZZA=,tag:8G/TW/VH22dmGpN1oCAosg==,type:str]
    - ENC[AES256_GCM,data:sIwb,iv:s52SP6gRrqH80asC3BYBT03K3PWHERz/piG0Pze89DE=,tag:OEC6iOVIKrrwa0SQwhRHgA==,type:str]
    - ENC[AES256_GCM,data:Yn1P,iv:XLX7v+JfAj42zx25MYf+/hdY2vheLkOyYY7F960U4KQ=,tag:0h9JiI7WzoYcmp4HElEqig==,type:str]
    - ENC[AES256_GCM,data:aw==,iv:4c3MuCYbvBFujbucJYEVGLwkZs8WlKiTvEnq8Risbpg=,tag:yB0q92wFFFxLn4LUAeARNg==,type:str]
    - ENC[AES256_GCM,data:AxgaESE=,iv:nIACqwVQmzFhzMBTBe69aX3gTASA5NXrQGJ2rPiZtFM=,tag:alCmlj8ASCKQX6/pm1IHLQ==,type:str]
numbers:
    - ENC[AES256_GCM,data:n5g=,iv:bkx5zgRiprO0S9P0ZMPkfA/1T+MacMO/RKgDa3hR9GQ=,tag:G6Q2l6E1nGhVLPOmuNsgKg==,type:int]
    - ENC[AES256_GCM,data:8Mo=,iv:isTFgOKgN4+DK7FHBbThty4cBBwZ5vH5QpiuYWoFIIo=,tag:D0uQFABftoR9NS2cHV5cew==,type:int]
    - ENC[AES256_GCM,data:vJWr,iv:WM0HrOFqz4AFP+K07NSJgF6eJ7UbTHxNm9Rt9GyGlsw=,tag:l80XSzCiUYRQOu8m867acA==,type:float]
    - ENC[AES256_GCM,data:zg==,iv:Gcn2M4PmI5NXCUqODXUPDL7ZgznQ/0U4CvtGlENkG8o=,tag:5a7eLiVmeb3KubLCkBQiAw==,type:float]
    - ENC[AES256_GCM,data:dMHnVSFWAzRn,iv:Lq1mqlGs+K0aB07e3YGbviBcPlqTgwKkf56ZUb9V3gU=,tag:IL/X6PEiToexlURibBSsgQ==,type:float]
    - ENC[AES256_GCM,data:OmxwcjPnvg==,iv:sLjJ3G/wP/1QyQSchap1Wt0KmbhyGeqmX7O4nt2v5hs=,tag:lv9LaY6iEsWCsrhFxtvxVA==,type:float]
flags:
    - ENC[AES256_GCM,data:PSZTNQ==,iv:LPlSSCcBCEOyDWqwKrRsWerHCMmzkRtRUabK/MX1LfU=,tag:KXUoS5aGmo+XmyrZwK8+dw==,type:bool]
    - ENC[AES256_GCM,data:Yq7hpuc=,iv:GVyArOouQ2m7phu8ATwmNKNnOHPmUO6ylpu4uto9gDw=,tag:9RWENnh/w13hdCBXdEqCbw==,type:bool]
when: 2030-05-06T07:08:09Z
day: 2030-05-06T00:00:00Z
empty:
    text: ""
    nothing: null
    list: []
    map: {}
base:
    size: ENC[AES256_GCM,data:wQ==,iv:4Zd9PSyYiN+nTxz26uQxwCKHL7jk/1ZywKNFlycMmQ4=,tag:PjXte6QrxKwTkjNMl5Od3g==,type:int]
derived:
    !!merge <<:
        size: ENC[AES256_GCM,data:uQ==,iv:zJY9n4ZdUyKn7pOqKqW0sL78E9v4RohWeQTaO3A5khc=,tag:IWwbpf9LTjqhy+9fVMSTYw==,type:int]
    more: ENC[AES256_GCM,data:ng==,iv:bUMkbE/eFAGBYh8ZzFAaqqHidFdYg5Cm8ykVCOhS/go=,tag:lY/vWKWv89793UEKm07z1Q==,type:int]
#ENC[AES256_GCM,data:itWXXlbo+1K+,iv:VFssKOaDPutIwPH+vsZnvntUd97R8hXV2FVa84ZilKE=,tag:gvaye89YzClXXSl69fwtiQ==,type:comment]
marked: ENC[AES256_GCM,data:/q2pneNjRbigwLVebQ==,iv:nndpSmDoge0ABEUkYcDDXS4L6oD7YOZN7JB9cEX3RbE=,tag:9CWHnLGWMuKJ/617l2U5hQ==,type:str]
#ENC[AES256_GCM,data:lfym7VMe6N9zE/Y=,iv:xWzm6M53S02h2KrtepXnl+Dp6WA8+i4leggnU4njU5Q=,tag:b9wbT6DBMWWemTYfAcXPUw==,type:comment]
open:
    inner: ENC[AES256_GCM,data:uZ9gbHXeVW5vWpCa3g==,iv:dXiEBHJB18a/uJGPEdzHQAQ9fTC3ytiOPRbdgpNDTgs=,tag:/wTrtv8JlxAsPftk1sBvdA==,type:str]
region_unencrypted: ENC[AES256_GCM,data:y8I02ABFI7E=,iv:Mvv8Qb1TY3qLVqNk60CFetPxZic36Cl3maoxk+AN1rs=,tag:IUMidvKB0bBdnP+xZyhG/A==,type:str]
token_secret: ENC[AES256_GCM,data:qVNFqonp8xgmnXU7aw==,iv:v6aZdEYDj6nyt7jurFx10QokHkgPcPczoYzHyPAvmjM=,tag:gnGyi+lquLh9l2NT6yTnUw==,type:str]
#ENC[AES256_GCM,data:WcgYYyoJUgw=,iv:c5rPC1sgeVCE/UE20LmuQGH8RC8jpruuFQq54qtR1u0=,tag:yx68AzYtkPcfIFWlNVOIlg==,type:comment]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBIRnhFOS9Ja2Y3dzlkSnl6
            cEswV0o0NUxsN2NEUXBVMmxTMUUyS0R5elN3ClNSUHNXaGpOd1Bzb2hxTXVybnZr
            MUxRRW9KSWNPNXBiR0s3cDNpQy9QUm8KLS0tIDRxVkpocld6MFR0ZktMc1dudTVW
            elRkdStWWHBpa0xYak1YYjRvV0dHU00KNL93gHv6dCR2HplESH06VSyeWWHJGP5Q
            qZLjWQDiaN3U1Zr6m/ExFMet3FDIvy4AFfpi00IxR2pyA4Fnx0XitA==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1htvgczl4fmdtrn69qsnel7fh9ksxtfkpr5zncqdkq0htt2k44fwsr7yewc
    lastmodified: "2026-12-29T05:28:38Z"
    mac: ENC[AES256_GCM,data:chXu/0AhbhjsnqDrgi0L4uoOTAbU9KdzPZJgOgMuoGZJ4s5kL2iV2MM+0MgGWdV9W3HuAp3hGxH0KjxHbAqgZ9Lt4dUHXl2xSkTho02kL8E2y0Ao+z06MgBKxB0e5C/VNsAyHEkN8eheH6ceKT3OvYzh7TxZ2zMvp7N+H+8eRjE=,iv:fWfB8VG1xFe7zqtdZfCMTo808RdSek0R8Vew0LaONoQ=,tag:6VI0uQQJ5EF1uyPxbY23Og==,type:str]
    unencrypted_regex: ^(db|when|day)$
    version: 3.13.1
