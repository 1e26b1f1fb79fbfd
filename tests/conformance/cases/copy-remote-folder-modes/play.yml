- hosts: all
  gather_facts: false
  tasks:
    - shell: cd {{ out }}; mkdir -p a/b there; echo y > a/b/f; chmod 750 a a/b
    - copy: {src: "{{ out }}/a/", dest: "{{ out }}/contents", remote_src: true, directory_mode: "0711"}
    - copy: {src: "{{ out }}/a/", dest: "{{ out }}/p/q/", remote_src: true, directory_mode: "0711"}
    - copy: {src: "{{ out }}/a", dest: "{{ out }}/there", remote_src: true, directory_mode: "0711"}
    - copy: {src: "{{ out }}/a", dest: "{{ out }}/both", remote_src: true, directory_mode: "0711", mode: "0700"}
    - copy: {src: "{{ out }}/a/", dest: "{{ out }}/both2", remote_src: true, directory_mode: "0711", mode: "0700"}
    - copy: {src: "{{ out }}/a/b/f", dest: "{{ out }}/m/n/", remote_src: true, directory_mode: "0711"}
