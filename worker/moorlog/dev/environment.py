"""What children of the stack inherit from the caller's shell, and what they don't."""

import os
import sys

MOORLOG = (sys.executable, "-P", "-m", "moorlog")

# Each of these could point a child at a service outside the stack.
_WITHHELD = ("MOORLOG_", "PG", "CELERY_", "PROMETHEUS_")


def inherited_env() -> dict[str, str]:
    env = {
        name: value for name, value in os.environ.items() if not name.upper().startswith(_WITHHELD)
    }
    unproxied = ",".join(filter(None, ["127.0.0.1", env.get("no_proxy") or env.get("NO_PROXY")]))
    return env | {"no_proxy": unproxied, "NO_PROXY": unproxied}
