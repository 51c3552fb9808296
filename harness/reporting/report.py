"""Writing a report to a file."""

import sys
from importlib import import_module
from pathlib import Path
from typing import TextIO

from escapelab.harness.errors import InputError
from escapelab.harness.reporting import formats
from escapelab.harness.reporting.summary import Summary


def write_report(folder: str | Path, format_name: str | None = None, out: Path | None = None) -> Path:
    """By default HTML, or what the ending of `out` names, to report.<ending> in the folder. `-` is stdout."""
    by_suffix = {suffix: name for name, suffix in formats.SUFFIXES.items()}
    ending = out.suffix.lower() if out else ""
    if ending and not format_name and ending not in by_suffix:
        raise InputError(f"{out} names no format; end it in {', '.join(by_suffix)}, or give --format")
    format_name = format_name or by_suffix.get(ending, "html")
    summary, write = Summary(folder), import_module(f"{formats.__name__}.{format_name}").write
    out = out or Path(folder) / f"report{formats.SUFFIXES[format_name]}"
    if out == Path("-"):
        write(summary, sys.stdout)
    else:
        with _create(out, Path(folder)) as file:
            write(summary, file)
    return out


def _create(out: Path, folder: Path) -> TextIO:
    inside = out.parent.resolve().is_relative_to(folder.resolve())
    if inside and out.exists() and out.suffix.lower() not in formats.SUFFIXES.values():
        raise InputError(f"{out} is part of the results; choose another --out")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        if inside:  # a stranger may have left a link under this name
            out.unlink(missing_ok=True)
        return out.open("x" if inside else "w", encoding="utf-8", newline="")
    except OSError as cause:
        raise InputError(f"cannot write {out}: {cause.strerror}; choose another --out") from cause
