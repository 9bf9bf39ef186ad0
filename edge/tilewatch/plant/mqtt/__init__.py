"""The plant over MQTT."""
