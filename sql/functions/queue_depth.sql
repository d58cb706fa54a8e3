-- Counts the queue's rows with bounded work, or returns nulls if it is locked. A LIMIT alone is no bound, since
-- a scan passes any number of dead or uncommitted rows. settled says that no old transaction may have left such rows.
create or replace function sluice.queue_depth(
    settled boolean,
    out unfinished bigint, out backlog bigint, out paused bigint, out exact boolean,
    out oldest_due timestamptz, out oldest_target text
)
language plpgsql
set search_path = pg_catalog, pg_temp
set enable_seqscan = off
set enable_bitmapscan = off
set plan_cache_mode = force_generic_plan
set jit = off
set lock_timeout = '10ms'
as $$
declare
    most_pages constant integer := 200;
    most_rows  constant integer := 5000;
    most_dead  constant integer := 20000;
    newest_ids constant integer := 1000;
    relation   constant oid := 'sluice.queue'::regclass;
    pages      bigint;
    -- The rows with ids from low to high are read by the index. Those below are estimated from some of the pages.
    low        bigint := 0;
    high       bigint := coalesce(pg_sequence_last_value('sluice.job_ids'), 0);
    read_pages integer;
begin
    pages := pg_relation_size(relation) / current_setting('block_size')::integer;
    read_pages := least(pages, most_pages);
    exact := pages <= most_pages;
    if exact then
        low := null;
    -- The count of dead rows means little until a vacuum has followed the last reset of the statistics.
    elsif settled and pg_stat_get_dead_tuples(relation) <= most_dead
        and pg_stat_get_vacuum_count(relation) + pg_stat_get_autovacuum_count(relation) > 0 then
        exact := (select count(*) from (select from sluice.queue order by job_id limit most_rows + 1) head) <= most_rows;
        if exact then
            read_pages := 0;
        end if;
    end if;
    if not exact then
        low := high - newest_ids + 1;
    end if;

    with seen as (
        select 1::float8 as weight, target, owner, due_at from sluice.queue where job_id between low and high
        union all
        select pages::float8 / read_pages, q.target, q.owner, q.due_at
        from generate_series(0, read_pages - 1) i,
            lateral (select (2 * i + 1) * pages / (2 * read_pages) as n) page,
            -- OFFSET keeps the condition on job_id out, and with it the index.
            lateral (
                select * from sluice.queue
                where ctid >= format('(%s,0)', page.n)::tid and ctid < format('(%s,0)', page.n + 1)::tid
                offset 0
            ) q
        where low is null or q.job_id < low
    ), by_target as (
        select target, sum(weight) as jobs,
            sum(weight) filter (where owner is null and due_at <= now()) as due,
            -- A job that waits for its batch to fill is not late until max_wait is over. PostgreSQL can't read µs or ns.
            min(due_at) filter (where owner is null) + coalesce((
                select substring(t.settings #>> '{batch,max_wait}' from '^[0-9.hms]+$')::interval from sluice.targets t where t.name = seen.target
            ), interval '0') as since,
            (select t.paused from sluice.targets t where t.name = seen.target) is true as is_paused
        from seen
        group by target
    )
    select coalesce(sum(jobs), 0), coalesce(sum(due), 0), coalesce(sum(due) filter (where is_paused), 0),
        min(since) filter (where not is_paused and since <= now()),
        (array_agg(target order by since) filter (where not is_paused and since <= now()))[1]
    into unfinished, backlog, paused, oldest_due, oldest_target
    from by_target;
exception when lock_not_available then
    exact := null;
end $$;
