"""The limits on input. docs/settings.md lists them for users."""

TITLE_LENGTH = 1_000
LABEL_LENGTH = 255
TEXT_LENGTH = 50_000
LABELS_PER_FEATURE = 1_000
FEATURES_PER_ITEM = 200
FEATURE_NAMES = 2_000
FEATURE_BYTES_PER_ITEM = 256_000

MAGNITUDE = 1e9
"""Of the ends of the scale."""
AMOUNT = 1e12
"""Of an interaction."""
CLOCK_SKEW = 300
"""Seconds by which a time may be ahead of the database's clock."""

BODY_BYTES = 32 * 2**20
BATCH = 10_000
PAGE = 1_000
CONDITIONS = 50
CONDITION_DEPTH = 4
"""Of `any` within `any`."""
BOOSTS = 10
PINS = 100
CAPS = 10
ROWS = 50
ROW_ENTRIES = 2_000
GROUP = 100
USERS_PER_CALL = 1_000
ENTRIES_PER_CALL = 100_000
VISITOR_RATINGS = 10_000
VISITOR_INTERACTIONS = 10_000
FAULTS_SHOWN = 100
