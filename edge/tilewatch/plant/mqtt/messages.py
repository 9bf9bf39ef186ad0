"""The payloads of the station's topics."""

import json
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictInt, StrictStr, TypeAdapter, ValidationError

from tilewatch.records.parts import PartResult, Trigger
from tilewatch.records.plant import ChangeProduct, CommandId, Reply, Resend

MAX_PART_CHARS = 128

# PLC strings have a fixed length, and are sent with their padding.
_PADDING = "\0 \t\r\n\ufeff"


class MalformedMessage(ValueError):
    def __init__(self, cause: str, command_id: CommandId | None = None) -> None:
        super().__init__(cause)
        self.command_id = command_id


class _Command(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    id: StrictStr | StrictInt


class _ChangeProduct(_Command):
    command: Literal["change_product"]
    product: str = Field(min_length=1, max_length=64, coerce_numbers_to_str=True)


class _Resend(_Command):
    command: Literal["resend"]
    from_seq: int = Field(ge=1, lt=2**63)
    to_seq: int | None = Field(None, ge=1, lt=2**63)


_COMMANDS: TypeAdapter[_ChangeProduct | _Resend] = TypeAdapter(
    Annotated[_ChangeProduct | _Resend, Field(discriminator="command")]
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
    return fields


def _unpadded(value: Any) -> Any:
    return value.strip(_PADDING) if isinstance(value, str) else value


def parse_trigger(payload: bytes) -> Trigger:
    text = _text(payload)
    fields = _json_object(text) if text.startswith("{") else {"part": text}
    sent = fields.get("part")
    part, n = _unpadded(sent), fields.get("n")
    if type(part) is int:
        part = str(part)
    if not (isinstance(part, str) and 0 < len(part) <= MAX_PART_CHARS and part.isprintable()):
        raise MalformedMessage(f"`part` must be 1 to {MAX_PART_CHARS} printable characters")
    if n is not None and not (type(n) is int and -(2**63) <= n < 2**64):
        raise MalformedMessage("`n` must be a whole number of up to 64 bits")
    # A PLC looks in the verdict for the very string that it sent. Control characters are no part of that.
    is_padded = isinstance(sent, str) and sent != part and sent.isprintable()
    return Trigger(part, n, sent if is_padded else None)


def parse_command(payload: bytes) -> ChangeProduct | Resend:
    fields = {key: _unpadded(value) for key, value in _json_object(_text(payload)).items()}
    try:
        command = _COMMANDS.validate_python(fields)
    except ValidationError as error:
        first, command_id = error.errors()[0], fields.get("id")
        where = first["loc"][1] if len(first["loc"]) > 1 else "command"
        cause = f"`{where}`: {first['msg']}"
        raise MalformedMessage(cause, command_id if type(command_id) in (str, int) else None) from None
    if isinstance(command, _ChangeProduct):
        return ChangeProduct(command.id, command.product)
    return Resend(command.id, command.from_seq, command.to_seq)


def encode(message: dict[str, Any]) -> bytes:
    return json.dumps(message, separators=(",", ":"), ensure_ascii=False).encode(errors="backslashreplace")


def encode_verdict(result: PartResult) -> bytes:
    """Keys always come in this order, which a PLC's string functions may rely on."""
    trigger = result.trigger
    verdict = {
        "part": (trigger.padded or trigger.part) if trigger else None,
        "seq": result.seq,
        "code": result.verdict.code,
        "reason": int(result.overall.reason or 0),
    }
    return encode(verdict if trigger is None or trigger.n is None else verdict | {"n": trigger.n})


def encode_result(result: PartResult, max_bytes: int) -> bytes:
    """Leaves out the least defects if need be. A message over the broker's limit would end the connection."""
    payload = encode(result.to_record())
    while len(payload) > max_bytes and (defects := result.overall.defects):
        result = replace(result, overall=replace(result.overall, defects=defects[: len(defects) // 2]))
        payload = encode(result.to_record() | {"abridged": True})
    return payload


def encode_reply(reply: Reply) -> bytes:
    outcome = {"ok": False, "error": reply.error} if reply.error else {"ok": True}
    resent = dict(zip(("from_seq", "count"), reply.resent, strict=True)) if reply.resent else {}
    return encode({"id": reply.id, **outcome, **resent})
