- shell: echo "a" {{ log }}
  notify: same
