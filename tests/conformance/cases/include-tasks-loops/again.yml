- set_fact: {count: "{{ count | default(0) + 1 }}"}
- include_tasks: again.yml
  when: count < 3
