"""Reads a YAML file into a settings class, with errors that name the line."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from tilewatch.errors import ConfigError

MAX_BYTES = 256 * 1024
MAX_DEPTH = 20
MAX_NODES = 50_000


def _beside_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


RelativePath = Annotated[Path, AfterValidator(_beside_file)]
"""A path that is relative to the YAML file it stands in."""

ANY_CASE = BeforeValidator(lambda word: str(word).lower())
"""For a choice among words, which people also type as `FCDD` or `Hardware`."""


class Settings(BaseModel):
    """Base of every section of a station file or a recipe. A key left empty takes its default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in cls.model_fields:
                nearest = difflib.get_close_matches(str(key).lower(), cls.model_fields, n=1, cutoff=0)[0]
                message = "unknown key. The nearest valid key is `{nearest}`"
                raise PydanticCustomError("unknown_key", message, {"key": key, "nearest": nearest})
        return {key: value for key, value in data.items() if value is not None}


S = TypeVar("S", bound=Settings)


def load_settings(path: Path, kind: type[S]) -> S:
    """Read and validate a file. Scalars reach `kind` as text, so `serial: 0042` and `Off` stay as typed."""
    try:
        text = _read_text(path)
        _check_depth(text)
        root = yaml.compose(text, Loader=yaml.SafeLoader)
        lines: dict[tuple[str, ...], int] = {}
        data = _plain(root, (), lines) if root else {}
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        advice = " Indent with spaces, not tabs." if "\\t" in str(error.problem) else " Mend that line."
        raise ConfigError(f"{path}, line {line}: {error.problem}.{advice}") from None
    except yaml.YAMLError:
        raise ConfigError(f"{path} holds control characters. Save it as UTF-8 text.") from None
    try:
        return kind.model_validate(data or {}, context={"folder": path.absolute().parent})
    except ValidationError as error:
        raise ConfigError("\n".join(_explain(path, e, lines) for e in error.errors())) from None


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ConfigError(f"{path} is over the limit of {MAX_BYTES // 1024} kB. Is it the right file?")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it with the UTF-8 encoding.") from None


def _check_depth(text: str) -> None:
    depth = 0
    for event in yaml.parse(text, Loader=yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise _problem(f"nested over {MAX_DEPTH} levels deep", event.start_mark)


def _problem(text: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=text, problem_mark=mark)


def _plain(node: yaml.Node, where: tuple[str, ...], lines: dict[tuple[str, ...], int]) -> Any:
    """Turn nodes into dicts, lists and text, noting the line of each."""
    lines.setdefault(where, node.start_mark.line + 1)
    if len(lines) > MAX_NODES or len(where) > MAX_DEPTH:
        raise _problem(f"aliases expand past {MAX_NODES} values or {MAX_DEPTH} levels", node.start_mark)
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, (*where, str(i)), lines) for i, item in enumerate(node.value)]
    if isinstance(node, yaml.MappingNode):
        mapping = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _problem("a key must be plain text", key.start_mark)
            if key.value in mapping:
                first = lines[(*where, key.value)]
                raise _problem(f"the key `{key.value}` is repeated from line {first}", key.start_mark)
            lines[(*where, key.value)] = key.start_mark.line + 1
            mapping[key.value] = _plain(value, (*where, key.value), lines)
        return mapping
    return None if node.tag.endswith(":null") else node.value


def _explain(path: Path, error: ErrorDetails, lines: dict[tuple[str, ...], int]) -> str:
    where: Sequence[str] = [str(step) for step in error["loc"]]
    if error["type"] == "unknown_key":
        where = [*where, error["ctx"]["key"]]
    prefixes = (tuple(where[:n]) for n in range(len(where), -1, -1))
    line = next((lines[prefix] for prefix in prefixes if prefix in lines), 1)
    message = {"missing": "this key is required. Add it", "model_type": "expected `key: value` lines"}.get(
        error["type"], error["msg"].removeprefix("Value error, ").rstrip(".")
    )
    return f"{path}, line {line}: " + (f"`{'.'.join(where)}`: " if where else "") + f"{message}."
