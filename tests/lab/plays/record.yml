# Adds the results of the loop that registered `done` to /srv/results, which twin.sh compares line by line.
# `skip` names more keys to leave out, and `show` is a command whose output to add.
- name: Record
  shell: "{ cat; {{ show | default(':') }}; } >>/srv/results"
  vars:
    noise: [item, ansible_loop_var, invocation, diff, deprecations, warnings, failed, ansible_parsed]
    told: '{|"\w+: '  # dnf's lines about packages, without Ansible's asides
  args:
    stdin: |-
      {% for one in done.results %}
      {% set kept = one | dict2items | rejectattr('key', 'in', noise + skip | default([])) | items2dict %}
      {% set sorted = {'results': one.results | map('to_json', sort_keys=true) | select('match', told) | sort} if one.results is defined and 'results' in kept else {} %}
      {{ (one.item | to_json(sort_keys=true))[:100] }} => {{ 'failed' if one is failed else kept | combine(sorted) | to_json(sort_keys=true) }}
      {% endfor %}
