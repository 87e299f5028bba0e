"""How much one record or model may hold. Input past a limit is refused or skipped."""

RECORD_BYTES = 8 << 20
NAME_BYTES = 1024
SPELLED_BYTES = 16 << 20  # of a record's features, with each one's name written out in full
DEPTH = 32
FEATURES = 100_000
CLASSES = 1000
OUTPUTS = 1000
WEIGHT = 1e9
MAGNITUDE = 1e100
