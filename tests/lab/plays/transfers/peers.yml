- hosts: all
  gather_facts: false
  become: true
  tasks:
    - copy: {src: key, dest: /root/peer, mode: "0600"}

- hosts: h2
  gather_facts: false
  become: true
  tasks:
    - ansible.posix.synchronize: {src: note, dest: /root/}
    - ansible.posix.synchronize: {src: /var/made/parts, dest: /root/, private_key: /root/peer}
      delegate_to: h1
      loop: [true, false]
      register: copied
      failed_when: copied is failed or copied.changed != item
    - git: {repo: "root@10.77.0.11:/var/made/repo", dest: /opt/ssh, key_file: /root/peer, accept_newhostkey: true, recursive: false, depth: 1}
      loop: [true, false]
      register: cloned
      failed_when: cloned is failed or cloned.changed != item
    - file: {path: /opt/empty, state: directory}
    - git: {repo: /opt/ssh, dest: /opt/empty, verify_commit: true}
      register: unsigned
      failed_when: unsigned.msg is not search('Failed to verify')
    - fetch: {src: /root/note, dest: got, owner: nobody, mode: "0644"}

- hosts: h1
  gather_facts: false
  tasks:
    - git: {repo: /var/made/repo, dest: /opt/signed, version: signed, verify_commit: true}
    - command: grep -x side /opt/signed/file
    - git: {repo: /var/made/repo, dest: /opt/signed, version: signed, verify_commit: true, gpg_allowlist: [AB]}
      register: stranger
      failed_when: stranger.msg is not search('not in gpg_allowlist')
    - wait_for: {port: 8001}
    - uri:
        url: http://127.0.0.1:8001
        method: POST
        body_format: form-multipart
        body: {a: é, b: {filename: note}, c: {filename: n, content: x}}
      register: form
      failed_when: form.json != fields
      vars: {fields: [[null, é], [note, "a\r\nb"], [n, x]]}
    - uri: {url: "https://127.0.0.1:8001", client_cert: "/opt/tls/{{ item }}", client_key: /opt/tls/client.key}
      loop: [server.pem, client.key]
      register: mismatch
      failed_when: mismatch.msg is not search('cannot use the certificate')
