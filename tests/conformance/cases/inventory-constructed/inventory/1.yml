all:
  vars: {ansible_connection: local, log: " >> {{ out }}/{{ inventory_hostname }}.log", show: 'printf "%s\n" '}
  hosts:
    n1: {size: 1, os: Rocky-9, labels: {a: b, e: ""}, zones: [x, y]}
    n2: {size: 4, os: "", labels: {}}
