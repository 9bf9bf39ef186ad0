"""Writes a test camera's GenICam description."""

from typing import NamedTuple

from harvesters.util.pfnc import dict_by_names

from tilewatch.cameras.formats import FORMATS

STANDARD_FEATURES = {
    "Width": range(2, 20001),
    "Height": range(2, 20001),
    "PixelFormat": {name: dict_by_names[name] for name in FORMATS if name in dict_by_names},
    "PayloadSize": range(2**32),
    "AcquisitionMode": {"Continuous": 0},
    "AcquisitionStart": "Command",
    "AcquisitionStop": "Command",
    "TriggerSelector": {"FrameStart": 0},
    "TriggerMode": {"Off": 0, "On": 1},
    "TriggerSource": {"Software": 0, "Line0": 1},
    "TriggerSoftware": "Command",
}


class Register(NamedTuple):
    address: int
    kind: object
    """A range, the entries of an enumeration, "Boolean" or "Command"."""
    length: int = 4
    command_value: int = 1


def describe(registers, endianness):
    return f"""<?xml version="1.0"?>
    <RegisterDescription xmlns="http://www.genicam.org/GenApi/Version_1_1" ModelName="TestCamera"
        VendorName="tilewatch" StandardNameSpace="None" ToolTip="" SchemaMajorVersion="1"
        SchemaMinorVersion="1" SchemaSubMinorVersion="0" MajorVersion="1" MinorVersion="0" SubMinorVersion="0"
        ProductGuid="00000000-0000-0000-0000-000000000001" VersionGuid="00000000-0000-0000-0000-000000000002">
      <Category Name="Root">{"".join(f"<pFeature>{name}</pFeature>" for name in registers)}</Category>
      <Port Name="Device"/>
      {"".join(_node(name, register, endianness) for name, register in registers.items())}
    </RegisterDescription>"""


def _node(name, register, endianness):
    value, kind = f"<pValue>{name}Register</pValue>", register.kind
    if isinstance(kind, range):
        tag, body = "Integer", f"{value}<Min>{kind[0]}</Min><Max>{kind[-1]}</Max>"
    elif isinstance(kind, dict):
        entries = (f'<EnumEntry Name="{entry}"><Value>{n}</Value></EnumEntry>' for entry, n in kind.items())
        tag, body = "Enumeration", "".join(entries) + value
    elif kind == "Command":
        tag, body = kind, f"{value}<CommandValue>{register.command_value}</CommandValue>"
    else:
        tag, body = kind, value
    return f"""<{tag} Name="{name}">{body}</{tag}>
        <IntReg Name="{name}Register">
          <Address>{register.address}</Address><Length>{register.length}</Length>
          <AccessMode>RW</AccessMode><pPort>Device</pPort>
          <Cachable>{"WriteThrough" if name == "Width" else "NoCache"}</Cachable>
          <Sign>Unsigned</Sign><Endianess>{endianness}</Endianess>
        </IntReg>"""
