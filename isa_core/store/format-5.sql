-- What format 5 adds to schema.sql: how frames are read. Footage from format 4 has no rows here.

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
