"""Modbus TCP, with the station as the server. The registers are in docs/plc.md."""
