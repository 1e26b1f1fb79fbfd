- shell: echo "other {{ d }} {{ v }}" {{ log }}
  notify: h
