- debug:
  register: f
