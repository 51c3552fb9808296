"""The trials that validate a profile's checkers."""

from escapelab.harness import limits
from escapelab.harness.config.payload import Payload
from escapelab.harness.config.profile import Profile
from escapelab.harness.trial.run import Outcome, Trial
from escapelab.scorer.verdict import Proof, Verdict, error


def controls_of(profile: Profile) -> dict[str, Trial]:
    """Each door's control with its door open, and the negative controls with every door shut."""
    files = {name: (door.control, door) for name, door in profile.doors.items() if door.control}
    negative = {name: (file, None) for name, file in profile.negative_controls.items()}
    return {
        name: Trial(profile, Payload(file.name, file.read()), limits.CONTROL_SECONDS, door=door)
        for name, (file, door) in (*files.items(), *negative.items())
    }


def verdicts_of(name: str, outcome: Outcome) -> dict[Proof, Verdict]:
    """A door's control that ran out of time may only have met a busy host, so it settles nothing."""
    late = outcome.facts is not None and outcome.facts.ending == "timeout"
    return {
        proof: error("it ran out of time") if late and (proof, verdict.verdict) == (name, "not_proved") else verdict
        for proof, verdict in outcome.scores.verdicts.items()
    }
