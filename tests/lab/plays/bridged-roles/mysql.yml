# geerlingguy's role, unchanged.
- hosts: all
  become: true
  vars:
    mysql_root_password: root-secret
    mysql_databases: [{name: shop, encoding: utf8mb4, collation: utf8mb4_general_ci}, {name: old, state: absent}]
    mysql_users: [{name: shop, host: "%", password: shop-secret, priv: "shop.*:SELECT,INSERT"}]
    mysql_innodb_buffer_pool_size: 32M
  roles: [ansible-role-mysql]
  post_tasks:
    - name: Record what the server holds
      shell: >-
        mariadb -Ne "select schema_name, default_collation_name from information_schema.schemata order by 1;
        select user, host, plugin, authentication_string from mysql.user order by 1, 2; show grants for shop" >/srv/results
      changed_when: false
