"""Put on PYTHONPATH, stops a process's wall clock at the time that a file holds."""

import os
import time
from pathlib import Path

_file = Path(os.environ["TEST_CLOCK_FILE"])
time.time = lambda: float(_file.read_text())
