"""How a command ends."""

CHECK_FAILED = 1
BAD_USAGE = 2
INTERRUPTED = 130  # What a shell reports for Ctrl-C.
