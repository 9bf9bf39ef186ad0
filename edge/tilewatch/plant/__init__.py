"""What the station says to the PLC and the MES."""
