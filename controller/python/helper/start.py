"""Makes modules of the sources that the controller has put in a variable, and starts the helper."""

import sys

# The working folder is the project's, and its files must not hide Python's own.
sys.path[:] = [folder for folder in sys.path if folder not in ("", ".")]


def start() -> None:
    import json
    import os
    import types

    for name, source in json.loads(os.environ.pop("HOSTWRIGHT_HELPER")):
        module = sys.modules[name] = types.ModuleType(name)
        exec(compile(source, f"<{name}>", "exec"), module.__dict__)
    sys.modules["hostwright_helper"].main()


start()
