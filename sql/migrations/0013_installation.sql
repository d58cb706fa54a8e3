-- Settings that belong to the installation, and what the health checks and budgets need to say only what they know.

alter table sluice.settings
    -- A period is null while it is unknown, and then no job of its kind is deleted. See sluice.periods.
    add column retention       interval,
    add column dead_retention  interval,
    -- Set if the dispatchers before this migration had a period longer than the default.
    add column was_longer      boolean not null default false,
    add column dead_was_longer boolean not null default false,
    -- The SLUICE_MAX_BODY that a process last stored, which max_body then always equals.
    add column stated_max_body bigint;

-- An API that knows 9 migrations writes max_body as it starts, even if its variable is unset.
create function sluice.keep_max_body() returns trigger
language plpgsql
set search_path = pg_catalog, pg_temp
as $$
begin
    new.max_body := coalesce(new.stated_max_body, new.max_body);
    return new;
end $$;
create trigger keep_max_body before update on sluice.settings for each row execute function sluice.keep_max_body();

-- Retention's marks follow the end of the period, so they show a long one even where no job is old yet.
-- One that is over a century back has not been moved since its dispatcher started.
update sluice.settings
set was_longer = r.others_next between r.taken_at - interval '36501 days' and r.taken_at - interval '169 hours',
    dead_was_longer = r.dead_next between r.taken_at - interval '36501 days' and r.taken_at - interval '721 hours'
from (select * from sluice.retention where isfinite(taken_at) and epoch is not null order by version desc limit 1) r;

-- The two periods. A dispatcher that knows 9 migrations has its own and stores neither, so an upgrade leaves them unknown.
-- outlived is set for an unknown one if it was longer than the default, or if a job is well past the default, as a longer period may have kept it.
create view sluice.periods as
select dead, period, by_default,
    case when period is null then longer or exists (
        select from sluice.finished f
        where (f.state = 'dead') = kind.dead and f.finished_at < now() - kind.by_default - interval '1 hour'
    ) else false end as outlived
from sluice.settings s,
    lateral (values (false, s.retention, interval '168 hours', s.was_longer), (true, s.dead_retention, interval '720 hours', s.dead_was_longer))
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

-- From when the dispatcher whose newest pulse is p counts as silent: 5 s after the next is due if it had work, and 10 s if not.
create function sluice.silent_at(p sluice.pulses) returns timestamptz
language sql stable
return p.at + case when p.open > 0 or p.succeeded + p.retried + p.died + p.interrupted > 0 then interval '10 seconds' else interval '25 seconds' end;

-- Amazon Aurora's readers hold vacuum back as standbys do, but PostgreSQL's own views don't list them. Elsewhere this has no rows.
create function sluice.aurora_readers() returns table (name text, feedback xid)
language plpgsql
rows 1
set search_path = pg_catalog, pg_temp
as $$
begin
    if to_regprocedure('aurora_replica_status()') is null then
        return;
    end if;
    begin
        -- A reader with no snapshot reports 0.
        return query select r.server_id::text, r.feedback_xmin::text::xid from aurora_replica_status() r
        where r.session_id <> 'MASTER_SESSION_ID' and r.feedback_xmin::text::bigint > 2;
    exception when others then
        -- The other checks must go on. The horizon's still notices a vacuum that removes nothing.
        return;
    end;
end $$;

revoke all on all functions in schema sluice from public;
