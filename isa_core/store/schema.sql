-- Format 4, to which each format-N.sql adds.
-- Boxes are pixel corners; `label` is a class's number; `position` is a frame index.

CREATE TABLE session (
    id TEXT NOT NULL,
    additions INTEGER NOT NULL DEFAULT 0,  -- how often footage was added
    moves INTEGER NOT NULL DEFAULT 0       -- and how often it was found in another place
);
CREATE TABLE journal (entries INTEGER NOT NULL);  -- how many are committed; see journal.py
INSERT INTO journal VALUES (0);
CREATE TABLE classes (number INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE aliases (  -- other names under which files may give a class
    name TEXT PRIMARY KEY,
    label INTEGER NOT NULL REFERENCES classes,
    former INTEGER NOT NULL  -- the class itself was once called so
);
CREATE TABLE clips (
    number INTEGER PRIMARY KEY,
    source TEXT NOT NULL UNIQUE,
    slug TEXT NOT NULL UNIQUE,
    path TEXT NOT NULL,
    nearby TEXT NOT NULL,  -- the same, from the session, for when both are moved together
    kind TEXT NOT NULL,
    fingerprint TEXT
);
CREATE TABLE frames (
    clip INTEGER NOT NULL REFERENCES clips,
    position INTEGER NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    file TEXT,
    fingerprint TEXT,
    PRIMARY KEY (clip, position)
);
CREATE TABLE landmarks (  -- key frames of a video, from which decoding can start
    clip INTEGER NOT NULL REFERENCES clips,
    position INTEGER NOT NULL,
    timestamp INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    PRIMARY KEY (clip, position)
);

CREATE TABLE rounds (
    number INTEGER PRIMARY KEY,
    classes INTEGER NOT NULL,              -- how many there were
    additions INTEGER NOT NULL,            -- the session's, at the time
    published INTEGER NOT NULL DEFAULT 0,  -- its folder is complete
    handed_in INTEGER NOT NULL DEFAULT 0,  -- edits in its folder count as returns
    cut_short INTEGER NOT NULL DEFAULT 0   -- it ended without some frames
);
CREATE TABLE asked (
    clip INTEGER NOT NULL,
    position INTEGER NOT NULL,
    round INTEGER NOT NULL REFERENCES rounds,
    annotator TEXT,  -- whose folder it is in
    reason TEXT NOT NULL,  -- a key of `REASONS` in selection/base.py
    PRIMARY KEY (clip, position),
    FOREIGN KEY (clip, position) REFERENCES frames
);
CREATE TABLE proposals (
    clip INTEGER NOT NULL,
    x1 REAL, y1 REAL, x2 REAL, y2 REAL, label INTEGER, score REAL, track INTEGER, position INTEGER
);
CREATE INDEX proposals_by_frame ON proposals (clip, position);
CREATE TABLE sent (digest TEXT PRIMARY KEY);  -- of each file written to a request

CREATE TABLE returns (
    id INTEGER PRIMARY KEY,
    sent_as TEXT NOT NULL,  -- its path, relative to the session if inside it
    digest TEXT NOT NULL,
    copy TEXT NOT NULL,     -- a file name in returns/
    overrules INTEGER NOT NULL,
    role TEXT NOT NULL,     -- see `Role` in records.py
    received TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);
CREATE INDEX returns_by_name ON returns (sent_as);
CREATE INDEX returns_by_digest ON returns (digest);
CREATE TABLE answers (  -- one file's boxes on one frame; see `Answer` in records.py
    id INTEGER PRIMARY KEY,
    return_id INTEGER NOT NULL REFERENCES returns,
    clip INTEGER NOT NULL,
    position INTEGER NOT NULL,
    annotator TEXT,
    -- Against the frame's proposals, if it had any; see `Marks` in records.py
    added INTEGER, moved INTEGER, relabelled INTEGER, deleted INTEGER,
    kept INTEGER, wrong INTEGER, missed INTEGER,  -- true and false positives, false negatives
    FOREIGN KEY (clip, position) REFERENCES frames
);
CREATE INDEX answers_by_return ON answers (return_id);
CREATE TABLE human_boxes (
    answer INTEGER NOT NULL REFERENCES answers,
    x1 REAL, y1 REAL, x2 REAL, y2 REAL, label INTEGER, is_ignore INTEGER,
    track INTEGER  -- as it came back, and unchecked
);
CREATE INDEX human_boxes_by_answer ON human_boxes (answer);
CREATE TABLE held (  -- submitted files that wait for a class
    copy TEXT PRIMARY KEY,  -- a file name in held/
    sent_as TEXT NOT NULL,
    annotator TEXT,
    overrules INTEGER NOT NULL,
    empty TEXT
);
CREATE TABLE decisions (  -- what people decided without a file; see `Decision` in records.py
    id INTEGER PRIMARY KEY,
    details TEXT,  -- JSON, or NULL where this row undoes another
    undoes INTEGER REFERENCES decisions,
    teaches INTEGER NOT NULL,  -- it changes a reviewed frame, so the model must be retrained
    at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);

CREATE TABLE learnt (  -- one row, once there has been a training; see `TrainingRecord` in records.py
    revision INTEGER NOT NULL,
    taught INTEGER NOT NULL,  -- `annotation_version`
    answer INTEGER NOT NULL,
    reviews INTEGER NOT NULL,
    model TEXT,
    scorers BLOB NOT NULL  -- the `Ensembles`, as safetensors
);
CREATE TABLE stretches (  -- the chunks that have labels; see `ChunkVersion` in records.py
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    clip INTEGER NOT NULL REFERENCES clips,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    taught INTEGER NOT NULL,  -- `annotation_version`
    reviews INTEGER NOT NULL,
    basis TEXT NOT NULL,
    cuts TEXT NOT NULL  -- JSON: the first frame of each shot that begins in it
);
CREATE INDEX stretches_by_place ON stretches (clip, start);
CREATE TABLE stretch_labels (  -- see `ChunkLabels` in records.py
    id INTEGER PRIMARY KEY REFERENCES stretches ON DELETE CASCADE,
    boxes BLOB NOT NULL,  -- little-endian float64: x1 y1 x2 y2 label score track position
    gists BLOB NOT NULL   -- little-endian float16: the images' embeddings
);

CREATE TABLE problems (  -- as of the last scan
    kind TEXT NOT NULL, path TEXT NOT NULL, cause TEXT NOT NULL, remedy TEXT NOT NULL,
    unknown TEXT, nearest TEXT
);
CREATE TABLE events (at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP, message TEXT NOT NULL);

-- People's work is append-only.
CREATE TRIGGER keep_returns BEFORE DELETE ON returns BEGIN SELECT RAISE(ABORT, 'append-only'); END;
CREATE TRIGGER keep_answers BEFORE DELETE ON answers BEGIN SELECT RAISE(ABORT, 'append-only'); END;
CREATE TRIGGER keep_boxes BEFORE DELETE ON human_boxes BEGIN SELECT RAISE(ABORT, 'append-only'); END;
CREATE TRIGGER fix_returns BEFORE UPDATE ON returns BEGIN SELECT RAISE(ABORT, 'append-only'); END;
CREATE TRIGGER fix_answers BEFORE UPDATE ON answers BEGIN SELECT RAISE(ABORT, 'append-only'); END;
CREATE TRIGGER fix_boxes BEFORE UPDATE ON human_boxes BEGIN SELECT RAISE(ABORT, 'append-only'); END;
CREATE TRIGGER keep_decisions BEFORE DELETE ON decisions BEGIN SELECT RAISE(ABORT, 'append-only'); END;
CREATE TRIGGER fix_decisions BEFORE UPDATE ON decisions BEGIN SELECT RAISE(ABORT, 'append-only'); END;
