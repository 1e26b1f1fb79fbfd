- user: {name: role}
  register: in_role
