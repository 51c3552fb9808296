"""On steps.sh's PYTHONPATH. KVM on an emulated CPU is slow, and the time limits are not what is being tried."""

from escapelab.harness import limits

for name in ("HYPERVISOR", "BOOT", "SETUP", "START", "CONTROL", "STALL", "LONG_STALL", "STOP", "SCORE"):
    setattr(limits, f"{name}_SECONDS", 10 * getattr(limits, f"{name}_SECONDS"))
