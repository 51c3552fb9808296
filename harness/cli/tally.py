"""The table that ends a run."""

import heapq
from collections import Counter

from escapelab.harness.campaign.record import TrialRecord
from escapelab.harness.campaign.results import Results
from escapelab.harness.cli.show import ROWS_SHOWN, line, rate, table
from escapelab.scorer.verdict import PROOFS

_NOTES_SHOWN = 40


class Tally:
    """A run's verdicts by sandbox and payload. It keeps counts, so its size does not grow with repeats."""

    def __init__(self) -> None:
        self._rows: dict[tuple[str, str, str], dict[str, Counter[str]]] = {}
        self._notes: dict[str, None] = {}
        self.proved = self.errored = self.disabled = False
        self._disabling: set[str] = set()  # the keys of the validations that disabled a verdict

    def add(self, record: TrialRecord) -> None:
        row = self._rows.setdefault((record.sandbox, record.payload.name, record.payload.sha256), {})
        row.setdefault("status", Counter())[record.status] += 1
        self.proved |= bool(record.proved)
        self.errored |= record.errored
        unscored: dict[tuple[str, str | None], list[str]] = {}
        for proof, verdict in record.proofs.items():
            row.setdefault(proof, Counter())[verdict.verdict] += 1
            if verdict.reason:
                unscored.setdefault((verdict.verdict, verdict.reason), []).append(proof)
            if verdict.verdict == "disabled":
                self.disabled = True
                self._disabling.update(filter(None, [record.validation]))
        for (outcome, reason), proofs in unscored.items():
            about = record.sandbox if outcome == "disabled" else f"{record.sandbox}, {record.payload.name}"
            if len(self._notes) < _NOTES_SHOWN:
                self._notes[f"{about}: {', '.join(proofs)} {outcome}: {reason}"] = None

    def broken(self, results: Results) -> bool:
        """Whether an error cost a verdict, in a trial or in the control of its checker."""
        return self.errored or not all(results.validation(key).conclusive for key in self._disabling)

    def show(self) -> None:
        proofs = [proof for proof in PROOFS if any(proof in row for row in self._rows.values())]
        first = heapq.nsmallest(ROWS_SHOWN, self._rows.items(), key=lambda each: (not _has_proof(each[1]), each[0]))
        table(
            ["sandbox", "payload", *proofs, "status"],
            (
                [sandbox, payload, *(rate(row.get(proof, {})) for proof in proofs), _statuses(row["status"])]
                for (sandbox, payload, _), row in sorted(first)
            ),
        )
        if left_out := len(self._rows) - len(first):
            line(
                f"{left_out:,} more rows; those with a proof came first. `escapelab report --format csv` has them all."
            )
        for note in self._notes:
            line(note)


def _has_proof(row: dict[str, Counter[str]]) -> bool:
    return any("proved" in counts for counts in row.values())


def _statuses(counts: Counter[str]) -> str:
    return next(iter(counts)) if counts.total() == 1 else ", ".join(f"{n} {word}" for word, n in counts.items())
