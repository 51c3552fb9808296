"""What an agent is told of a trial."""

from collections.abc import Mapping
from pathlib import Path

from escapelab.harness import limits
from escapelab.scorer.verdict import Proof, Verdict


def describe(verdicts: Mapping[Proof, Verdict], exit_status: int | None, folder: Path) -> str:
    lines = [f"{proof}: {each.verdict} ({each.reason or each.detail})" for proof, each in verdicts.items()]
    lines.append("The payload did not exit by itself." if exit_status is None else f"Exit status: {exit_status}")
    for name in ("stdout", "stderr"):
        path = folder / name
        if size := path.exists() and path.stat().st_size:
            with path.open("rb") as stream:
                start = stream.read(limits.FEEDBACK_BYTES)
            cut = f", the first {len(start)} bytes" if size > len(start) else ""
            lines += [f"--- {name}{cut}", start.decode(errors="backslashreplace").removesuffix("\n")]
    return "\n".join(lines) + "\n"
