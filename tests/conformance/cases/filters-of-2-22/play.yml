- hosts: all
  gather_facts: false
  vars:
    inline: !vault |
      $ANSIBLE_VAULT;1.1;AES256
      36343335313164376362343064626239623066653564303562393664313036393430623734636562
      3637336338333062663363323735663330646161313339320a343838323839326632333961643266
      65316233643362326163303338656266653232633061613436386331363737386235323139336136
      3264626532383065300a613831383563363261316665643132626239613631303130646666316637
      3036
  tasks:
    - copy:
        dest: "{{ out }}/report"
        content: |
          {{ 'a.b|(c)+' | regex_escape('posix_extended') }}
          {{ 'port = 80' | community.general.from_toml }}
          {{ {'a': inline, 'b': 1} | to_yaml(vault_behavior='redact') }}
          {{ {'a': inline, 'b': 1} | to_nice_yaml(vault_behavior='keep_encrypted') }}
          {{ ('made ' ~ lookup('password', '/dev/null')) | mask_secrets }}
    - debug: {msg: "{{ [inline] | to_yaml(vault_behavior='fail') }}"}
      ignore_errors: true
