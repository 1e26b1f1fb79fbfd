- name: restart {{ name_part }}
  debug:
    msg: >-
      {{ lookup('pipe', 'echo ' ~ ['r handler', p, role_name] | join(' ') | quote ~ log) }}
