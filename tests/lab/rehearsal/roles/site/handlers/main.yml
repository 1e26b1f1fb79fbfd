- name: Restart
  service: {name: site, state: restarted}
