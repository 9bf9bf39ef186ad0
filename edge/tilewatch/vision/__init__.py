"""Images in, result out. Training, calibration, replay and the daemon all score through this package."""
