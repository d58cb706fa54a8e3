---- Who may do what, and who has done what.

create table sluice.tokens (
    name       text collate "C" primary key,
    spelling   text,
    -- Always null: no document declares a token.
    owner      text collate "C",
    -- The SHA-256 of the token, and of the one that was rotated out and works until old_until.
    hash       bytea,
    old_hash   bytea,
    old_until  timestamptz,
    can        text[] not null default '{}',
    names      text[] not null default '{}',
    expires_at timestamptz,
    created_at timestamptz not null default now()
);

-- Apart from tokens, which every API reads anew when a row of it changes. Each API writes a row at most once a minute.
create table sluice.token_uses (
    token text collate "C" primary key references sluice.tokens on delete cascade,
    at    timestamptz not null
);

-- The name of the stored token that enqueued the job, and the W3C header that came with its traceparent.
alter table sluice.jobs add column enqueued_by text collate "C", add column tracestate text;

create table sluice.audit (
    at     timestamptz not null default clock_timestamp(),
    id     bigint generated always as identity,
    -- An action on jobs may take many transactions. Each finds the entry by run, and adds to its count.
    run    uuid,
    count  bigint,
    actor  text collate "C" not null,
    via    text,
    action text not null,
    kind   text not null,
    name   text collate "C" not null,
    fields text[] not null,
    state  text,
    primary key (at, id)
) with (vacuum_truncate = off);
create index audit_by_actor on sluice.audit (actor, at, id);
create index audit_by_name on sluice.audit (name, at, id);
create unique index audit_by_run on sluice.audit (run) where run is not null;

alter table sluice.settings add column audit_retention interval not null default '8760 hours';

---- Sealed secrets. A sealed value is its key's id, a colon, and the ciphertext in base64.

-- knows is how many migrations the program has. key_ids are those of its SLUICE_ENCRYPTION_KEYS, in their order.
alter table sluice.dispatchers add column knows integer not null default 9, add column key_ids text[] not null default '{}';

-- A dispatcher that knows fewer migrations gets no lease, since it would misread what is stored: see sluice.may_seal.
alter table sluice.settings add column oldest_dispatcher integer not null default 0;

-- The secrets, the headers' values and the client key, which are then blank in their own places. settings has "sealed": true.
-- A program that knows 9 migrations can't read such a target, and its PUT would replace the secret. The check refuses that.
alter table sluice.targets
    add column sealed text,
    add constraint sealed_or_plain check (sealed is null or secret = '');
-- The id is empty for a target that is not sealed.
create index targets_by_key_id on sluice.targets ((split_part(coalesce(sealed, ''), ':', 1) collate "C"), name) where secret <> '' or sealed is not null;

-- The headers of a schedule's job. The schedule has only their names, and this id as sealed_headers in its options, which its
-- jobs inherit. So no job holds a value, and a new key has few rows to seal anew. A row outlives its schedule until no job needs it.
create table sluice.sealed_headers (
    id         bigint generated always as identity primary key,
    -- Only jobs of this target, with ids in this span, can refer to it. last_job is set when no schedule does any more.
    first_job  bigint not null,
    last_job   bigint,
    retired_at timestamptz,
    target     text collate "C" not null,
    schedule   text collate "C" not null,
    sealed     text not null
);

-- A program that knows 9 migrations would write new values beside the sealed ones, which would later come back in their place.
alter table sluice.schedules
    add constraint sealed_or_plain check (options -> 'sealed_headers' is null or not jsonb_path_exists(headers, '$.* ? (@ != "")'));

---- Figures for each target.

-- One dispatcher's attempts at a target in five minutes, rewritten with each of its reports. After an hour, what a row says
-- of successes and failures is folded into one with the period -infinity.
create table sluice.target_tallies (
    period        timestamptz not null,
    dispatcher    bigint not null,
    -- The target's last_orphan, which tells it from a deleted one of the same name.
    incarnation   bigint not null,
    succeeded     bigint not null default 0,
    failed        bigint not null default 0,
    last_success  timestamptz,
    -- The failures since last_success: how many, the first and the last.
    streak        bigint not null,
    first_failure timestamptz,
    last_failure  timestamptz,
    target        text collate "C" not null,
    -- See lease.Durations.
    durations     jsonb not null default '{}',
    primary key (target, incarnation, period, dispatcher)
) with (fillfactor = 70, vacuum_truncate = off);
create index target_tallies_by_period on sluice.target_tallies ((period at time zone 'UTC'));

-- The jobs that wait: {"<target>": {"ready": n, "scheduled": n, "oldest": seconds}}. The dispatcher that inserts
-- a slot's row counts them, and then sets at and targets. Kept for two minutes.
create table sluice.censuses (
    slot    timestamptz primary key,
    at      timestamptz,
    targets jsonb
) with (vacuum_truncate = off);
