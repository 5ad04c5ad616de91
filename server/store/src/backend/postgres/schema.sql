CREATE TABLE resmon_store (manifest text NOT NULL);

CREATE TABLE resmon_stacks (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    project text NOT NULL,
    name text NOT NULL,
    format bigint NOT NULL,
    uid bytea NOT NULL,
    head bytea NOT NULL,
    commits bigint NOT NULL DEFAULT 0,
    -- The lock. The fence rises with each holder; the token is that holder's own random mark.
    fence bigint NOT NULL DEFAULT 0,
    token bytea,
    holder text NOT NULL DEFAULT '',
    expires timestamptz NOT NULL DEFAULT '-infinity',
    UNIQUE (project, name)
) WITH (fillfactor = 50);

-- `slot` is a record's row id, or an undo's number with a minus sign.
-- No cascade: a stray DELETE must not turn a stack into one that never existed.
CREATE TABLE resmon_records (
    stack bigint NOT NULL REFERENCES resmon_stacks,
    slot bigint NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (stack, slot)
);

-- Ciphertext does not compress.
ALTER TABLE resmon_records ALTER body SET STORAGE EXTERNAL;

CREATE TABLE resmon_runs (
    stack bigint NOT NULL REFERENCES resmon_stacks ON DELETE CASCADE,
    id text COLLATE "C" NOT NULL,
    started bigint NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (stack, id)
);

CREATE INDEX resmon_runs_by_start ON resmon_runs (stack, started);

-- Results from holders that had lost their lease. The note is set once one has been taken in.
CREATE TABLE resmon_late_results (
    stack bigint NOT NULL REFERENCES resmon_stacks ON DELETE CASCADE,
    id bytea NOT NULL,
    fence bigint NOT NULL,
    received timestamptz NOT NULL DEFAULT clock_timestamp(),
    body bytea NOT NULL,
    note text,
    PRIMARY KEY (stack, id)
);
