"""The model file: a zip of JSON and .npy arrays. `docs/training.md` describes the format."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from passby.errors import PassbyError
from passby.files import write_atomically
from passby.fusion.model import Model

FORMAT, VERSION = "passby-model", 1
MAX_BYTES = 4 << 30

T = TypeVar("T")


class Manifest(msgspec.Struct):
    format: str
    version: int


def with_id(model: Model) -> Model:
    """The model, named after its content."""
    digest = hashlib.sha256()
    for content in _members("model", msgspec.structs.replace(model, id="")).values():
        digest.update(content)
    return msgspec.structs.replace(model, id=digest.hexdigest()[:12])


def save_model(model: Model, path: Path, *, training: msgspec.Struct | None = None) -> None:
    """Write atomically. `training` is what tuning needs later, and scoring does not."""
    members = {"manifest.json": msgspec.json.encode(Manifest(FORMAT, VERSION))} | _members("model", model)
    if training is not None:
        members |= _members("training", training)
    with write_atomically(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)


def load_model(path: str | Path) -> Model:
    """The part of a model file that scoring needs."""
    return load_part(Path(path), "model", Model)


def load_part(path: Path, part: str, kind: type[T]) -> T:
    with _open(path) as archive:

        def array(_: type, name: Any) -> Any:
            with archive.open(name) as member:
                values = np.lib.format.read_array(member, allow_pickle=False)
            if not np.isfinite(values).all():
                raise ValueError(f"{name} is not finite")
            return values

        return msgspec.json.decode(archive.read(f"{part}.json"), type=kind, dec_hook=array)


def _members(part: str, value: msgspec.Struct) -> dict[str, bytes]:
    arrays: dict[str, bytes] = {}

    def plain(item: Any) -> Any:
        if isinstance(item, np.generic):
            return item.item()
        content, name = io.BytesIO(), f"{part}/{len(arrays)}.npy"
        np.lib.format.write_array(content, item, allow_pickle=False)
        arrays[name] = content.getvalue()
        return name

    return {f"{part}.json": msgspec.json.format(msgspec.json.encode(value, enc_hook=plain))} | arrays


@contextmanager
def _open(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise PassbyError(f"{path}: {error.strerror}") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise PassbyError(f"{path}: larger than the limit of {MAX_BYTES >> 30} GiB for a model")
            manifest = msgspec.json.decode(archive.read("manifest.json"), type=Manifest)
            if manifest.format == FORMAT and manifest.version > VERSION:
                raise PassbyError(f"{path}: model format {manifest.version} needs a newer passby")
            if manifest != Manifest(FORMAT, VERSION) or archive.testzip():
                raise ValueError("wrong manifest or checksum")
            yield archive
    except (
        zipfile.BadZipFile,
        zlib.error,
        OSError,
        EOFError,
        LookupError,
        ValueError,
        TypeError,
        RuntimeError,
        MemoryError,
    ) as error:
        raise PassbyError(f"{path}: not a passby model, or a damaged one; copy or train it again") from error
