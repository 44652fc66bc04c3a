"""How much a file from outside may hold. Past these, it is refused."""

MAX_FILE_BYTES = 1024 * 2**20
"""An archive may carry the images too. Its label files, unpacked, may not hold more either."""
MAX_LABEL_BYTES = 64 * 2**20
"""One label file in a return."""
MAX_IMPORT_BYTES = 512 * 2**20
"""One label file in an import. Parsed JSON takes about ten times its size in memory."""
MAX_CLASS_LIST_BYTES = 2**20
MAX_MEMBERS = 500_000
MAX_ZIP_DEPTH = 2
"""A zipped round folder may hold an editor's zip."""
MAX_NESTING = 200
"""Depth of XML elements. pydantic's JSON parser has the same limit built in."""
MAX_FRAMES = 1_000_000
"""The most that a file may declare by a range or a count."""
MAX_BOXES_PER_FRAME = 2000
MAX_PIXELS = 1e7
"""The largest magnitude of a coordinate."""
MAX_ATTRIBUTE_CHARACTERS = 10_000
"""Of one box, as JSON."""
MAX_GUIDE_BYTES = 100_000
