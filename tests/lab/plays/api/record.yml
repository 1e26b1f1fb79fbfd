# Adds the results of the loop that registered `done` to /srv/results. `skip` names more keys to leave out.
- name: Record
  shell: /root/api/steady.py {{ skip | default('') }} >>/srv/results
  args:
    stdin: "{{ done.results | to_json }}"
