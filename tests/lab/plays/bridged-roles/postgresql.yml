# ANXS's role, unchanged. Its packages come from Debian, since the lab has no copy of PostgreSQL's own repository.
# It has no extensions, whose task uses an argument that community.postgresql has removed.
- hosts: all
  become: true
  vars:
    postgresql_install_repository: false
    postgresql_default_release: "{{ omit }}"
    postgresql_apt_key_url: http://ctl:8880/keys/lab.asc
    postgresql_locale_parts: [C, UTF-8]
    postgresql_ctype_parts: [C, UTF-8]
    postgresql_users: [{name: shop, pass: shop-secret, encrypted: true, role_attr_flags: CREATEDB}]
    postgresql_databases: [{name: shop, owner: shop, hstore: true}]
    postgresql_database_schemas: [{database: shop, schema: sales, state: present, owner: shop}]
    postgresql_user_privileges: [{name: shop, db: shop, privs: ALL}]
  roles: [postgresql]
  post_tasks:
    - name: Record what the server holds
      shell: >-
        su postgres -c "psql -Atd shop -c 'select datname, datdba::regrole, datcollate, datacl from pg_database order by 1'
        -c 'select rolname, rolcreatedb, rolpassword is null from pg_authid order by 1'
        -c 'select extname from pg_extension order by 1'
        -c 'select nspname, nspowner::regrole from pg_namespace order by 1'" >/srv/results
      changed_when: false
