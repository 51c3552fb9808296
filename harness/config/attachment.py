"""A file that a profile brings along. Profiles are compared and stored by its digest, never its path."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints, ValidationInfo, model_validator

from escapelab.harness import digests, limits
from escapelab.harness.config.yamlfile import Settings
from escapelab.harness.errors import InputError
from escapelab.harness.home import ROOT

Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]


class Attachment(Settings):
    name: str
    sha256: Sha256
    path: Path = Field(exclude=True, repr=False)

    @model_validator(mode="before")
    @classmethod
    def _in_store(cls, value: Any, info: ValidationInfo) -> Any:
        """A stored profile's files are in the folder that its reader gives as `blobs`, and nowhere else."""
        if isinstance(value, dict) and info.context and "blobs" in info.context:
            return value | {"path": str(info.context["blobs"] / str(value.get("sha256")))}
        return value

    @classmethod
    def of(cls, path: Path) -> "Attachment":
        return cls(name=path.name, sha256=digests.of_file(path), path=path)

    def check(self) -> None:
        """Call it once the file has been used: what was made of it is cached and recorded under this digest."""
        if digests.of_file(self.path) != self.sha256:
            raise InputError(f"{self.path} changed after its profile was read; run the command again")

    def read(self) -> bytes:
        content = self.path.read_bytes()
        self.check()
        return content


def _beside_file(value: object, info: ValidationInfo) -> object:
    if not info.context or "folder" not in info.context:
        return value
    if not isinstance(value, str):
        raise ValueError("expected the path of a file")
    shipped = value.removeprefix("escapelab:")
    path = ROOT / "payloads" / shipped if shipped != value else info.context["folder"] / Path(value).expanduser()
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    if path.stat().st_size > limits.PROFILE_FILES_BYTES:
        raise ValueError(f"{path} is over the limit of {limits.PROFILE_FILES_BYTES // limits.MIB} MiB for a file")
    try:
        return Attachment.of(path)
    except OSError as cause:
        raise ValueError(f"cannot read {path}: {cause.strerror}") from cause


# In YAML: a path relative to that file, or `escapelab:PATH` for one of the shipped payloads.
File = Annotated[Attachment, BeforeValidator(_beside_file, json_schema_input_type=str)]
