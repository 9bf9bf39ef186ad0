"""Answers one Modbus TCP request. This is the only module that uses pymodbus."""

from collections.abc import Sequence
from contextlib import suppress

from pymodbus import ExcCodes, ModbusIOException
from pymodbus.framer.base import FramerSocket
from pymodbus.pdu import PDUexception

from tilewatch.plant.modbus.plant import Client, ModbusPlant, Refusal

HEADER_BYTES = 6

_BODY_BYTES = range(2, 255)
# Read holding registers, write one, write several, and write and then read.
_FUNCTIONS = (3, 6, 16, 23)
_EXCEPTIONS = {Refusal.NO_SUCH_REGISTER: ExcCodes.ILLEGAL_ADDRESS, Refusal.TOO_FAST: ExcCodes.DEVICE_BUSY}
_FRAMER = FramerSocket(is_request=True, get_mcb=None)


def body_bytes(header: bytes) -> int | None:
    """How many bytes follow a request's header. None if this is not Modbus TCP."""
    protocol, length = int.from_bytes(header[2:4]), int.from_bytes(header[4:6])
    return length if protocol == 0 and length in _BODY_BYTES else None


async def respond(plant: ModbusPlant, client: Client, frame: bytes) -> bytes:
    """The response to one whole request. It never yields, so a request's write and read fall together."""

    async def read(_unit: int, _function: int, address: int, count: int) -> list[int] | ExcCodes:
        values = plant.read(client, address, count)
        return _EXCEPTIONS[values] if isinstance(values, Refusal) else values

    async def write(_unit: int, _function: int, address: int, values: Sequence[int]) -> ExcCodes | None:
        refusal = plant.write(client, address, values)
        return _EXCEPTIONS[refusal] if refusal else None

    transaction, (unit, function) = int.from_bytes(frame[:2]), frame[HEADER_BYTES : HEADER_BYTES + 2]
    request = None
    if function in _FUNCTIONS:
        with suppress(ModbusIOException):
            request = _FRAMER.handleFrame(frame, exp_devid=0, exp_tid=0)[1]
    if request:
        response = await request.build_response(read, write)
    else:
        fault = ExcCodes.ILLEGAL_VALUE if function in _FUNCTIONS else ExcCodes.ILLEGAL_FUNCTION
        response = PDUexception(unit, function, fault)
    client.is_admitted = not response.isError()
    if isinstance(response, PDUexception) and response.exception_code != ExcCodes.DEVICE_BUSY:
        plant.refused["malformed"] += 1
    response.transaction_id = transaction
    return _FRAMER.buildFrame(response)
