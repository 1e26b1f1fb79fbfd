- shell: echo "r {{ p }}" {{ log }}
  notify: restart {{ name_part }}
