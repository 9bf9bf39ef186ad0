"""The loop: trigger, frame, inspect, journal, publish."""
