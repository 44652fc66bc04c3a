-- What format 6 adds. Rounds from earlier formats have no rows here.

CREATE TABLE risks (  -- the errors that were expected in a frame's proposals
    clip INTEGER NOT NULL,
    position INTEGER NOT NULL,
    reviews INTEGER NOT NULL,  -- frames that had been reviewed by then
    risks BLOB NOT NULL,  -- a little-endian float64 for each class
    PRIMARY KEY (clip, position)
);
CREATE TABLE forecasts (  -- the errors that are expected in the labels after a round
    round INTEGER PRIMARY KEY,
    revision INTEGER NOT NULL,
    forecast TEXT NOT NULL  -- JSON, see `Forecast` in selection/error_model.py
);
