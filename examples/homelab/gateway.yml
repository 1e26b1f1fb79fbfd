- name: Gateway
  hosts: gateway
  become: true
  roles:
    - {role: router, tags: [router]}
    - {role: dns, tags: [dns]}
    - {role: time, tags: [time]}
    - {role: nfs, tags: [nfs]}
