- hosts: all
  gather_facts: false
  ignore_errors: true
  vars: {n: 3, word: "Node-{{ n }}", lines: "a: 1\nb: 2\n", version: v1.29.3, path: "/etc/{{ word }}/x.conf.j2"}
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [word | lower, word | regex_replace('(\w+)-(\d)', '\2\1'), word | regex_search('(\d)', '\1'), lines | regex_findall('^(\w)', multiline=true), word | regex_escape, word | split('-'), word | replace('-', '_')] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [path | basename, path | dirname, path | splitext, [path, '..'] | path_join | normpath, path | relpath('/etc'), 'C:\a\b' | win_basename, [path, '/etc/a'] | commonpath] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [lines | from_yaml, lines | indent(2), lines | trim, lines | comment('c'), lines | b64encode | b64decode, lines | quote, lines | checksum, lines | wordcount, lines.splitlines(), lines | from_yaml_all | list] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [version is version('v1.29.0', '>='), version[1:] is version('1.30.0', '<', version_type='semver'), version.split('.')[:2] | join('.'), version is match('v1'), version is search('29'), version is regex('V', ignorecase=true)] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ ['1G' | human_to_bytes, n | log(3), n | root, (n / 2) | round(0, 'ceil') | int, 'yes' | bool, '0x1f' | int(base=16), '%Y' | strftime(86400 * 366, utc=true), ('2020-01-02 03:04:05' | to_datetime).day] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ ['https://u:p@h:1/a?b#c' | urlsplit, 'a b' | urlencode | urldecode, 'pw' | password_hash('sha512', 'salt', rounds=5000), word | center(9), word | truncate(5, true, '..', 0), word | title] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
      when: word is match('\\w+-\\d$')
    - debug:
      when: "'\\n' in lines"
