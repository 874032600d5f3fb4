"""The limits on a file. docs/settings.md lists them for users."""

FILE_BYTES = 8 * 2**30
"""The size of a file, both before and after decompression."""
EXPANSION = 300
"""How many times its packed size a large file may unpack to. Tables shrink about tenfold, bombs a thousandfold."""
DOCUMENT_BYTES = 256 * 2**20
"""The size of one JSON document, which is read whole. JSON Lines is streamed."""
WORKBOOK_BYTES = 2**30
"""The size of a workbook's unpacked XML."""
LINE_LENGTH = 4 * 2**20
COLUMNS = 5_000
RATINGS = 100_000_000
ITEMS = 5_000_000
BLOCK_ROWS = 2**20
"""So many ratings or interactions are in memory at a time. The others wait in temporary files."""
HEAD_ROWS = 50
"""How far down the header may be."""
NESTED_ROWS = 2_000
NESTED_KEYS = 500
"""Keys within objects are looked for in so many rows, and so many of them get a dotted name."""
FAULTS_SHOWN = 5
PREVIEW_ROWS = 8
PREVIEW_CHARACTERS = 200
"""A preview shows so many rows, and so much of each cell."""
TYPED_ROWS = 1_000
"""A preview tells the types of features from so many rows."""
