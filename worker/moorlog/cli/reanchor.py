"""`moorlog reanchor`"""

import sys
from functools import partial

import click
import msgspec

from moorlog.cli.audit import AuditSettings, open_site, stages
from moorlog.cli.terminal import json_option, print_json, progress_bar
from moorlog.ops.reanchoring import Plan, anchor_all, move, plan_move
from moorlog.settings import MasterKeySettings, SweepSettings

_KINDS = {"accounts": "an account for each owner", "shared": "a shared ledger"}


class ReanchorSettings(MasterKeySettings, AuditSettings, SweepSettings):
    pass


@click.command()
@click.option("--dry-run", is_flag=True, help="Show the cost, and change nothing.")
@click.option("--yes", is_flag=True, help="Don't ask first.")
@json_option
def reanchor(dry_run: bool, yes: bool, as_json: bool) -> None:
    """Move to the registry in the settings, and commit every log anew there.

    It shows the cost, and on a terminal it asks first. Writes go on meanwhile. If it is
    interrupted, run it again.
    """
    settings, say = ReanchorSettings.load(), partial(click.echo, err=as_json)
    with open_site(settings) as site:
        say(_describe(plan := plan_move(site, settings)))
        if not dry_run:
            if not (yes or plan.is_begun) and sys.stdin.isatty():
                click.confirm("Move? There is no way back to that registry", abort=True, err=True)
            with stages() as advance:
                move(site, plan, advance)
            say("Moved. Restart the workers and the API with these settings, if you have not yet.")
            with progress_bar("Anchoring") as advance_bar:
                anchor_all(settings, advance_bar)
    if as_json:
        registries = {"from": plan.left[-1].registry, "to": plan.here.registry, "kind": plan.kind}
        print_json(registries | msgspec.structs.asdict(plan.cost) | {"moved": not dry_run})
    else:
        say("Nothing was changed." if dry_run else "Every log is anchored in the new registry.")


def _describe(plan: Plan) -> str:
    cost = plan.cost
    return "\n".join(
        [
            f"From:  {plan.left[-1]}",
            f"To:    {plan.here}, which has {_KINDS[plan.kind]}",
            f"Logs:  {cost.logs:,}{' still to commit' * plan.is_begun}",
            f"Cost:  about {_in_sol(cost.rent + cost.fees)}, "
            f"of which {_in_sol(cost.rent)} is rent that never comes back",
            f"Funds: {_in_sol(cost.funds)}",
        ]
    )


def _in_sol(lamports: int) -> str:
    return f"{lamports / 1e9:,.6f}".rstrip("0").rstrip(".") + " SOL"
