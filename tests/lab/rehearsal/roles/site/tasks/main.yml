- name: Packages
  apt: {name: hw-app}
- name: Account
  user: {name: site, system: true}
- name: Download
  get_url: {url: "http://ctl:8880/samples/wheels/hw_lib-1.0-py3-none-any.whl", dest: /srv/lib.zip, mode: "0644"}
- name: Build
  shell: mkdir /srv/site && python3 -B -m zipfile -e /srv/lib.zip /srv/site && mv /usr/share/doc/bash /srv/site/doc
  args: {creates: /srv/site}
- name: Clear away
  file: {path: /srv/lib.zip, state: absent}
- name: sshd's settings
  lineinfile: {path: /etc/ssh/sshd_config, line: MaxAuthTries 5, validate: sshd -t -f %s}
- name: Unit
  template: {src: site.service.j2, dest: /etc/systemd/system/site.service, mode: "0644"}
  notify: Restart
- name: Start
  systemd_service: {name: site, state: started, enabled: true, daemon_reload: true}
- name: It has started
  systemd_service: {name: site, state: started, enabled: true}
- name: Mask
  systemd_service: {name: containerd, masked: true}
- name: Services
  service_facts:
- name: The facts know the unit
  assert:
    that:
      - ansible_facts.services['site.service'].status == 'enabled'
      - ansible_facts.services['site.service'].state == 'running'
- name: systemctl lists it in its state
  shell: |
    listed() { systemctl list-units --plain --no-legend "$@" | grep -c '^site.service'; }
    first="$(listed --state=running 'si*') $(listed --type=socket) $(listed --failed)"
    systemctl stop site
    test "$first $(listed)" = "1 0 0 0"
