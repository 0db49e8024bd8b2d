"""This machine's counters and facts, from whichever system it runs."""

import sys

if sys.platform == "win32":
    from flipbench_runner.windows import addresses, allowances, busy_seconds, core_ticks, memory_bytes, network_bytes

    def cpu_throttles() -> int:
        return 0

else:
    from flipbench_runner.linux import (
        addresses,
        allowances,
        busy_seconds,
        core_ticks,
        cpu_throttles,
        memory_bytes,
        network_bytes,
    )

__all__ = ["addresses", "allowances", "busy_seconds", "core_ticks", "cpu_throttles", "memory_bytes", "network_bytes"]
