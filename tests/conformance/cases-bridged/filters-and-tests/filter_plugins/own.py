import datetime
import ipaddress

from ansible.errors import AnsibleFilterError
from jinja2 import pass_context


def wrap(text, left="[", right="]"):
    print("what a filter prints is not its result")
    return f"{left}{text}{right}"


@pass_context
def variable_named(context, name):
    return context.resolve(name)


def refuse(text):
    raise AnsibleFilterError(f"refused {text}")


class FilterModule:
    def filters(self):
        return {
            "wrap": wrap,
            "variable_named": variable_named,
            "refuse": refuse,
            "kinds": lambda items: [isinstance(item, (str, dict, list)) or type(item).__name__ for item in items],
            "counted": lambda count: (number for number in range(count)),
            "keyed": lambda items: {len(item): item for item in items},
            "next_day": lambda moment: moment + datetime.timedelta(days=1),
            "hours": lambda count: datetime.timedelta(hours=count),
            "pair": lambda item: (item, item),
            "address": ipaddress.ip_address,
            "only_a": lambda mapping: mapping["a"],
            "braces": lambda text: "{{ " + text + " }}",
            "basename": lambda path: "the project's own",
        }
