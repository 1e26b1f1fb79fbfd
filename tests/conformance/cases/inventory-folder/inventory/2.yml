web:
  hosts: {n1: {v: second}, n2: {v: own}}
  vars: {w: group}
