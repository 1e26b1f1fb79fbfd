- hosts: all
  gather_facts: false
  tasks:
    - get_url: {url: "http://ctl:8880/tools/InRelease", dest: /opt/got, mode: "0600"}
    - unarchive: {src: /var/made/tree.tar.zst, remote_src: true, dest: /srv, owner: ops, extra_opts: [--strip-components=1]}
    - unarchive: {src: /var/made/tree.zip, remote_src: true, dest: /opt}
    - assemble: {src: parts, remote_src: false, dest: /opt/assembled}
    - community.general.archive: {path: /var/made/tree, dest: "/opt/tree.{{ item }}", format: "{{ item }}"}
      loop: [gz, zip]
    - git: {repo: /var/made/repo, dest: /opt/checkout}
    - ansible.posix.synchronize: {src: parts, dest: /opt/}
