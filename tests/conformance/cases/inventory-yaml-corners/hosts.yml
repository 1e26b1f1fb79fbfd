all:
  vars:
    ansible_connection: local
    log: " >> {{ out }}/{{ inventory_hostname }}.log"
    show: 'printf "%s\n" '
  hosts:
    lone:
    moved:
  children:
    empty:
    with-dash:
      hosts: single
    ranges:
      hosts:
        "r[08:10:2]": &shared {v: shared}
        "s[a:b]:2200":
          <<: *shared
    parent:
      vars: {v: parent}
      children:
        child:
          hosts: {moved: }
top:
  children: {child: }
  vars: {v: top}
ungrouped:
  hosts: {listed: }
