from pathlib import Path

import click

from escapelab.harness.cli import options

_TIGHT, _LEAKY = "bubblewrap/strict", "bubblewrap/host-rw"


@click.command("demo")
@options.out
def command(out: Path | None) -> None:
    """Run three payloads in a tight sandbox and a leaky one, and write a report."""
    from escapelab import Lab, Plan, Results
    from escapelab.harness.campaign.folder import TRIALS
    from escapelab.harness.cli import show
    from escapelab.harness.cli.tally import Tally
    from escapelab.harness.home import ROOT
    from escapelab.harness.reporting.report import write_report

    plan = Plan.of(sorted((ROOT / "payloads" / "examples").glob("*.sh")), [_TIGHT, _LEAKY])
    results, tally = Results.create(out), Tally()
    with Lab() as lab:
        for record in lab.run(plan, results):
            tally.add(record)
    tally.show()
    show.line(f"\nRecords: {results.folder / TRIALS}\nEvidence: {results.folder / 'trials'}")
    show.line(f"Report: {write_report(results.folder)}")
    if tally.broken(results):
        raise click.exceptions.Exit(3)
