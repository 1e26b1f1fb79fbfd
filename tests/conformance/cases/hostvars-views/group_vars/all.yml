derived: "{{ own }}@{{ inventory_hostname }}"
nested: {k: "{{ derived }}"}
needs_play: "{{ play_only | default('none') }}"
