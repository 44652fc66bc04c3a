-- What format 5 adds to schema.sql. Footage and answers from format 4 have no rows here.

CREATE TABLE streams (  -- which of a file's video streams a clip is, unless it is the first
    clip INTEGER NOT NULL UNIQUE REFERENCES clips,
    stream INTEGER NOT NULL
);
CREATE TABLE pages (  -- which image a frame is, of a file that holds several
    clip INTEGER NOT NULL,
    position INTEGER NOT NULL,
    page INTEGER NOT NULL,
    PRIMARY KEY (clip, position),
    FOREIGN KEY (clip, position) REFERENCES frames
);
CREATE TABLE runs (  -- each frame that differs from the one before in its scale or a video's size
    clip INTEGER NOT NULL,
    position INTEGER NOT NULL,
    scale TEXT,  -- JSON; see `Scale` in media/clip.py
    PRIMARY KEY (clip, position),
    FOREIGN KEY (clip, position) REFERENCES frames
);

CREATE TABLE relations (  -- of an answer to an earlier one (see `Relation` in records.py)
    answer INTEGER NOT NULL REFERENCES answers,
    earlier INTEGER NOT NULL REFERENCES answers,
    relation TEXT NOT NULL,
    PRIMARY KEY (answer, earlier)
);
CREATE TABLE skipped (  -- the boxes of an answer that could not be used
    answer INTEGER NOT NULL REFERENCES answers,
    cause TEXT NOT NULL,
    boxes INTEGER NOT NULL,
    PRIMARY KEY (answer, cause)
);
