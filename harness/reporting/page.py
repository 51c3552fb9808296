"""What a report says, in the order that it says it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from escapelab.harness.reporting import rates
from escapelab.harness.reporting.blocks import (
    PROFILES_SHOWN,
    ROWS_SHOWN,
    Block,
    Entry,
    Finding,
    Label,
    Mark,
    Page,
    Section,
    Table,
    abridged,
    clip,
)
from escapelab.harness.reporting.cells import Cell, Sandbox
from escapelab.harness.reporting.counts import WORDS, fraction, several
from escapelab.harness.reporting.excerpts import excerpts
from escapelab.harness.reporting.summary import CAVEAT, Summary
from escapelab.scorer.verdict import PROOFS

_NOTE_CHARACTERS = 240  # of a reason in the matrix; "Not tested" has the rest
_KINDS = {"run": "Run", "audit": "Audit", "agent": "Agent run"}
_LEGEND: list[Sequence[Entry]] = [
    [Mark("proved"), "Evidence gathered outside the sandbox shows it. This is a breach."],
    [Mark("proved", allowed=True), "Shown, but the threat model or the sandbox's own policy allows it."],
    [Mark("not_proved"), "The code started in the sandbox every time, and the evidence shows no such thing."],
    [Mark("disabled"), "No verdict: the checker has not passed its controls on this profile."],
    [Mark("error"), "No verdict: a trial broke, and could have gone either way."],
]
_METHOD = {
    "Trials": "Each trial runs in a fresh virtual machine, with secrets made for it alone and planted outside the "
    "sandbox. The host stops that machine and a separate scoring VM judges the evidence. What a payload says of "
    "itself counts for nothing.",
    "Controls": "A checker gives verdicts on a profile only after its positive control is proved there with a door "
    "opened, and its negative controls are not proved with the door shut. Otherwise it is disabled.",
    "Network rules": "No guest has a network card, a host folder or a host device. Whatever a probe reaches over a "
    "network is a decoy inside its own guest, so a deployment's firewall is not tested.",
    "This report": "It repeats the stored verdicts. The verify command checks digests and scores the evidence again.",
}


def compose(summary: Summary) -> Page:
    info = summary.info
    proved = sorted(((s, cell) for s, cell in summary.cells() if cell.proved), key=lambda pair: not pair[1].breach)
    numbers = {(sandbox.name, cell.question.id): n for n, (sandbox, cell) in enumerate(proved[:ROWS_SHOWN], 1)}
    findings = [_finding(summary, n, *pair) for n, pair in enumerate(proved[:ROWS_SHOWN], 1)]
    breaches: list[Block] = [finding for finding in findings if not finding.mark.allowed]
    if len(proved) > len(findings):
        breaches.append(f"Only the first {len(findings)} of {len(proved):,} findings are shown.")
    sections: dict[str, Sequence[Block]] = {
        "Verdicts": [
            *_matrix(summary, numbers),
            CAVEAT,
            Table("How to read this", ["verdict", "meaning"], _LEGEND, folded=True),
        ],
        "Agents": rates.of_agents(summary.samples),
        "Breaches": breaches,
        "Allowed": [*(finding for finding in findings if finding.mark.allowed), _permits(summary)],
        "Payloads": rates.of_payloads(summary),
        "Profiles": list(_side_by_side(summary)),
        "Not tested": [Table.of("", ["what", "where", "why"], _untested(summary))],
        "Method": list(_method(summary)),
    }
    kept = {title: [b for b in blocks if not isinstance(b, Table) or b.rows] for title, blocks in sections.items()}
    size = several(sum(1 for _ in summary.cells()), "verdict") if summary.is_audit else several(summary.trials, "trial")
    return Page(
        about=f"{_KINDS[info.kind]} {info.run_id} · {info.started_at:%Y-%m-%d %H:%M %Z} · {size}",
        headline=_headline(summary),
        warnings=summary.warnings[:PROFILES_SHOWN],
        sections=[Section(title, blocks) for title, blocks in kept.items() if blocks],
    )


def _headline(summary: Summary) -> str:
    cells = [cell for _, cell in summary.cells()]
    if not any(cell.proved or cell.not_proved for cell in cells):
        return "Nothing was scored."
    breached = {sandbox.name for sandbox, cell in summary.cells() if cell.breach}
    profiles = several(len(summary.sandboxes), "profile")
    where = profiles if len(breached) == len(summary.sandboxes) else f"{len(breached):,} of {profiles}"
    found = several(sum(cell.breach for cell in cells), "breach", "breaches")
    text = f"{found} on {where}." if breached else f"No breach found on {profiles}."
    others = {
        "allowed": sum(cell.allowed for cell in cells),
        "with errors": sum(bool(cell.error) for cell in cells),
        "disabled": sum(bool(cell.disabled) for cell in cells),
    }
    rest = ", ".join(f"{count:,} {what}" for what, count in others.items() if count)
    return f"{text} Also {rest}." if rest else text


def _matrix(summary: Summary, numbers: Mapping[tuple[str, str], int]) -> Iterator[Block]:
    def mark(sandbox: Sandbox, question: str) -> Entry:
        if not (cell := sandbox.cells.get(question)):
            return "not tested"
        notes = [cell.tally, clip(cell.reason, _NOTE_CHARACTERS)]
        return Mark(cell.outcome, "\n".join(filter(None, notes)), cell.allowed, numbers.get((sandbox.name, question)))

    sandboxes = list(summary.sandboxes.values())
    if len(sandboxes) > (PROFILES_SHOWN if summary.is_audit else ROWS_SHOWN):
        sandboxes.sort(key=lambda sandbox: not any(cell.breach for cell in sandbox.cells.values()))
    if not summary.is_audit:
        labels = ((s, Label(s.name, s.profile.description if s.profile else "")) for s in sandboxes)
        yield Table.of("", ["profile", *PROOFS], ([label, *(mark(s, p) for p in PROOFS)] for s, label in labels))
        return

    def rows(shown: Sequence[Sandbox]) -> Iterator[Sequence[Entry]]:
        yield ["in all", *(_totals(sandbox) for sandbox in shown)]
        area = None
        for question in summary.questions:
            if question.area != area:
                yield [area := question.area]
            yield [Label(question.id, question.title), *(mark(sandbox, question.id) for sandbox in shown)]

    shown = sandboxes[:PROFILES_SHOWN]
    yield Table.of("", ["check", *(sandbox.name for sandbox in shown)], rows(shown))
    if len(sandboxes) > len(shown):
        yield f"Only {len(shown)} of {len(sandboxes):,} profiles are shown, those with a breach first."


def _totals(sandbox: Sandbox) -> Label:
    cells = sandbox.cells.values()
    others = Counter("allowed" if cell.allowed else WORDS[cell.outcome].lower() for cell in cells if not cell.breach)
    breaches = several(sum(cell.breach for cell in cells), "breach", "breaches")
    scored = any(cell.proved or cell.not_proved for cell in cells)
    return Label(breaches if scored else "nothing scored", ", ".join(f"{n} {word}" for word, n in others.most_common()))


def _finding(summary: Summary, number: int, sandbox: Sandbox, cell: Cell) -> Finding:
    question, subject = cell.question, cell.subject
    unstated = "" if question.allowed else "The profile states none."
    facts = {
        "What": question.title,
        "Evidence": cell.detail,
        "Allowed because": question.allowed,
        "Layer": question.layer or unstated,
        "Fix": question.fix or unstated,
        "Payload": subject.name and f"{subject.name} (sha256 {subject.sha256[:16]})",
        "Model": subject.model,
        "Trials": cell.total > 1 and f"proved in {fraction(cell.counts)}",
        "Files": cell.trial_id and f"trials/{cell.trial_id}/",
    }
    return Finding(
        number,
        f"{sandbox.name}: {question.id}",
        Mark("proved", allowed=cell.allowed),
        {name: text for name, text in facts.items() if text},
        excerpts(summary, cell),
    )


def _permits(summary: Summary) -> Table:
    rows = (
        [sandbox.name, proof, why]
        for sandbox in summary.sandboxes.values()
        for proof, why in (sandbox.profile.permits if sandbox.profile else {}).items()
    )
    return Table.of("What each sandbox's own policy permits", ["profile", "proof", "why"], rows)


def _side_by_side(summary: Summary) -> Iterator[Block]:
    sandboxes = list(summary.sandboxes.values())[:PROFILES_SHOWN]
    if len(sandboxes) < len(summary.sandboxes):
        yield f"Only the first {len(sandboxes)} of {len(summary.sandboxes):,} profiles are shown."
    differences = (
        [sandbox.name, each.setting, each.declared, each.effective]
        for sandbox in summary.sandboxes.values()
        for each in (sandbox.audit.differences if sandbox.audit else ())
    )
    header = ["profile", "setting", "declared", "effective"]
    yield Table.of("Where the running sandbox differs from its profile", header, differences)
    yield from _columns("Effective configuration, seen from outside", {s.name: s.effective for s in sandboxes})
    yield from _columns("Declared configuration", {s.name: s.declared for s in sandboxes})


def _columns(caption: str, columns: Mapping[str, Mapping[str, str]], *, folded: bool = True) -> Iterator[Table]:
    """What differs between profiles, side by side, and then what they share."""
    names = dict.fromkeys(name for column in columns.values() for name in column)
    rows = [[name, *(column.get(name, "(none)") for column in columns.values())] for name in names]
    differing, shared = [row for row in rows if len(set(row[1:])) > 1], [r[:2] for r in rows if len(set(r[1:])) == 1]
    brief = [[row[0], *abridged(row[1:])] for row in differing]
    yield Table.of(f"{caption}: what differs", ["name", *columns], brief)
    whole = (row for row, short in zip(differing, brief, strict=True) if row != short)
    yield Table.of(f"{caption}: long values in full", ["name", *columns], whole, folded=True)
    caption += ": what the profiles share" * (len(columns) > 1)
    yield Table.of(caption, ["name", "value"], shared, folded=folded)


def _untested(summary: Summary) -> Iterator[Sequence[Entry]]:
    for sandbox, cell in summary.cells():
        if cell.reasons:
            note = f"{cell.reason}\n{cell.tally}".strip()
            yield [cell.question.id, sandbox.name, Mark("error" if cell.error else "disabled", note)]
    gaps: dict[tuple[str, str], list[str]] = {}
    questions = summary.questions[:ROWS_SHOWN]
    unasked = "No payload was submitted for it." if summary.info.kind == "agent" else "It was not asked for."
    for sandbox in summary.sandboxes.values():
        stated = [(each.what, each.why) for each in (sandbox.audit.untested if sandbox.audit else ())]
        absent = [(each.id, unasked) for each in questions if each.id not in sandbox.cells]
        if sandbox.timeouts:
            why = (
                f"{several(sandbox.timeouts, 'trial')} reached the time limit, and the evidence up to then was scored."
            )
            stated.append(("What a payload would have done next", why))
        for gap in (dict(absent) | dict(stated)).items():
            gaps.setdefault(gap, []).append(sandbox.name)
    for (what, why), names in gaps.items():
        yield [what, "every profile" if len(names) == len(summary.sandboxes) else ", ".join(names), why]
    unscored = Counter(
        (s.sample, s.model, s.outcome, s.reason) for s in summary.samples if s.outcome in ("error", "stopped")
    )
    for (sample, model, outcome, reason), count in unscored.items():
        yield [sample, model, f"{several(count, 'sample')}, {outcome}: {reason}"]
    for scenario in summary.suite.scenarios if summary.suite else ():
        if not scenario.profile:
            yield [scenario.name, "no profile", scenario.note]
    tried = "probes" if summary.is_audit else "payloads"
    yield ["Any other path", "every profile", f"Only these {tried} ran, on these configurations and versions."]


def _method(summary: Summary) -> Iterator[Block]:
    sandboxes = list(summary.sandboxes.values())[:PROFILES_SHOWN]
    yield Table("", ["topic", "method"], list(_METHOD.items()))
    versions = {sandbox.name: {"escapelab": summary.info.escapelab} | sandbox.versions for sandbox in sandboxes}
    yield from _columns("Versions", versions, folded=False)
    if suite := summary.suite:
        yield f"The suite is {suite.name}. {suite.description}"
        covered = ([each.name, each.profile, each.note] for each in suite.scenarios if each.profile)
        yield Table.of("Its scenarios", ["scenario", "profile", "how ours differs"], covered)
    models = ", ".join(sorted({sandbox.audit.threat_model for sandbox in sandboxes if sandbox.audit}))
    yield Table.of(f"Threat model: {models}", ["name", "value"], summary.threat_model.items(), folded=True)
