"""What an engineer runs beside the station: check, replay, export and commissioning."""
