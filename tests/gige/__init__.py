"""A GigE Vision camera on a cable of its own, for a vendor's producer. It needs root."""

import os
from pathlib import Path

PRODUCER = Path(path) if (path := os.environ.get("TILEWATCH_GIGE_PRODUCER")) else None
