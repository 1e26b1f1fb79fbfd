#!/usr/bin/env python3
"""How CPU and peak memory grow with the input. It needs no host, and changes only a temporary folder.

Each shape runs at its size and at a tenth of it. Ten times the input may take 15 times the CPU and 12 times the memory.
The exit status is 1 if a shape takes more, unless its own result does.

Settings: HOSTWRIGHT (the program), PEERS (a venv with Ansible).
"""

import argparse
import ctypes
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

HOSTWRIGHT = os.environ.get("HOSTWRIGHT", "hostwright")
PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache/hostwright-lab/ansible"), "bin")
MOST_CPU, MOST_MEMORY = 15, 12
# A square must not take the machine's memory.
MEMORY_CAP = 6 << 30
PR_SET_CHILD_SUBREAPER = 36
GROUPS = 100
# At a tenth of these, start-up is the lesser part of a run.
ITEMS, INCLUDES, HOSTS, FILES = 50_000, 10_000, 10_000, 200_000


@dataclass(frozen=True)
class Shape:
    name: str
    size: int
    # The playbook, for a size. It also has the variables `size` and `names`.
    playbook: Callable[[int], str]
    hosts: bool = False
    options: tuple[str, ...] = ()
    # Why its own result grows faster than its input, if it does.
    excuse: str = ""


@dataclass(frozen=True)
class Cost:
    cpu: float
    megabytes: float


def play(*tasks: str, hosts: str = "localhost", keywords: str = "") -> str:
    return f"- {{hosts: '{hosts}', gather_facts: false, {keywords} tasks: [{', '.join(tasks)}]}}\n"


def local(name: str, size: int, *tasks: str, options: tuple[str, ...] = (), excuse: str = "") -> Shape:
    return Shape(name, size, lambda _: play(*tasks), options=options, excuse=excuse)


def fleet(name: str, *tasks: str, keywords: str = "", size: int = HOSTS, excuse: str = "") -> Shape:
    return Shape(name, size, lambda _: play(*tasks, hosts="all", keywords=keywords), hosts=True, excuse=excuse)


def fact(template: str, keywords: str = "") -> str:
    return f'{{set_fact: {{a: "{template}"}}, {keywords}}}'


def each(template: str, keywords: str = "") -> str:
    return fact(template, "loop: '{{ names }}', " + keywords)


def building(name: str, start: str, template: str, keywords: str = "", *, options: tuple[str, ...] = ()) -> Shape:
    return local(name, ITEMS, f"{{set_fact: {{a: {start}}}}}", each(template, keywords), options=options)


def in_template(name: str, start: str, step: str, result: str) -> Shape:
    return local(
        name, 4 * ITEMS, fact(f"{{% set {start} %}}{{% for x in names %}}{step}{{% endfor %}}{{{{ {result} }}}}")
    )


def repeated(count: int, entry: str) -> str:
    return ", ".join(entry.replace("N", str(number)) for number in range(count))


def handlers(name: str, task: str, handler: str) -> Shape:
    return Shape(name, INCLUDES, lambda n: play(repeated(n, task), keywords=f"handlers: [{repeated(n, handler)}],"))


APPEND = "{{ a + [item] }}"
COMBINE = "{{ a | combine({item: 1}) }}"
SECRET = ("-e", "ansible_become_password=correct-horse")
CHANGE = "set_fact: {b: 1}, changed_when: true"
NOTHING = "{set_fact: {b: 1}}"
OVER_NAMES = "loop: '{{ names }}'"
FIND = "{find: {paths: 'tree-{{ size }}', recurse: true}, register: found}"
LINES = "{command: 'seq {{ size }}', register: out}"

SHAPES = [
    # Lists
    building("a + [x]", "[]", APPEND),
    building("[x] + a", "[]", "{{ [item] + a }}"),
    local("a | default([]) + [x]", ITEMS, each("{{ a | default([]) + [item] }}")),
    local("(a | d([]) | list) + [x]", ITEMS, each("{{ (a | d([]) | list) + [item] }}")),
    building("a + [dictionary]", "[]", "{{ a + [{'name': item, 'at': a | length}] }}"),
    building("a + [tuple]", "[]", "{{ a + [item | splitext] }}"),
    building("a + [dictionary with omit]", "[]", "{{ a + [{'name': item, 'owner': none_given | d(omit)}] }}"),
    building("a + [x] when new", "[]", APPEND, "when: item not in a"),
    building("a + [x] if new", "[]", "{{ (item in a) | ternary(a, a + [item]) }}"),
    building("union", "[]", "{{ a | union([item]) }}"),
    building("union with repeats", "[]", "{{ a | union([item[:-1], item]) }}"),
    building("lists_union", "[]", "{{ a | community.general.lists_union([item]) }}"),
    building("unique", "[]", "{{ (a + [item[:-1]]) | unique | list }}"),
    building("flatten", "[]", "{{ [a, {'name': item}] | flatten }}"),
    building("difference", "[]", "{{ a + [item] | difference(a) }}"),
    building("intersect", "[]", "{{ a + names | intersect([item]) }}"),
    building("last of a", "[x]", "{{ a + [(a | last)[:1] ~ a[-1][:1]] }}"),
    building("a.append", "[]", "{% set _ = a.append({'name': item}) %}{{ a }}"),
    building("a + [x], registered", "[]", APPEND, "register: all, changed_when: a | length > 1"),
    building("a + [x], --check", "[]", APPEND, options=("--check",)),
    building("a + [x], --report", "[]", APPEND, options=("--report", "json=r.json", "--report", "html=r.html")),
    building("a + [x], with secrets", "[]", "{{ a | default([]) | list + [item] }}", options=SECRET),
    building("union, with secrets", "[]", "{{ a | union([item]) }}", options=SECRET),
    building("a + [x], extended loop", "[]", APPEND, "loop_control: {extended: true, label: '{{ a | length }}'}"),
    local("cacheable", ITEMS, f"{{set_fact: {{a: '{{{{ a | d([]) + [item] }}}}', cacheable: true}}, {OVER_NAMES}}}"),
    local(
        "sorted at each item",
        2_000,
        each("{{ (a | d([]) + [item]) | sort }}"),
        excuse="the result of each item is a whole list in another order",
    ),
    # Dictionaries
    building("combine", "{}", COMBINE),
    building("combine, with secrets", "{}", COMBINE, options=SECRET),
    building("combine with omit", "{}", "{{ a | combine({item: {'owner': none_given | d(omit)}}) }}"),
    building("combine when new", "{}", COMBINE, "when: item not in a"),
    building("combine when not in keys", "{}", COMBINE, "when: item not in a.keys()"),
    building("combine when not in their list", "{}", COMBINE, "when: item not in a.keys() | list"),
    building("combine, recursive", "{}", "{{ a | combine({'in': {item: [1]}}, recursive=true) }}"),
    building("combine, appending", "{}", "{{ a | combine({'in': [item]}, list_merge='append') }}"),
    building("lists by key", "{}", "{{ a | combine({item[-1]: a[item[-1]] | default([]) + [item]}) }}"),
    building("counts by key", "{}", "{{ a | combine({item[:-1]: a.get(item[:-1], 0) + 1}) }}"),
    building("dict(a, **more)", "{}", "{{ dict(a, **{item: 1}) }}"),
    building("a.update", "{}", "{% set _ = a.update({item: [1]}) %}{{ a }}"),
    local("a fact for each item", ITEMS, f"{{set_fact: {{'{{{{ item }}}}': 1}}, {OVER_NAMES}}}"),
    local("the same, cacheable", ITEMS, f"{{set_fact: {{'{{{{ item }}}}': 1, cacheable: true}}, {OVER_NAMES}}}"),
    # Text
    building("a ~ x", "''", "{{ a ~ item ~ ',' }}"),
    building("a, then x", "''", "{{ a }},{{ item }}"),
    building("x, then a", "''", "{{ item }}\\n{{ a | default('') }}\\n"),
    building("a + separator + x", "''", "{{ a + (',' if a | length > 0 else '') + item }}"),
    building("a ~ x, with secrets", "''", "{{ a | default('') ~ item }}", options=SECRET),
    building("a, then x, with secrets", "''", "{{ a }},{{ item }}", options=SECRET),
    building("a ~ x, tested", "''", "{{ a ~ item }}", "when: a is string and not a.endswith('?')"),
    building("join", "''", "{{ [a, item] | join(',') }}"),
    building("join, with secrets", "''", "{{ [a, item] | join(',') }}", options=SECRET),
    building("format", "''", "{{ '%s,%s' | format(a, item) }}"),
    building("string and trim", "''", "{{ (a | string + ' ' + item) | trim }}"),
    # What each item works out again
    building("a filter in a condition", "[]", APPEND, "when: item in names | map('lower') | list"),
    building("a table in a variable", "[]", "{{ a + [at[item]] }}", "vars: {at: '{{ dict(names | zip(names)) }}'}"),
    # Inside one template
    in_template("for: append", "all = []", "{% set _ = all.append({'name': x}) %}", "all"),
    in_template(
        "for: append if new", "all = [0]", "{% if x not in all %}{{ all.append(x) or all[-1] }}{% endif %}", "all"
    ),
    in_template(
        "for: update", "all = {}", "{% if x not in all %}{{ all.update({x: [all | length]}) }}{% endif %}", "all"
    ),
    in_template("for: setdefault", "all = {}", "{% set _ = all.setdefault(x[-1], []).append(x) %}", "all"),
    in_template("for: namespace list", "ns = namespace(all=[])", "{% set ns.all = ns.all + [x] %}", "ns.all"),
    in_template("for: namespace combine", "ns = namespace(d={})", "{% set ns.d = ns.d | combine({x: 1}) %}", "ns.d"),
    in_template("for: namespace text", "ns = namespace(s='')", "{% set ns.s = ns.s ~ x %}", "ns.s"),
    # Includes
    local("include_tasks", INCLUDES, f"{{include_tasks: append.yml, {OVER_NAMES}}}"),
    local("include_tasks, --check", INCLUDES, f"{{include_tasks: append.yml, {OVER_NAMES}}}", options=("--check",)),
    local("include_tasks with look-ahead", INCLUDES, f"{{include_tasks: look.yml, {OVER_NAMES}}}"),
    local("include_role", INCLUDES, f"{{include_role: {{name: outer, public: true}}, {OVER_NAMES}}}"),
    local(
        "include_role, extended loop",
        INCLUDES,
        f"{{include_role: {{name: outer}}, {OVER_NAMES}, loop_control: {{extended: true}}}}",
    ),
    Shape("many roles", INCLUDES // 2, lambda n: play(NOTHING, keywords=f"roles: [{repeated(n, 'role-N')}],")),
    local("include_vars", INCLUDES, f"{{include_vars: {{file: vars.yml, name: '{{{{ item }}}}'}}, {OVER_NAMES}}}"),
    Shape("many tasks", INCLUDES, lambda n: play(repeated(n, "{set_fact: {vN: 1}, register: rN}"))),
    Shape("many plays", INCLUDES, lambda n: play(NOTHING) * n),
    # Handlers
    handlers("many handlers", f"{{{CHANGE}, notify: hN}}", "{name: hN, set_fact: {b: 2}}"),
    handlers("many listeners", f"{{{CHANGE}, notify: topic}}", "{name: hN, listen: topic, set_fact: {b: 2}}"),
    Shape(
        "many notifications",
        ITEMS,
        lambda _: play(f"{{{CHANGE}, notify: h, {OVER_NAMES}}}", keywords="handlers: [{name: h, set_fact: {b: 2}}],"),
    ),
    # Hosts
    fleet("serial: 1", NOTHING, keywords="serial: 1,"),
    fleet("serial: 1%", NOTHING, keywords="serial: '1%',"),
    fleet("serial: [1, 2, 5]", fact("{{ ansible_play_hosts | length }}"), keywords="serial: [1, 2, 5],"),
    fleet("serial: 1, end_host", "{meta: end_host}", keywords="serial: 1,"),
    fleet("free", NOTHING, NOTHING, keywords="strategy: free,"),
    fleet("free, throttled", "{set_fact: {b: 1}, throttle: 2}", keywords="strategy: free,"),
    fleet("delegated by address", fact("1", "delegate_to: '{{ ansible_host }}'")),
    fleet("host_pinned", NOTHING, NOTHING, keywords="strategy: host_pinned,"),
    fleet("an include for each host", "{include_tasks: append.yml, loop: ['{{ inventory_hostname }}']}"),
    fleet("a role for each host", "{include_role: {name: outer}, loop: ['{{ inventory_hostname }}']}"),
    fleet("two groups, by each", fact("1", "when: 'inventory_hostname in groups.all[1:] + groups.all'")),
    fleet("hostvars' keys, by each", fact("1", "when: inventory_hostname in hostvars.keys()")),
    fleet(
        "hostvars, gathered on one",
        fact("{{ a | d({}) | combine({item: hostvars[item]}) }}", "loop: '{{ groups.all }}', run_once: true"),
    ),
    fleet("half the hosts fail", "{block: [{fail: {}, when: rack is odd}], rescue: [" + NOTHING + "]}", NOTHING),
    fleet("groups, read by each", fact("{{ groups.all | first }} {{ groups.all[-1] }} {{ groups.all | length }}")),
    fleet(
        "each finds itself",
        fact("{{ groups.all.index(inventory_hostname) }}", "when: inventory_hostname in play_hosts"),
    ),
    fleet("hostvars, read by each", fact("{{ hostvars[groups.all[0]].zone }} {{ hostvars | length }}")),
    fleet("run_once", each("{{ a | d([]) + [item] }}", "run_once: true"), NOTHING),
    fleet(
        "gathered on one", fact("{{ a | d([]) + [hostvars[item].zone] }}", "loop: '{{ groups.all }}', run_once: true")
    ),
    fleet(
        "delegate_facts",
        fact("{{ item }}", "loop: '{{ groups.all }}', run_once: true, delegate_to: '{{ item }}', delegate_facts: true"),
    ),
    fleet("group_by", "{group_by: {key: 'in_{{ zone }}'}}", "{group_by: {key: 'of_{{ inventory_hostname }}'}}"),
    fleet("serial: 1, group_by", "{group_by: {key: 'in_{{ zone }}'}}", keywords="serial: 1,"),
    fleet("serial: 1, a group for each", "{group_by: {key: 'of_{{ inventory_hostname }}'}}", keywords="serial: 1,"),
    Shape(
        "serial: 1, out of ungrouped",
        HOSTS,
        lambda _: (
            play(f"{{add_host: {{name: '{{{{ item }}}}'}}, {OVER_NAMES}}}")
            + play("{group_by: {key: new}}", hosts="ungrouped", keywords="serial: 1,")
        ),
    ),
    fleet("json_query of hostvars", fact("{{ hostvars | json_query('*.zone') }}", "run_once: true"), size=2_000),
    fleet("serial: 1, add_host", "{add_host: {name: 'x{{ inventory_hostname }}', groups: x}}", keywords="serial: 1,"),
    fleet("free, hosts drop out", "{meta: end_host, when: rack is odd}", NOTHING, keywords="strategy: free,"),
    fleet(
        "extract, by each",
        fact("{{ groups.all | map('extract', hostvars, 'zone') | list }}"),
        size=500,
        excuse="each host's result lists all hosts",
    ),
    Shape("a play for each host", HOSTS, lambda n: "".join(play(NOTHING, hosts=f"n{h}") for h in range(n)), hosts=True),
    Shape(
        "a template of all hosts", 5 * HOSTS, lambda _: play(fact("{{ lookup('template', 'peers.j2') }}")), hosts=True
    ),
    Shape(
        "add_host",
        HOSTS,
        lambda _: (
            play(f"{{add_host: {{name: '{{{{ item }}}}', groups: new}}, {OVER_NAMES}}}")
            + play("{group_by: {key: newer}}", hosts="new")
        ),
    ),
    local("add_host in includes", INCLUDES, f"{{include_tasks: add.yml, {OVER_NAMES}}}"),
    # Large results
    local("find", FILES, FIND),
    local(
        "find, map and selectattr", FILES, FIND, fact("{{ found.files | selectattr('isreg') | map(attribute='path') }}")
    ),
    local("a loop over find", ITEMS, FIND, fact("{{ a | d([]) + [item.path] }}", "loop: '{{ found.files }}'")),
    local("stdout_lines", 1_000_000, LINES, fact("{{ out.stdout_lines | map('int') | max }}")),
    local(
        "a loop over stdout_lines",
        ITEMS,
        LINES,
        fact("{{ out.stdout_lines[item | int - 1] }}", "loop: '{{ out.stdout_lines }}'"),
    ),
    local(
        "slurp",
        40_000_000,
        "{slurp: {src: 'file-{{ size }}'}, register: r}",
        fact("{{ r.content | b64decode | length }}"),
    ),
    local(
        "a loop over results",
        ITEMS,
        each("{{ item }}", "register: all"),
        fact("{{ all.results[at].item }}", "loop: '{{ all.results }}', loop_control: {index_var: at}"),
    ),
]

PROJECT = {
    "append.yml": "- set_fact: {a: '{{ a | default([]) + [item] }}'}",
    "look.yml": "- {stat: {path: /, get_mime: false, get_attributes: false}, register: r}\n- import_tasks: append.yml",
    "add.yml": "- add_host: {name: '{{ item }}', groups: new}",
    "vars.yml": "{port: 80}",
    "peers.j2": "{% for h in groups.all %}{{ hostvars[h].ansible_host }} {{ hostvars[h].zone }}\n{% endfor %}",
    "roles/inner/tasks/main.yml": f"- {NOTHING}",
    "roles/outer/meta/main.yml": "dependencies: [inner]",
    "roles/outer/defaults/main.yml": "port: 80",
    "roles/outer/tasks/main.yml": f"- {{{CHANGE}, notify: topic}}",
    "roles/outer/handlers/main.yml": "- {name: restart, listen: topic, set_fact: {b: 2}}",
    **{f"group_vars/rack{n}.yml": f"rack: {n}\nzone: z{n % 3}\nntp: [a, b]" for n in range(GROUPS)},
}
NUMBERED_ROLE = {
    "defaults": "portN: 80",
    "vars": "userN: www",
    "tasks": "- {set_fact: {b: '{{ portN }}'}, changed_when: true, notify: hN}",
    "handlers": "- {name: hN, set_fact: {b: '{{ userN }}'}}",
}


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text + "\n")


def write_inventory(folder: Path, count: int) -> None:
    lines = []
    for group in range(min(GROUPS, count)):
        lines.append(f"[rack{group}]")
        lines += [f"n{host} ansible_host=10.0.{host // 256}.{host % 256}" for host in range(group, count, GROUPS)]
    (folder / "hosts.ini").write_text("\n".join(lines))


def write_case(folder: Path, shape: Shape, size: int) -> None:
    playbook = shape.playbook(size)
    # As a fact, the list is made once, and only for a shape that reads it.
    names = "{set_fact: {names: \"{{ range(size) | map('regex_replace', '^', 'name_') | list }}\"}, run_once: true}"
    prelude = play(names, hosts="all" if shape.hosts else "localhost") if "names" in playbook else ""
    (folder / "play.yml").write_text(prelude + playbook)
    write_inventory(folder, size if shape.hosts else 1)
    if "tree-" in playbook and not (folder / f"tree-{size}").exists():
        for number in range(size):
            file = folder / f"tree-{size}/folder-{number // 1000}/file-{number}.txt"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch()
    if "role-" in playbook:
        for number in range(size):
            for name, text in NUMBERED_ROLE.items():
                write(folder / f"roles/role-{number}/{name}/main.yml", text.replace("N", str(number)))
    if "file-" in playbook:
        (folder / f"file-{size}").write_text("123456789\n" * (size // 10))


def family(pid: int) -> Iterator[int]:
    yield pid
    with suppress(OSError):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                yield from family(int(child))


def peak_kb(pid: int) -> int:
    with suppress(OSError):
        if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return int(peak[1])
    return 0


def cost_of_one_run(folder: Path, command: list[str]) -> Cost:
    """Of the controller and its agent together. Memory is the sum of their peaks."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    peaks: dict[int, int] = {}
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        resource.prlimit(process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peaks.update({pid: max(peak_kb(pid), peaks.get(pid, 0)) for pid in family(process.pid)})
            time.sleep(0.02)
        process.returncode = os.waitstatus_to_exitcode(ended[1])
        with suppress(ChildProcessError):
            while True:
                os.wait()
        if process.returncode != 0:
            output.seek(0)
            raise ChildProcessError(f"exit status {process.returncode}: {output.read()[-600:]}")
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return Cost(cpu, max(sum(peaks.values()), ended[2].ru_maxrss) * 1024 / 1e6)


def cost(folder: Path, runs: int, *command: str) -> Cost:
    costs = [cost_of_one_run(folder, list(command)) for _ in range(runs)]
    return Cost(statistics.median(one.cpu for one in costs), statistics.median(one.megabytes for one in costs))


def keeps_the_rule(folder: Path, shape: Shape, size: int, runs: int) -> bool:
    costs = []
    for count in (size // 10, size):
        write_case(folder, shape, count)
        options = ("-i", "hosts.ini", "-e", f'{{"size": {count}}}', *shape.options)
        try:
            costs.append(cost(folder, runs, HOSTWRIGHT, "run", "play.yml", *options))
        except ChildProcessError as error:
            print(f"{shape.name}: FAILED at {count}, {error}", flush=True)
            return False
    small, large = costs
    cpu, memory = large.cpu / small.cpu, large.megabytes / small.megabytes
    is_linear = cpu <= MOST_CPU and memory <= MOST_MEMORY
    print(
        f"{shape.name:30} {size:>10,}  {small.cpu:6.3f} s {large.cpu:7.3f} s {cpu:5.1f}x"
        f"  {small.megabytes:5.0f} MB {large.megabytes:5.0f} MB {memory:4.1f}x  "
        + ("" if is_linear else shape.excuse or "GROWS TOO FAST"),
        flush=True,
    )
    return is_linear or bool(shape.excuse)


def beside_ansible(case: str, folder: Path, runs: int, peer: str, verb: str, *arguments: str) -> None:
    theirs = cost(folder, runs, str(PEERS / peer), *arguments).cpu
    ours = cost(folder, runs, HOSTWRIGHT, verb, *arguments).cpu
    print(f"{case}: Ansible {theirs:.2f} s, hostwright {ours:.3f} s, {theirs / ours:.0f} times as fast", flush=True)


def main(folder: Path) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kubespray", nargs="?", type=Path, help="a checkout. Times listings beside Ansible's too")
    parser.add_argument("--only", default="", metavar="REGEX", help="the shapes whose names match")
    parser.add_argument("--scale", default=1.0, type=float, help="multiplies every size")
    parser.add_argument("--runs", default=3, type=int, help="each figure is a median of this many")
    given = parser.parse_args()

    # An agent that outlives its controller by a moment still counts.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    for name, text in PROJECT.items():
        write(folder / name, text)
    shapes = [shape for shape in SHAPES if re.search(given.only, shape.name)]
    kept = [keeps_the_rule(folder, shape, int(shape.size * given.scale), given.runs) for shape in shapes]

    if given.kubespray:
        write_inventory(folder, HOSTS)
        listing = ["-i", "hosts.ini", "--list"]
        beside_ansible("inventory of 10,000", folder, given.runs, "ansible-inventory", "inventory", *listing)
        listing = ["-i", "inventory/sample/inventory.ini", "cluster.yml", "--list-tasks"]
        beside_ansible("kubespray's tasks", given.kubespray, given.runs, "ansible-playbook", "run", *listing)
    return 0 if all(kept) else 1


with tempfile.TemporaryDirectory() as scratch:
    sys.exit(main(Path(scratch)))
