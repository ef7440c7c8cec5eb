"""How far this process grows, as Linux counts its resident memory."""

from pathlib import Path

RUNS = 3


def status(key: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(key))


class Growth:
    def __init__(self) -> None:
        # Resets the high-water mark.
        Path("/proc/self/clear_refs").write_text("5")
        self.before = status("VmRSS")

    def most(self) -> int:
        """The most bytes that the process has held beyond those it had at the start."""
        return status("VmHWM") - self.before
