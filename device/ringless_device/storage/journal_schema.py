"""The journal's tables, as the steps that lead to each format."""

_FIRST = """
CREATE TABLE records (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    body TEXT NOT NULL,
    received INTEGER NOT NULL DEFAULT 0,  -- the server's receipt for the record
    file TEXT CHECK (file IN ('unsent', 'delivered', 'refused', 'deleted', 'lost')),
    unrecognised INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX unsent ON records (number) WHERE received = 0;
CREATE INDEX reads ON records (number) WHERE kind = 'read';
CREATE INDEX files ON records (file, number) WHERE file IS NOT NULL;
CREATE INDEX unrecognised ON records (number) WHERE unrecognised = 1;
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT);
"""

# A recording that is only kept on the card has no `file` state.
_SOUNDS = """
CREATE TABLE sounds (
    number INTEGER PRIMARY KEY REFERENCES records,
    purpose TEXT NOT NULL,
    take TEXT NOT NULL,
    first REAL NOT NULL,  -- seconds into the take; for a call, its own bounds
    last REAL NOT NULL,
    scan INTEGER  -- set while it is a recording on the card
);
CREATE INDEX scans ON sounds (scan, number) WHERE scan IS NOT NULL;
CREATE INDEX places ON sounds (take, purpose, first);
"""

# `sort` is a picture's trigger, a sound's purpose, or else the kind. A read that the camera cannot see has none.
_SORTS = """
ALTER TABLE records ADD COLUMN sort TEXT;
ALTER TABLE records ADD COLUMN size INTEGER NOT NULL DEFAULT 0;  -- of its file
UPDATE records SET sort = coalesce(json_extract(body, '$.trigger'), kind),
                   size = coalesce(json_extract(body, '$.size'), 0);
DROP INDEX IF EXISTS reads;
CREATE INDEX reads ON records (number) WHERE sort = 'read';
CREATE INDEX fixes ON records (number) WHERE kind = 'clock' AND received = 0;
CREATE INDEX sizes ON records (file, size) WHERE file IS NOT NULL;
CREATE INDEX sendable ON records (sort, number) WHERE file = 'unsent' AND received = 1;
CREATE INDEX droppable ON records (sort, id) WHERE file IN ('unsent', 'refused');
"""

# The tables stay, but a clock fix may come from a phone, which an earlier release would take for damage.
_PHONE_TIME = ""

MIGRATIONS = (_FIRST, _SOUNDS + _SORTS, _PHONE_TIME)
FORMAT = len(MIGRATIONS)
