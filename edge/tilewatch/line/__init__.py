"""What the station says to the plant: MQTT messages for the PLC and the MES, and news for systemd."""
