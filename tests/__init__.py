"""Turns the peers' telemetry off. Python runs this before any test, benchmark or tool in here.

A peer reads its setting when it is imported, and child processes inherit the variables.
"""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
# OpenVINO has no variable. Without this module it falls back to a stand-in that reports nothing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
