kind: Secret
stringData:
    token: canary-first
---
kind: Secret
stringData:
    token: canary-second
