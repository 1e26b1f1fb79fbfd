- name: in role
  fail: {msg: role}
