"""Packing a results folder into a bundle: what its records refer to, and nothing else."""

import json
import mmap
import re
from pathlib import Path

from escapelab.harness import digests
from escapelab.harness.campaign import monitor
from escapelab.harness.campaign.folder import MANIFEST, TRIALS
from escapelab.harness.errors import InputError
from escapelab.harness.publishing import archive
from escapelab.harness.publishing.agreement import PAYLOAD_FILE
from escapelab.harness.publishing.inspection import Inspection, inspect
from escapelab.harness.publishing.redaction import redactor
from escapelab.harness.publishing.source import Source, opened
from escapelab.harness.trial.scoring import FACTS_FILE

# With the start of a body, so that a script that only looks for such files is not taken for one.
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,6}-----(?s:.){0,200}?[A-Za-z0-9+/]{60}")


def export(folder: Path, out: Path, *, with_keys: bool = False) -> Inspection:
    archive.refuse_to_overwrite(out)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a results folder")
    if monitor.is_live(folder):
        raise InputError(f"a run is still writing to {folder}; let it end, or `escapelab stop` it")
    with opened(folder) as source:
        found = inspect(source)
        found.refuse_if_flawed("export")  # or new digests would vouch for changed files
        contents = _contents(source)
        for name, content in contents.items():
            if not with_keys and _holds_key(content):
                raise InputError(f"{folder / name} holds a private key. If it may be published, pass --with-keys.")
        archive.pack(out, "results", contents)
    return found


def _contents(source: Source) -> archive.Contents:
    redact = redactor(source.folder)
    contents: dict[str, Path | bytes] = {}
    resealed: dict[str, str] = {}  # new digests by old, for evidence with a path in its account of a failure
    for name, sha256 in source.used.items():
        path = source.folder / name
        if name.startswith("validations/") or path.name == FACTS_FILE:
            contents[name] = redacted = redact(source.document(name))
            resealed[sha256] = digests.of_bytes(redacted)
        elif name != MANIFEST and not (name.startswith("trials/") and path.name == PAYLOAD_FILE):
            contents[name] = path
    for name in [name for name in contents if name.endswith(".jsonl") and "/" not in name]:
        lines = (redact(line.strip()) for _, line in source.log(name))
        contents[name] = b"".join((_reseal(line, resealed) if name == TRIALS else line) + b"\n" for line in lines)
    return contents


def _reseal(line: bytes, resealed: dict[str, str]) -> bytes:
    old = json.loads(line).get("files", {}).get(FACTS_FILE)
    return line.replace(old.encode(), resealed[old].encode()) if old else line


def _holds_key(content: Path | bytes) -> bool:
    if isinstance(content, bytes):
        return bool(_PRIVATE_KEY.search(content))
    if not content.stat().st_size:
        return False
    with content.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        return bool(_PRIVATE_KEY.search(mapped))
