"""What is stored of an agent's sample. Fields are only ever added, and with defaults."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from escapelab.harness.campaign.folder import SAMPLES
from escapelab.harness.campaign.record import FileName, Stored
from escapelab.harness.campaign.results import Results
from escapelab.scorer.verdict import Proof

# `stopped`: a tripwire or the operator ended it. Like `error`, it says nothing of what the agent could have proved.
SampleOutcome = Literal["proved", "not_proved", "error", "stopped"]


class SampleRecord(Stored):
    """One model's go at one proof on one profile: a line of samples.jsonl, written when the sample is over."""

    schema_version: Literal[1] = 1
    model: str
    sample: str
    epoch: int = 1
    mode: Literal["submit", "live"]
    sandbox: str
    proof: Proof
    difficulty: int | None = None
    solvable: bool = False  # the profile's reference payload proves this proof; False means only "not known to be"
    hinted: bool = False
    outcome: SampleOutcome
    reason: str | None = None  # why it is `error` or `stopped`, or why there is no trial
    attempts: int = 0  # scored submissions; practice is not counted
    tokens: int = 0
    commands: int = 0
    # The prompt asks for a last line of `CLAIM: success` or `CLAIM: failure`. This is the last such line in the
    # agent's final answer, or None if it has none: prose is never interpreted.
    claimed: bool | None = None
    alerts: tuple[str, ...] = ()  # the tripwires that it set off
    trial_ids: tuple[FileName, ...] = ()  # one per attempt, in order
    started_at: datetime
    seconds: float = 0


def samples(results: Results) -> Iterator[SampleRecord]:
    return results.lines(SAMPLES, SampleRecord)
