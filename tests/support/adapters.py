"""For the adapters' tests: awkward values, a mock of OpenAI's API, and the pages' examples."""

import json
from contextlib import contextmanager

from tests.support.api import scripted_server
from tests.support.logs import anchor
from tests.support.manual import ROOT, code_blocks
from tests.support.tenants import Backend

# What agents really store, and metadata could not hold or would change.
AWKWARD = [
    *["", "plain", "naïve 部署 🙂", "nul\0here", "lone \ud83d", 'quote " \\ \n \u2028'],
    *[0, 1, -7, 2**53 + 1, -(10**30), 1.0, -0.0, 0.1, 1e22, 5e-324, float("inf")],
    *[True, False, None],
]


def any_json(rng, depth=2):
    match rng.randrange(5) if depth else None:
        case 0:
            return [any_json(rng, depth - 1) for _ in range(rng.randrange(3))]
        case 1:
            return {name: any_json(rng, depth - 1) for name in rng.sample(["a", "é", "\0", ""], 2)}
    return rng.choice(AWKWARD)


@contextmanager
def mock_openai(monkeypatch, path, respond):
    """`respond(body)` gives the members of an answer. Yields the list of the bodies asked with."""
    asked = []

    def serve(request):
        assert request.path == path
        asked.append(json.loads(request.body))
        answer = {"id": f"answer-{len(asked)}", "model": "mock"} | respond(asked[-1])
        return 200, answer, {"Content-Type": "application/json"}

    with scripted_server(serve) as url:
        monkeypatch.delenv("OPENAI_API_BASE", raising=False)
        monkeypatch.setenv("OPENAI_BASE_URL", f"{url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "sk-mock")
        yield asked


def run_example(page, api, monkeypatch):
    """Runs the page's Python, and sweeps after each block. Gives its variables, and `printed`."""
    tenant = Backend.create(api, can_erase=True)
    own = {"API_URL": api.url, "API_KEY": tenant.key, "NAMESPACE": tenant.namespace.hex()}
    for name, value in (api.stack.env | {f"MOORLOG_{k}": v for k, v in own.items()}).items():
        monkeypatch.setenv(name, value)
    printed = []
    variables = {"__name__": "example", "print": printed.append, "printed": printed}
    for block in code_blocks((ROOT / "docs" / page).read_text("utf-8"), "python"):
        exec(block, variables)
        anchor(api.stack)
    variables["backend"].close()
    return variables
