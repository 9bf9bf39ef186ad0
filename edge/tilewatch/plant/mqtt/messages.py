"""The payloads of the `trigger`, `verdict` and `command` topics."""

import json
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, StrictInt, StrictStr, TypeAdapter, ValidationError

from tilewatch.records import FrameResult

MAX_PART_CHARS = 128

# PLC strings have a fixed length, and are sent with their padding.
_PADDING = "\0 \t\r\n\ufeff"

CommandId: TypeAlias = StrictStr | StrictInt


class MalformedMessage(ValueError):
    def __init__(self, cause: str, command_id: CommandId | None = None) -> None:
        super().__init__(cause)
        self.command_id = command_id


@dataclass(frozen=True)
class Trigger:
    part: str
    n: int | None = None


class _Command(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    id: CommandId


class ChangeProduct(_Command):
    command: Literal["change_product"]
    product: str = Field(min_length=1, max_length=64, coerce_numbers_to_str=True)


class Resend(_Command):
    command: Literal["resend"]
    from_seq: int = Field(ge=1, lt=2**63)
    to_seq: int | None = Field(None, ge=1, lt=2**63)


_COMMANDS: TypeAdapter[ChangeProduct | Resend] = TypeAdapter(
    Annotated[ChangeProduct | Resend, Field(discriminator="command")]
)


def _text(payload: bytes) -> str:
    try:
        return payload.decode().strip(_PADDING)
    except UnicodeDecodeError:
        raise MalformedMessage("it is not UTF-8 text") from None


def _json_object(text: str) -> dict[str, Any]:
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        raise MalformedMessage("it is not valid JSON") from None
    if not isinstance(fields, dict):
        raise MalformedMessage("it is not a JSON object")
    return {key: value.strip(_PADDING) if isinstance(value, str) else value for key, value in fields.items()}


def parse_trigger(payload: bytes) -> Trigger:
    text = _text(payload)
    fields = _json_object(text) if text.startswith("{") else {"part": text}
    part, n = fields.get("part"), fields.get("n")
    if type(part) is int:
        part = str(part)
    if not (isinstance(part, str) and 0 < len(part) <= MAX_PART_CHARS and part.isprintable()):
        raise MalformedMessage(f"`part` must be 1 to {MAX_PART_CHARS} printable characters")
    if n is not None and not (type(n) is int and -(2**63) <= n < 2**64):
        raise MalformedMessage("`n` must be a whole number of up to 64 bits")
    return Trigger(part, n)


def parse_command(payload: bytes) -> ChangeProduct | Resend:
    fields = _json_object(_text(payload))
    try:
        return _COMMANDS.validate_python(fields)
    except ValidationError as error:
        first, command_id = error.errors()[0], fields.get("id")
        where = first["loc"][1] if len(first["loc"]) > 1 else "command"
        cause = f"`{where}`: {first['msg']}"
        raise MalformedMessage(cause, command_id if type(command_id) in (str, int) else None) from None


def encode(message: dict[str, Any]) -> bytes:
    return json.dumps(message, separators=(",", ":"), ensure_ascii=False).encode(errors="backslashreplace")


def encode_verdict(result: FrameResult, seq: int, trigger: Trigger | None) -> bytes:
    """Keys always come in this order, which a PLC's string functions may rely on."""
    verdict = {
        "part": trigger.part if trigger else None,
        "seq": seq,
        "code": result.verdict.code,
        "reason": int(result.reason or 0),
    }
    return encode(verdict if trigger is None or trigger.n is None else verdict | {"n": trigger.n})
