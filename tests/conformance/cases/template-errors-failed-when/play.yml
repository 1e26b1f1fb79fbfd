# Which mistakes are results, which `failed_when` can excuse.
- hosts: all
  gather_facts: false
  ignore_errors: true
  tasks:
    - {register: r0, failed_when: false, template: {src: missing.j2, dest: "{{ out }}/x"}}
    - {register: r1, failed_when: false, template: {src: undefined.j2, dest: "{{ out }}/x"}}
    - {register: r2, failed_when: false, template: {src: broken.j2, dest: "{{ out }}/x"}}
    - {register: r3, failed_when: false, template: {src: good.j2, dest: "{{ out }}/x", newline_sequence: x}}
    - {register: r4, failed_when: false, copy: {src: missing, dest: "{{ out }}/x"}}
    - {register: r5, failed_when: false, unarchive: {src: missing, dest: "{{ out }}"}}
    - {register: r6, failed_when: false, assemble: {src: missing, dest: "{{ out }}/x", remote_src: false}}
    - {register: r7, failed_when: false, script: missing}
    - copy: {dest: "{{ out }}/report", content: "{{ [r0, r1, r2, r3, r4, r5, r6, r7] | map(attribute='failed') | list }}"}
