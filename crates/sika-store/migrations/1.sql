CREATE TABLE threads (
    id TEXT PRIMARY KEY,
    metadata TEXT NOT NULL,
    status TEXT NOT NULL, -- as the last run left it
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
) WITHOUT ROWID;
CREATE INDEX threads_by_update ON threads (updated_at);

CREATE TABLE entries (
    thread_id TEXT NOT NULL REFERENCES threads ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    parent BIGINT NOT NULL,
    run_id TEXT NOT NULL,
    at BIGINT NOT NULL,
    event TEXT NOT NULL,
    PRIMARY KEY (thread_id, seq)
);

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    thread_id TEXT NOT NULL REFERENCES threads ON DELETE CASCADE,
    options TEXT NOT NULL,
    request TEXT NOT NULL,
    first_seq BIGINT, -- null until the run starts
    outcome TEXT, -- null until it ends
    usage TEXT NOT NULL,
    model_calls BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);
CREATE INDEX runs_by_thread ON runs (thread_id, id);

-- Work that is not finished. The jobs of a lane run one at a time, in order.
CREATE TABLE jobs (
    lane TEXT NOT NULL,
    position BIGINT NOT NULL,
    id TEXT NOT NULL,
    worker TEXT NOT NULL,
    cancelled BIGINT NOT NULL,
    payload TEXT,
    PRIMARY KEY (lane, position)
) WITHOUT ROWID;

CREATE TABLE blobs (
    id TEXT PRIMARY KEY,
    content BLOB NOT NULL
);

CREATE TABLE thread_blobs (
    thread_id TEXT NOT NULL REFERENCES threads ON DELETE CASCADE,
    blob_id TEXT NOT NULL,
    PRIMARY KEY (thread_id, blob_id)
) WITHOUT ROWID;
CREATE INDEX thread_blobs_by_blob ON thread_blobs (blob_id);
