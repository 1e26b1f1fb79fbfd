- hosts: all
  gather_facts: false
  vars:
    login: {auth_type: none, auth: {endpoint: "http://127.0.0.1:9000"}}
    image: {name: node, filename: /etc/hostname, min_ram: 512, properties: {os_type: linux}}
  tasks:
    - copy: {src: cloud.py, dest: /root/, mode: "0755"}
    - command: systemd-run /root/cloud.py
    - wait_for: {port: 9000}

    - openstack.cloud.image: "{{ login | combine(item.0) }}"
      check_mode: "{{ item.2 | default(false) }}"
      register: done
      failed_when: done is failed or done.changed != item.1
      loop:
        - ["{{ image }}", true, true]
        - ["{{ image }}", true]
        - ["{{ image }}", false]
        - [{name: node, properties: {os_distro: "--rocky 9"}, tags: [k8s]}, true]
        - [{name: gone}, true]
        - [{name: gone, state: absent}, true]
        - [{name: gone, state: absent}, false]
    - openstack.cloud.image_info: "{{ login | combine({'name': 'n*', 'filters': {'os_type': 'linux'}}) }}"
      register: found
    - assert:
        that:
          - found.images | map(attribute='status') == ['active']
          - found.images[0].properties.os_distro == '--rocky 9'
          - found.images[0].tags == ['k8s'] and found.images[0].min_ram == 512
    - name: The properties that were read are no change
      openstack.cloud.image: "{{ login | combine({'name': 'node', 'properties': found.images[0].properties}) }}"
      register: done
      failed_when: done is failed or done is changed

    - openstack.cloud.server_action: "{{ login | combine({'server': 'web', 'action': item.0}) }}"
      register: done
      failed_when: (done.msg | default(done.changed)) != item.1
      loop: [[stop, true], [stop, false], [start, true], [pause, "the server web is ERROR, not PAUSED"]]
