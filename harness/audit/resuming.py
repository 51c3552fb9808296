"""Taking up a results folder for an audit, which may have begun in it before."""

from collections.abc import Iterator, Mapping

from escapelab.harness.audit.threat_model import ThreatModel
from escapelab.harness.campaign import audit_record
from escapelab.harness.campaign.audit_record import Audit, AuditRecord
from escapelab.harness.campaign.folder import AUDITS, CHECKS, THREAT_MODEL
from escapelab.harness.campaign.results import Results
from escapelab.harness.campaign.stored_plan import changed_keys
from escapelab.harness.config.choices import Boot
from escapelab.harness.config.profile import Profile
from escapelab.harness.errors import InputError


def take_up(results: Results, planned: Mapping[str, Profile], model: ThreatModel, boot: Boot) -> dict[str, Audit]:
    """Store what is to be audited, which is by trial id, and give the audits that are finished, by profile name."""
    if results.info.kind != "audit":
        raise InputError(f"cannot resume {results.folder}: it was not begun by `escapelab audit`")
    records = list(audit_record.audits(results))
    if changes := dict.fromkeys(_changes(results, records, planned, model, boot)):
        raise InputError(
            f"cannot resume {results.folder}: {'; '.join(changes)}. Give what it began with, or choose another --out."
        )
    finished: dict[str, Audit] = {record.sandbox: (record, []) for record in records}
    kept = [check for check in audit_record.checks(results) if check.sandbox in finished]
    for check in kept:
        finished[check.sandbox][1].append(check)
    for record, checks in finished.values():
        if [check.check for check in checks] != model.checks:
            raise InputError(f"cannot resume {results.folder}: {CHECKS} lacks or repeats checks of {record.sandbox}")
    results.mend(AUDITS)
    results.rewrite(CHECKS, kept)  # checks are stored before their audit, so the last may have none
    results.write(THREAT_MODEL, model)
    for profile in planned.values():
        results.add_profile(profile)
    return finished


def _changes(
    results: Results, records: list[AuditRecord], planned: Mapping[str, Profile], model: ThreatModel, boot: Boot
) -> Iterator[str]:
    if results.has(THREAT_MODEL) and (keys := changed_keys(results.read(THREAT_MODEL, ThreatModel), model)):
        yield f"the threat model has changed in {keys}"
    named = {profile.name: profile for profile in planned.values()}
    for old in map(results.profile, results.names("profiles")):
        if old.name not in named:
            yield f"the profile {old.name} is gone"
        elif named[old.name].digest != old.digest:
            yield f"the profile {old.name} has changed in {changed_keys(old, named[old.name])}"
    for record in records:
        if record.boot != boot:
            yield f"`boot` was {record.boot} and is now {boot}"
        if record.trial_id and record.sandbox in named and planned.get(record.trial_id) is not named[record.sandbox]:
            yield "the profiles are in another order"
