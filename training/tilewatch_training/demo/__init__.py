"""A whole line on one machine: rendered parts, a model, a broker, the daemon and a simulated PLC."""
