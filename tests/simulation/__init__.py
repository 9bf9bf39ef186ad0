"""A production line on a virtual clock, which knows what part each frame shows.

The core, the camera process's logic, the MQTT plant and the SQLite journal are the real ones. The PLC, the
MES, the broker, the camera, its cable and the inspection are models.
"""
