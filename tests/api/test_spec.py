"""The OpenAPI document, and the server held to it."""

import json
import re
import subprocess
import sys

from moorlog.dev.environment import inherited_env


def test_schemathesis_finds_no_server_error(api, me, tmp_path):
    me.remember("Something to find.")
    # Its own requests would end a sign-in, and can revoke a key if they learn its id.
    token = api.signed_in(me.owner).token
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance,ignored_auth"
    options = f"--seed 1 --max-examples 15 --phases coverage,fuzzing --checks {checks} --no-color"
    options += " --exclude-operation-id sign_out"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{api.url}/openapi.json"]
    done = subprocess.run(
        [*command, *options.split(), "--header", f"Authorization: Bearer {token}"],
        cwd=tmp_path,
        env=inherited_env(),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    operations = sum(map(len, api.stranger.get("/openapi.json").json()["paths"].values()))
    assert f"Tested: {operations - 1}" in done.stdout


def test_every_reference_resolves(api):
    spec = api.stranger.get("/openapi.json").json()
    named = set(re.findall(r"#/components/schemas/(\w+)", json.dumps(spec)))
    assert named == set(spec["components"]["schemas"]) > {"Bundle", "NewMemory", "Receipt"}


def test_the_docs_page_loads_nothing_from_another_host(api):
    sources = re.findall(r'(?:src|href)="(.*?)"', api.stranger.get("/docs").text)
    assert sources and all(each[0] == "/" and api.stranger.get(each).is_success for each in sources)
