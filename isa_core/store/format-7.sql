-- What format 7 adds. `asked` and `proposals` keep the requests of earlier formats, and get no more.

CREATE TABLE requests (  -- a frame as people were shown it; see `FrameRequest` in records.py
    id INTEGER PRIMARY KEY,  -- they count on from the rows of `asked`
    clip INTEGER NOT NULL,
    position INTEGER NOT NULL,
    round INTEGER REFERENCES rounds,  -- NULL for a frame of an export
    annotator TEXT,
    reason TEXT NOT NULL,
    after_answer INTEGER NOT NULL,
    was_reviewed INTEGER NOT NULL,
    decision INTEGER REFERENCES decisions,
    scope TEXT NOT NULL,  -- JSON; see `Scope` in records.py
    FOREIGN KEY (clip, position) REFERENCES frames
);
CREATE TABLE request_boxes (
    request INTEGER NOT NULL REFERENCES requests,
    place INTEGER NOT NULL,
    x1 REAL, y1 REAL, x2 REAL, y2 REAL, label INTEGER, score REAL, track INTEGER, is_ignore INTEGER,
    attributes TEXT,  -- JSON
    PRIMARY KEY (request, place)
);
CREATE TABLE answer_contexts (
    answer INTEGER PRIMARY KEY REFERENCES answers,
    request INTEGER,  -- that it answers, if any
    scope TEXT NOT NULL
);
CREATE TABLE attributes (  -- of the rows of `human_boxes` that have any
    answer INTEGER NOT NULL REFERENCES answers,
    place INTEGER NOT NULL,
    attributes TEXT NOT NULL,  -- JSON
    PRIMARY KEY (answer, place)
);
CREATE TABLE excerpts (  -- the clips that have only some frames of their source
    clip INTEGER NOT NULL UNIQUE REFERENCES clips,
    start INTEGER NOT NULL,
    step INTEGER NOT NULL
);

-- The rest can be computed again, and is not in the journal.
CREATE TABLE resets (  -- the decisions after which all labels are outdated
    version INTEGER NOT NULL,  -- the `annotation_version` that it led to
    forgets INTEGER NOT NULL   -- and so is the model
);
CREATE TABLE track_ids (
    id INTEGER PRIMARY KEY REFERENCES stretches ON DELETE CASCADE,
    ids BLOB NOT NULL  -- a little-endian int64 for each box within the chunk
);
CREATE TABLE highest_track_id (id INTEGER NOT NULL);
CREATE TABLE checks (  -- the last comparison of each reviewed frame with the others
    clip INTEGER NOT NULL,
    position INTEGER NOT NULL,
    answer INTEGER NOT NULL,
    version INTEGER NOT NULL,  -- `annotation_version`
    missing INTEGER NOT NULL,  -- objects that seem to have no box. With `wrong`, 0 unless suspect
    wrong INTEGER NOT NULL,
    PRIMARY KEY (clip, position)
);
