- shell: echo "in file" {{ log }}
  notify: a
- meta: flush_handlers
- debug: msg={{ lookup('pipe', 'echo end of file' ~ log) }}
