# Each is refused for the argument that it names. Check mode would change nothing if one were not.
- hosts: all
  gather_facts: false
  check_mode: true
  tasks:
    - ignore_errors: true
      block:
        - {user: "{{ item }}", loop: [{name: root, append: true}], register: append}
        - deb822_repository: "{{ item }}"
          loop: [{name: a, uris: "http://a", suites: a, include: a, exclude: b}]
          register: exclude
        - community.general.parted: "{{ item }}"
          loop: [{device: "{{ out }}/none", state: present}]
          register: number
        - community.general.lvol: "{{ item }}"
          loop: [{vg: none, lv: a, thinpool: b, pool_metadata_size: 8}]
          register: pool_metadata_size
        - community.crypto.openssl_privatekey: "{{ item }}"
          loop: [{path: "{{ out }}/key", type: ECC, curve: prime256v1}]
          register: curve
        - community.crypto.openssl_privatekey: "{{ item }}"
          loop: [{path: "{{ out }}/key", select_crypto_backend: pyopenssl}]
          register: select_crypto_backend
        - {community.crypto.openssh_keypair: "{{ item }}", loop: [{path: "{{ out }}/key", backend: other}], register: backend}
    - assert: {that: "lookup('vars', item).results.0.msg is search(item)"}
      loop: [append, exclude, number, pool_metadata_size, curve, select_crypto_backend, backend]
    - user: {name: root}
      register: root
    - setup: {gather_subset: "!all,!min,distribution"}
    - assert: {that: ["'groups' in root", "'distribution_cpe_name' in ansible_facts"]}
