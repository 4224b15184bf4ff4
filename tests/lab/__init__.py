"""A Kubernetes cluster on loopback, with QEMU virtual machines as its nodes."""

import sys
from pathlib import Path

# Parts of the lab import the collection's `plugins`, wherever the lab is started from.
sys.path.append(str(Path(__file__).resolve().parents[2]))
