- debug: msg={{ lookup('pipe', 'echo file plain' ~ log) }}
- debug: msg={{ lookup('pipe', 'echo file c' ~ log) }}
  tags: c
- debug: msg={{ lookup('pipe', 'echo file b' ~ log) }}
  tags: b
