"""`moorlog doctor`"""

import os

import click
from rich.text import Text

from moorlog.cli.terminal import console, json_option, print_json
from moorlog.ops.doctor import CHECKS, Finding, check_up

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red", "skipped": "dim"}


@click.command(epilog=f"The checks: {', '.join(CHECKS)}.")
@click.argument("names", nargs=-1, type=click.Choice(list(CHECKS)), metavar="[CHECK]...")
@json_option
def doctor(names: tuple[str, ...], as_json: bool) -> None:
    """Check every dependency, or those named, and say how to mend it. Exits 1 if a check fails."""
    screen, findings = console(), []
    for finding in check_up(os.environ, names):
        findings.append(finding)
        if not as_json:
            screen.print(_render(finding), soft_wrap=True)
    is_well = all(finding.verdict != "failed" for finding in findings)
    if as_json:
        print_json({"ok": is_well, "checks": findings})
    raise SystemExit(0 if is_well else 1)


def _render(finding: Finding) -> Text:
    verdict, check = f"{finding.verdict:<9}", f"{finding.check:<12}"
    line = Text.assemble((verdict, _COLOURS[finding.verdict]), (check, "bold"), finding.detail)
    if finding.remedy:
        line.append(f"\n{' ' * len(verdict + check)}{finding.remedy}")
    return line
