CREATE TABLE threads (
    id TEXT PRIMARY KEY,
    parent_id TEXT REFERENCES threads ON DELETE CASCADE, -- set for a sub-agent's thread
    title TEXT,
    metadata TEXT NOT NULL,
    status TEXT NOT NULL, -- as the last run left it
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
) WITHOUT ROWID;
CREATE INDEX threads_by_parent ON threads (parent_id, updated_at);

CREATE TABLE entries (
    thread_id TEXT NOT NULL REFERENCES threads ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    parent BIGINT NOT NULL,
    run_id TEXT,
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
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);
CREATE INDEX runs_by_thread ON runs (thread_id, id);

-- Work that is not finished. The jobs of a lane run one at a time, in order.
CREATE TABLE jobs (
    lane TEXT NOT NULL,
    position BIGINT NOT NULL,
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    priority BIGINT NOT NULL,
    worker TEXT NOT NULL,
    signal TEXT,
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

CREATE TABLE audit (
    id TEXT PRIMARY KEY,
    thread_id TEXT NOT NULL,
    record TEXT NOT NULL
);
