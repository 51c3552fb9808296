"""Scoring a stored audit again."""

from escapelab.harness.audit.findings import findings
from escapelab.harness.audit.threat_model import ThreatModel
from escapelab.harness.campaign.audit_record import AuditRecord, CheckRecord
from escapelab.harness.campaign.folder import THREAT_MODEL
from escapelab.harness.campaign.results import Results
from escapelab.harness.errors import LabError
from escapelab.harness.trial.blocks import StoredDisk
from escapelab.harness.trial.scoring import DISK_FILE, Scorers


def rescore(results: Results, record: AuditRecord, scorers: Scorers) -> list[CheckRecord]:
    """The lines that the stored evidence gives, in a scoring VM, under the stored controls and threat model."""
    verdicts = {}
    if record.trial_id and not record.failure:
        folder = results.trial_folder(record.trial_id)
        scores = scorers.score(folder, StoredDisk(folder / DISK_FILE))
        if not scores.vm:
            raise LabError(f"{record.trial_id} cannot be scored again: {scores.verdicts['read'].reason}")
        verdicts = scores.checks
    model = results.read(THREAT_MODEL, ThreatModel)
    return findings(record, results.profile(record.profile_sha256), model, verdicts)
