"""Wanders. On Ray, it makes sure that one node is in the middle of its second job when killed."""

import os
import time
from pathlib import Path

from hexpatrol.policies import Policy

CENTRE = float(Path(__file__).with_name("centre.txt").read_text())


class Wander(Policy):
    def act(self, view):
        node = os.environ.get("NODE")
        if node and view.step == 5:
            signals = Path(os.environ["SIGNALS"])
            worked, busy, stall = (signals / name for name in ("worked", "busy", "stall"))
            if (node == "doomed" and worked.exists()) or stall.exists():
                busy.touch()
                time.sleep(200)
            elif node == "doomed":
                worked.touch()
            deadline = time.monotonic() + 200
            while node == "steady" and not busy.exists() and time.monotonic() < deadline:
                time.sleep(0.05)
        return view.random(2) - CENTRE
