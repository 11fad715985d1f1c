"""Name the processor, for a report's provenance."""

import platform
import re
from contextlib import suppress
from pathlib import Path


def cpu_name() -> str:
    with suppress(OSError):
        if match := re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            return match[1]
    return platform.processor() or platform.machine()
