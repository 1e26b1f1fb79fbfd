- hosts: all
  gather_facts: false
  vars:
    names: [DEFAULT_FORKS, DEFAULT_REMOTE_USER, RETRY_FILES_ENABLED, DEFAULT_FORCE_HANDLERS, HOST_KEY_CHECKING,
            DEFAULT_MODULE_ARGS, CALLBACKS_ENABLED, DIFF_CONTEXT]
  tasks:
    - copy: {content: "{{ query('config', *names) | to_json }}", dest: "{{ out }}/settings", mode: "0644"}
