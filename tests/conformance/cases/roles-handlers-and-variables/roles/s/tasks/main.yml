- shell: echo "s {{ p }}" {{ log }}
  notify: [s, topic]
