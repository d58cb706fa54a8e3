-- Weighs the jobs of some debounce keys, and cancels each that a later one replaces. Key i is element i of the first three arrays.
--
-- A key's index entries are mostly dead, so the caller keeps the memo that it gets for each key, and passes it the next time.
-- It names the jobs that were left, and the transactions that could not be seen: those in open, and all from next on. Null is
-- always right, only slower. A call reads up to most new jobs of a key, and sets more if it stopped there.
--
-- starting are jobs that the lease claimer has claimed. Once no key has more, those that are left count as started, and are
-- returned in the first row.
create or replace function sluice.debounce(
    targets text[], keys text[], memos jsonb[] default null, most integer default null, claimer bigint default null, starting bigint[] default null
) returns table (memo jsonb, more boolean, started bigint[])
language plpgsql as $$
declare
    found_ids bigint[];
    cut       boolean[];
    losers    bigint[];
    heirs     bigint[];
    rows_gone sluice.queue[];
    rows_due  sluice.queue[];
begin
    with here as materialized (
        select (select epoch from sluice.current_epoch), pg_current_snapshot() as snapshot
    ), asked as materialized (
        select n, a.target, a.key, coalesce(m.next, '0') as next, coalesce(m.open, '{}') as open, coalesce(m.kept, '{}') as kept
        from unnest(targets, keys, memos) with ordinality a (target, key, given, n)
        cross join here
        left join lateral jsonb_to_record(a.given) m (epoch text, next xid8, open xid8[], kept bigint[]) on m.epoch = here.epoch
    ), seen as materialized (
        select asked.*, fresh.*, (fresh.jobs >= most) is true as stopped
        from asked, lateral (
            select count(*) as jobs, coalesce(array_agg(job_id), '{}') as ids, max(debounce_xid) filter (where low < high) as last
            from (
                select q.*, span.*
                from (select xid, xid from unnest(asked.open) xid union all select asked.next, '9223372036854775807') span (low, high),
                lateral (
                    select job_id, debounce_xid from sluice.queue
                    where target = asked.target and debounce_key = asked.key and debounce_key is not null
                      and debounce_xid between low and high and job_id + 0 <> all (asked.kept)
                    order by debounce_xid
                    limit most
                ) q
                limit most
            ) some_jobs
        ) fresh
    )
    select array(select unnest(kept || ids) from seen), array_agg(stopped order by n),
        array_agg(jsonb_build_object(
            'epoch', epoch, 'kept', kept || ids,
            'next', case when stopped then least(greatest(next, last), pg_snapshot_xmax(snapshot)) else pg_snapshot_xmax(snapshot) end,
            'open', array(select pg_snapshot_xip(snapshot) union select unnest(open) where stopped)
        ) order by n)
    into found_ids, cut, memos
    from seen, here;

    with held as materialized (
        select job_id, target, debounce_key, owner, claimed_at, debounced_at, debounce_since, canceled
        from sluice.queue
        -- IS TRUE keeps the planner off the other indexes.
        where job_id = any (found_ids) and (debounce_key is not null) is true
        order by job_id
        for update
    ), unstarted as (
        select held.*, j.overdue, lag(j.created_at) over newest_first as next_enqueued
        from held, lateral (
            select created_at, (debounce_since + sluice.duration(options ->> 'debounce_max') <= statement_timestamp()) is true as overdue
            from sluice.jobs where id = held.job_id limit 1
        ) j
        where not canceled and (debounced_at = claimed_at) is not true
        window newest_first as (partition by target, debounce_key order by job_id desc)
    ), judged as (
        -- A job that was claimed before the next came, or is overdue, stays. Otherwise a quick stream would let none through.
        select job_id, min(job_id) filter (where next_enqueued is null or owner is not null and (overdue or next_enqueued > claimed_at))
            over (partition by target, debounce_key order by job_id desc) as heir
        from unstarted
    )
    select array_agg(job_id order by job_id), array_agg(heir order by job_id) into losers, heirs from judged where heir <> job_id;

    if losers is not null then
        with gone as (
            delete from sluice.queue where job_id = any (losers)
            returning heirs[width_bucket(job_id, losers)] as heir, key, debounce_since, queue as job
        ), estate as materialized (
            select array_agg(heir order by heir) as ids, array_agg(since order by heir) as sinces
            from (select heir, min(debounce_since) as since from gone group by heir) each_heir
        ), inherited as (
            update sluice.queue q
            set (debounce_since, due_at) = (
                select since, least(q.due_at, since + (select sluice.duration(options ->> 'debounce_max') from sluice.jobs where id = q.job_id))
                from estate, least(q.debounce_since, sinces[width_bucket(q.job_id, ids)]) since)
            where job_id = any ((select ids from estate)::bigint[])
            returning owner, q as job
        )
        select array(select job from gone where key <> ''), array(select job from inherited where owner is null) into rows_gone, rows_due;
        perform sluice.announce(rows_gone, removed => true);
        perform sluice.announce(rows_due, true);
        perform sluice.finish_jobs(losers, array_fill('canceled'::text, array[cardinality(losers)]), heirs => array(
            select (select sluice.job_ref(id, nonce, (select key from sluice.id_key where only_row)) from sluice.jobs where id = heir)
            from unnest(heirs) heir));
    end if;

    if starting is not null and true <> all (cut) then
        with passed as (
            update sluice.queue set debounced_at = claimed_at where job_id = any (starting) and (owner = claimer) is true
            returning job_id
        )
        select array_agg(job_id) into started from passed;
    end if;
    for i in 1 .. cardinality(keys) loop
        memo := memos[i] || jsonb_build_object('kept', array(
            select job_id from sluice.queue
            where job_id = any (array(
                    select id from jsonb_array_elements_text(memos[i] -> 'kept') kept, cast(kept.value as bigint) id
                    where (losers[width_bucket(id, losers)] = id) is not true))
              and (debounce_key is not null) is true));
        more := cut[i];
        return next;
        started := null;
    end loop;
end $$;
