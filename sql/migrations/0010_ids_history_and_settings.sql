-- The version of sql/functions that is installed. Only the newest row's counts.
alter table sluice.migrations add column functions_version integer;

---- Jobs: their public ids, their history, and the ways to find them.

-- A public id is a job's number, masked by a keyed hash of its nonce, and then the nonce. So it shows neither how many
-- jobs there are nor their order, and still leads to the primary key. Every id depends on this key: it never changes.
-- It is in a table because any role may read a function's text.
create table sluice.id_key (
    only_row boolean primary key default true check (only_row),
    key      bytea not null
);
insert into sluice.id_key (key) values (uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()));

-- What users have done to the job, oldest first: see sluice.with_event.
alter table sluice.jobs add column history jsonb;

-- The options that few jobs have, by name. Null for a job that has none.
alter table sluice.jobs add column options jsonb;
alter table sluice.schedules add column options jsonb;

-- Enqueues wait while these two indexes are built, so an operator with many jobs may build them concurrently beforehand.
-- Such a build that was interrupted leaves an invalid index, which is made again here.
do $$
declare
    broken regclass;
begin
    for broken in
        select indexrelid from pg_index
        where not indisvalid and indexrelid in (to_regclass('sluice.jobs_by_key'), to_regclass('sluice.jobs_by_idempotency_key'))
    loop
        execute format('drop index %s', broken);
    end loop;
end $$;

-- A job without such a key writes neither index. Only a query that repeats the condition can be planned on one.
create index if not exists jobs_by_key on sluice.jobs (key, (id + 0)) where key <> '';
create index if not exists jobs_by_idempotency_key on sluice.jobs (idempotency_key, (id + 0)) where idempotency_key <> '';

-- The API of a program that knows 9 migrations can't read a masked id, so it goes on storing jobs its own way.
comment on function sluice.insert_jobs is 'For programs that know 9 migrations. Later ones call sluice.store_jobs.';

---- What dispatchers record of an attempt, of a cancel and of themselves.

-- These are null for an attempt that made no request, and for those of a program that knows 9 migrations.
alter table sluice.attempts
    add column url       text,
    -- The Location of a redirect.
    add column location  text,
    -- Whether the answer was longer than response, or broke off.
    add column truncated boolean;

-- The attempt that ends a job is kept in its row here, which for most jobs saves a row and an index entry.
-- started_at is null if there was none, or if it is in sluice.attempts.
alter table sluice.finished
    add column started_at  timestamptz,
    add column duration_us bigint,
    add column number      integer,
    add column status      smallint,
    add column truncated   boolean,
    add column error       text,
    add column response    bytea,
    add column url         text,
    add column location    text;

create view sluice.all_attempts as
select job_id, started_at, duration_us, number, status, interrupted, error, response, url, location, truncated from sluice.attempts
union all
select job_id, started_at, duration_us, number, status, false, error, response, url, location, truncated
from sluice.finished
where started_at is not null;

-- The owner knows that the job is canceled. It had sent the request before that, or never will.
alter table sluice.queue add column cancel_heeded boolean not null default false;

-- True where the jobs come back from an attempt. Others are tried at once when their target seems to be down.
alter table sluice.arrivals add column tried boolean;
-- How many jobs came, by which dispatchers know when a batch is full.
alter table sluice.arrivals add column jobs integer;

-- For sluice.leases. It is on an expression, so that a look-up of one lease can't be planned on it.
create index dispatchers_by_expiry on sluice.dispatchers ((expires_at at time zone 'UTC'));

-- When sluice.enqueue last woke the dispatchers, in milliseconds. A sequence can be set without a lock that lasts until the commit.
create sequence sluice.last_wake;

alter table sluice.pulses add column host text, add column version text;

---- How targets, schedules and budgets were named, and what a refused tick leaves.

-- spelling is the name as it was first put, in its own case. It is null if a program that knows 9 migrations put it.
alter table sluice.targets
    add column spelling text,
    -- Its Authorization header was given as a user name and password in its url.
    add column url_login boolean not null default false,
    -- Digests of the secrets that were rotated out, which a put must not bring back.
    add column spent_secrets text[];

alter table sluice.schedules add column spelling text;
alter table sluice.budgets add column spelling text;

-- The ticks that have been refused in a row: how many, when the first was, and the dead job of the latest that left one.
alter table sluice.timers
    add column refused_ticks bigint not null default 0,
    add column refused_since timestamptz,
    add column refused_job   text;

---- Settings that belong to the installation, and what budgets may have missed.

alter table sluice.settings
    -- A period is null while it is unknown, and then no job of its kind is deleted. See sluice.periods.
    add column retention       interval,
    add column dead_retention  interval,
    -- Set if the dispatchers before this migration had a period longer than the default.
    add column was_longer      boolean not null default false,
    add column dead_was_longer boolean not null default false,
    -- The SLUICE_MAX_BODY that a process last stored, which max_body then always equals.
    add column stated_max_body bigint;

-- Retention's marks follow the end of the period, so they show a long one even where no job is old yet.
-- One that is over a century back has not been moved since its dispatcher started.
update sluice.settings
set was_longer = r.others_next between r.taken_at - interval '36501 days' and r.taken_at - interval '169 hours',
    dead_was_longer = r.dead_next between r.taken_at - interval '36501 days' and r.taken_at - interval '721 hours'
from (select * from sluice.retention where isfinite(taken_at) and epoch is not null order by version desc limit 1) r;

-- The two periods. A dispatcher that knows 9 migrations has its own and stores neither, so an upgrade leaves them unknown.
-- outlived is set for an unknown one if it was longer than the default, or if a job is well past the default,
-- as a longer period may have kept it.
create view sluice.periods as
select dead, period, by_default,
    case when period is null then longer or exists (
        select from sluice.finished f
        where (f.state = 'dead') = kind.dead and f.finished_at < now() - kind.by_default - interval '1 hour'
    ) else false end as outlived
from sluice.settings s,
    lateral (values (false, s.retention, interval '168 hours', s.was_longer),
            (true, s.dead_retention, interval '720 hours', s.dead_was_longer))
        kind (dead, period, by_default, longer)
where s.only_row;

-- A new installation, whose migrations all run in this transaction, starts with the defaults.
update sluice.settings
set retention = (select by_default from sluice.periods where not dead), dead_retention = (select by_default from sluice.periods where dead)
where not exists (select from sluice.migrations where applied_at <> now());

-- The last query that a budget with this match may have missed, because PostgreSQL kept only query_size bytes of its text.
-- Written at most once a minute.
create table sluice.budget_misses (
    budget           text collate "C" primary key references sluice.budgets on delete cascade,
    match            jsonb not null,
    query_size       bigint not null,
    at               timestamptz not null,
    role             text not null,
    application_name text not null
);

---- What the console keeps. Only someone who has signed in can add a row to either table.

-- Sessions that were signed out of. A row is kept until its session would have ended anyway.
create table sluice.sign_outs (
    session text collate "C" primary key,
    ends_at timestamptz not null
);
create index sign_outs_by_end on sluice.sign_outs (ends_at);

-- The forms that were sent in the last day, so that one sent twice acts once.
create table sluice.form_receipts (
    id       bytea primary key,
    at       timestamptz not null default now(),
    -- The page that follows, and what it says. Both are null until the form has acted.
    leads_to text,
    notice   text
);
create index form_receipts_by_time on sluice.form_receipts (at);
