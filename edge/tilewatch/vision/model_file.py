"""The model file: one zip with a JSON manifest, quantised graphs and plain arrays. No pickle."""

import hashlib
import io
import json
import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from tilewatch.errors import ModelError
from tilewatch.records import Array
from tilewatch.vision.graph import Graph
from tilewatch.vision.spec import FORMAT_VERSION, ModelSpec

MAX_BYTES = 128 * 2**20
MAX_MEMBERS = 64
SELF_TEST_STEPS = 2
"""The mean difference, in int8 steps, that rounding in another runtime or processor may cause."""

_FLOAT_STEPS_PER_DEVIATION = 10
_FLOAT_SAMPLING = 61
_MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Model:
    spec: ModelSpec
    graphs: dict[str, Graph]
    arrays: dict[str, Array]

    def with_spec(self, **changes: Any) -> "Model":
        return replace(self, spec=self.spec.model_copy(update=changes))


def _probe(graph: Graph) -> Array:
    """The graph's answer to a pattern that is the same on every machine."""
    index = np.arange(np.prod(graph.input.shape), dtype=np.int64)
    pattern = (index * index // 1021 + index // 4099 * 5) % 33 - 16
    answer = graph(graph.input.from_float(pattern * graph.input.scale))
    return answer.ravel()[::_FLOAT_SAMPLING] if graph.output.is_float else answer


def _npy(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def pack_model(model: Model) -> bytes:
    """The same model always gives the same bytes."""
    members = {f"{name}.tflite": graph.content for name, graph in model.graphs.items()}
    arrays = model.arrays | {f"self_test/{name}": _probe(graph) for name, graph in model.graphs.items()}
    members |= {f"{name}.npy": _npy(array) for name, array in arrays.items()}
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in members.items()}
    members[_MANIFEST] = model.with_spec(checksums=checksums).spec.model_dump_json(indent=1).encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in sorted(members.items()):
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def read_model_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ModelError(f"Cannot read the model {path}: {error.strerror}. Check the path.") from None
    if len(content) > MAX_BYTES:
        raise _too_large(path)
    return content


def read_model(path: Path) -> Model:
    return unpack_model(read_model_bytes(path), path)


def unpack_model(content: bytes, path: Path) -> Model:
    """Check the version, the checksums and the self-test. `path` is for messages."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            entries = archive.infolist()
            if len(entries) > MAX_MEMBERS or sum(entry.file_size for entry in entries) > MAX_BYTES:
                raise _too_large(path)
            spec = _parse_spec(archive.read(_MANIFEST), path)
            members = {name: archive.read(name) for name in spec.checksums}
        graphs, arrays = {}, {}
        for name, member in members.items():
            if hashlib.sha256(member).hexdigest() != spec.checksums[name]:
                raise damaged(path, f"the checksum of {name} is wrong")
            stem, _, suffix = name.rpartition(".")
            if suffix == "tflite":
                graphs[stem] = Graph(member)
            else:
                arrays[stem] = np.load(io.BytesIO(member), allow_pickle=False)
        for name, graph in graphs.items():
            _self_test(graph, arrays.pop(f"self_test/{name}"), f"{name} of {path}")
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise damaged(path, f"`{where}` in its manifest is not valid") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        LookupError,
        ValueError,
        TypeError,
        RuntimeError,
        EOFError,
    ) as error:
        raise damaged(path, str(error).strip("\"'")) from None
    return Model(spec, graphs, arrays)


def _parse_spec(text: bytes, path: Path) -> ModelSpec:
    version = json.loads(text)["format_version"]
    if version > FORMAT_VERSION:
        raise ModelError(
            f"{path} has model format {version}, and this tilewatch reads up to {FORMAT_VERSION}. "
            "Upgrade tilewatch on this machine."
        )
    return ModelSpec.model_validate_json(text)


def _self_test(graph: Graph, expected: Array, what: str) -> None:
    step = expected.std() / _FLOAT_STEPS_PER_DEVIATION if graph.output.is_float else 1
    difference = np.abs(_probe(graph).astype(np.float32) - expected).mean() / step
    if not difference <= SELF_TEST_STEPS:
        raise ModelError(
            f"The graph {what} fails its self-test: its answer is off by {difference:.1f} steps. "
            "This runtime or processor computes it wrongly. Reinstall or upgrade LiteRT."
        )


def damaged(path: Path, cause: str) -> ModelError:
    return ModelError(f"{path} is damaged or is not a tilewatch model: {cause}. Copy or train it again.")


def _too_large(path: Path) -> ModelError:
    return ModelError(
        f"{path} is over the limit for a model, {MAX_BYTES // 2**20} MB unpacked in {MAX_MEMBERS} files. "
        "Is it the right file?"
    )
