# Units and kernel settings, against real systemd and /proc/sys. Each row says what it should do on a fresh host.
- hosts: all
  become: true
  gather_facts: false
  tasks:
    - stat: {path: /srv/units-False}
      register: earlier
    - file: {path: /usr/local/lib/systemd/system, state: directory}
      check_mode: false
    - name: Install units
      copy: {dest: "/usr/local/lib/systemd/system/{{ item.name }}.service", content: "{{ item.text }}", mode: "0644"}
      vars:
        idle: "[Service]\nExecStart=/bin/sleep infinity\nExecReload=/bin/true\n"
        install: "[Install]\nWantedBy=multi-user.target\n"
      loop:
        - {name: idle, text: "{{ idle }}{{ install }}"}
        - {name: "many@", text: "{{ idle }}{{ install }}"}
        - {name: fixed, text: "{{ idle }}"}
        - {name: broken, text: "[Service]\nType=oneshot\nExecStart=/bin/false\n"}
      loop_control: {label: "{{ item.name }}"}
      check_mode: false
    - name: Manage units
      systemd:
        name: "{{ item.name | default(omit) }}"
        state: "{{ item.state | default(omit) }}"
        enabled: "{{ item.enabled | default(omit) }}"
        masked: "{{ item.masked | default(omit) }}"
        daemon_reload: "{{ item.daemon_reload | default(omit) }}"
        no_block: "{{ item.no_block | default(omit) }}"
      loop:
        - {daemon_reload: true, does: nothing}
        - {name: idle, state: started, enabled: true, does: change}
        - {name: idle.service, state: started, enabled: true, does: nothing}
        - {name: idle, state: reloaded, does: change}
        - {name: idle, state: restarted, does: change}
        - {name: idle, state: stopped, enabled: false, does: change}
        - {name: idle, state: stopped, enabled: false, does: nothing}
        - {name: idle, masked: true, does: change}
        - {name: idle, masked: true, does: nothing}
        - {name: idle, state: started, does: fail}
        - {name: idle, masked: false, enabled: true, state: reloaded, does: change}
        - {name: many@a, state: started, enabled: true, no_block: true, does: change}
        - {name: many@a, enabled: true, does: nothing}
        - {name: fixed, enabled: true, does: nothing}
        - {name: broken, state: started, does: fail}
        - {name: broken, state: stopped, does: nothing}
        - {name: nowhere, state: stopped, does: fail}
        - {name: nowhere, enabled: false, does: fail}
        - {name: nowhere, masked: false, does: nothing}
        - {name: ghost, masked: true, does: change}
        - {name: "idl*", state: started, does: fail}
      register: units
      ignore_errors: true
    - service: {name: fixed, state: started, sleep: 1, daemon_reload: true}
      register: served
    - name: Start a sysctl file
      copy: {dest: /etc/sysctl.d/50-lab.conf, content: "# ours\n\n  net.ipv4.tcp_syn_retries = 5\n; too\n", force: false}
      check_mode: false
    - name: Manage kernel settings
      sysctl:
        sysctl_file: /etc/sysctl.d/{{ item.file | default('50-lab') }}.conf
        name: "{{ item.name | default(omit) }}"
        value: "{{ item.value | default(omit) }}"
        state: "{{ item.state | default(omit) }}"
        reload: "{{ item.reload | default(omit) }}"
        sysctl_set: "{{ item.sysctl_set | default(omit) }}"
        ignoreerrors: "{{ item.ignoreerrors | default(omit) }}"
      loop:
        - {name: net.ipv4.ip_forward, value: true, does: change}
        - {name: net.ipv4.ip_forward, value: 1, does: nothing}
        - {name: net.ipv4.ip_local_port_range, value: 20000 60000, does: change}
        - {name: net.ipv4.ip_local_port_range, value: 20000 60000, sysctl_set: true, does: nothing}
        - {name: net.ipv4.tcp_syn_retries, value: 4, reload: false, does: change}
        - {name: net.ipv4.tcp_syn_retries, value: 4, reload: false, does: nothing}
        - {name: net.ipv4.tcp_syn_retries, value: 4, does: change}
        - {name: net.ipv4.tcp_fin_timeout, value: 33, reload: false, sysctl_set: true, file: 51-new, does: change}
        - {name: net.ipv4.ip_forward, state: absent, does: change}
        - {name: net.ipv4.ip_forward, state: absent, does: nothing}
        - {name: net.no.such, value: 1, ignoreerrors: true, file: 52-odd, does: change}
        - {name: net.no.other, value: 1, file: 52-odd, does: fail}
      register: settings
      ignore_errors: true
    - name: Keep the results for comparison
      copy:
        dest: /srv/units-{{ ansible_check_mode }}
        force: false
        content: |
          {% for r in units.results + [served] %}
          {{ loop.index }}{% for key in (keys[:2] if r.failed or ansible_check_mode else keys) if key in r %} {{ key }}={{ r[key] | to_json }}{% endfor %}

          {% endfor %}
      vars:
        keys: [changed, failed, name, state, enabled]
      check_mode: false
    - name: Keep the results for comparison
      copy:
        dest: /srv/settings-{{ ansible_check_mode }}
        force: false
        content: |
          {% for r in settings.results %}
          {{ loop.index }}{% for key in (keys[:2] if r.failed or ansible_check_mode else keys) if key in r %} {{ key }}={{ r[key] | to_json }}{% endfor %}

          {% endfor %}
      vars:
        keys: [changed, failed]
      check_mode: false
    - when: not ansible_check_mode and not earlier.stat.exists
      block:
        - shell: |
            systemctl is-active idle many@a fixed; systemctl is-enabled idle many@a ghost
            cd /proc/sys/net/ipv4; cat ip_forward tcp_syn_retries tcp_fin_timeout
          register: seen
        - assert:
            that: item.item.does == ('fail' if item.failed else 'change' if item.changed else 'nothing')
            quiet: true
          loop: "{{ units.results + settings.results }}"
          loop_control: {label: "{{ item.item }}"}
        - assert:
            that:
              - seen.stdout_lines == ['active', 'active', 'active', 'enabled', 'enabled', 'masked', '1', '4', '33']
              - units.results[2].status.ActiveState == 'active'
