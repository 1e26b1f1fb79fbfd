- shell: |
    mkdir {{ d }}; cd {{ d }}
    mkdir -p parts into; for f in f g h k m parts/1 parts/2; do echo a > $f; done
  check_mode: false
- ignore_errors: true
  block:
    - {register: r_new, copy: {src: a.txt, dest: "{{ d }}/new"}}
    - {register: r_same, copy: {src: a.txt, dest: "{{ d }}/f"}}
    - {register: r_mode, copy: {src: a.txt, dest: "{{ d }}/g", mode: "0600"}}
    - {register: r_content, copy: {content: "b\n", dest: "{{ d }}/h", backup: false}}
    - {register: r_not_forced, copy: {content: "b\n", dest: "{{ d }}/f", force: false}}
    - {register: r_no_folder, diff: false, copy: {src: a.txt, dest: "{{ d }}/no/file"}}
    - {register: r_invalid, diff: false, copy: {content: "b\n", dest: "{{ d }}/f", validate: "false %s"}}
    - {register: r_tree, copy: {src: tree/, dest: "{{ d }}/tree"}}
    - {register: r_remote_new, copy: {src: "{{ d }}/f", dest: "{{ d }}/remote", remote_src: true}}
    - {register: r_remote_same, copy: {src: "{{ d }}/f", dest: "{{ d }}/m", remote_src: true}}
    - {register: r_remote_tree, copy: {src: "{{ d }}/parts", dest: "{{ d }}/into", remote_src: true}}
    - {register: r_remote_missing, copy: {src: "{{ d }}/none", dest: "{{ d }}/m", remote_src: true}}
    - {register: r_template, template: {src: t.j2, dest: "{{ d }}/k"}}
    - {register: r_assemble, assemble: {src: "{{ d }}/parts", dest: "{{ d }}/joined"}}
    - {register: r_assemble_again, assemble: {src: "{{ d }}/parts", dest: "{{ d }}/joined"}}
    - {register: r_fetch, fetch: {src: "{{ d }}/f", dest: "{{ d }}/fetched", flat: true}}
    - {register: r_fetch_same, fetch: {src: "{{ d }}/f", dest: "{{ d }}/m", flat: true}}
    - {register: r_fetch_missing, fetch: {src: "{{ d }}/none", dest: "{{ d }}/m", flat: true}}
    - {register: r_fetch_ignored, fetch: {src: "{{ d }}/none", dest: "{{ d }}/m", flat: true, fail_on_missing: false}}
- template: {src: report.j2, dest: "{{ d }}/report"}
  check_mode: false
  diff: false
