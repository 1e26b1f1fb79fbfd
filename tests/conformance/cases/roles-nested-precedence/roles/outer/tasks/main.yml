- import_tasks: show.yml
- include_role: {name: inner}
  vars: {a: nested}
- import_role: {name: inner}
  vars: {a: nested, c: nested}
- include_tasks: show.yml
  vars: {a: tasks}
