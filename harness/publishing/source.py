"""Reading a bundle or a results folder that may be a stranger's."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, TypeVar, cast

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from escapelab.harness import digests
from escapelab.harness.campaign.folder import Folder, refuse_if_newer
from escapelab.harness.errors import InputError
from escapelab.harness.publishing import archive, schemas

M = TypeVar("M", bound=BaseModel)


class Flaw(Exception):
    """Something stored is missing, changed or at odds with the rest."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Flaw(otherwise)


class Source(Folder):
    """A folder in which only plain files count, and each document is held to its published schema."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder.resolve())
        self.used: dict[str, str] = {}  # the digest of every file that was asked for
        self._documents: dict[str, BaseModel] = {}

    def path(self, name: str) -> Path:
        path = self.folder / name
        if name not in self.used:
            require(self.has(name), f"{name} is missing")
            require(path.is_file() and path.resolve() == path, f"{name} is a link, or not a plain file")
            self.used[name] = digests.of_file(path)
        return path

    def open(self, name: str) -> BinaryIO:
        return self.path(name).open("rb")

    def sealed(self, name: str, sha256: str) -> Path:
        path = self.path(name)
        require(self.used[name] == sha256, f"{name} has changed: it does not match its digest")
        return path

    def blob(self, sha256: str) -> Path:
        return self.sealed(f"blobs/{sha256}", sha256)

    def read(self, name: str, model: type[M]) -> M:
        return self.parse(self.document(name), model, name)

    def shared(self, name: str, model: type[M]) -> M:
        """A document that many records refer to."""
        if name not in self._documents:
            self._documents[name] = self.read(name, model)
        return cast(M, self._documents[name])

    def parse(self, data: bytes, model: type[M], where: str) -> M:
        try:
            refuse_if_newer(document := from_json(data), where)
            if objection := schemas.objection(document, model):
                raise Flaw(f"{where} does not fit its schema: {objection}")
            return model.model_validate(document, context={"blobs": self.folder / "blobs"})
        except ValidationError as cause:
            raise Flaw(f"{where} is malformed: {cause.errors()[0]['msg']}") from cause
        except ValueError as cause:
            raise Flaw(f"{where} is not JSON: {cause}") from cause


@contextmanager
def opened(path: Path) -> Iterator[Source]:
    """A results folder as it is, or a bundle unpacked for the length of the block."""
    with TemporaryDirectory(prefix="escapelab-bundle-") as temporary:
        if not path.is_dir():
            archive.unpack(path, Path(temporary))
        source = Source(path if path.is_dir() else Path(temporary))
        if not source.has("run.json"):
            raise InputError(f"{path} holds no results: it has no run.json")
        yield source
