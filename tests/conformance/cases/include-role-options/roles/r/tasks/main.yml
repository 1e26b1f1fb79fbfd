- shell: echo "main {{ d }} {{ v }}" {{ log }}
  notify: h
