-- What dispatchers record of an attempt, of a cancel and of themselves.

-- These are null for an attempt that made no request, and for those of a program that knows 9 migrations.
alter table sluice.attempts
    add column url       text,
    -- The Location of a redirect.
    add column location  text,
    -- Whether the answer was longer than response, or broke off.
    add column truncated boolean;

-- The owner knows that the job is canceled. It had sent the request before that, or never will.
alter table sluice.queue add column cancel_heeded boolean not null default false;

-- Whether one of these canceled jobs is with a dispatcher that may yet start it.
create function sluice.cancels_pending(job_ids bigint[]) returns boolean
language sql volatile
return exists (
    select from sluice.queue q
    where q.job_id = any (job_ids) and q.canceled and not q.cancel_heeded
      -- As a join, this could be planned on the index of owners.
      and (exists (select from sluice.dispatchers d where d.id = q.owner and d.expires_at > clock_timestamp())) is true
);

-- True where the jobs come back from an attempt. Others are tried at once when their target seems to be down.
alter table sluice.arrivals add column tried boolean;

alter table sluice.pulses add column host text, add column version text;

revoke all on all functions in schema sluice from public;
