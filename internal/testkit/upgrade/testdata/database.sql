--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE SCHEMA sluice;


CREATE FUNCTION sluice.admit(budget text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET lock_timeout TO '1ms'
    AS $$
declare
    base    bigint;
    allowed integer;
    held    bigint[];
    mine    boolean;
    unheld  integer;
begin
    select b.first_place, b.max_concurrent into base, allowed from sluice.budgets b where b.name = lower(budget collate "C");
    if not found then
        raise using errcode = '42704', message = format('there is no budget %L', left(budget, 255));
    elsif allowed is null then
        return;
    end if;

    select coalesce(array_agg(key), '{}'), bool_or(pid = pg_backend_pid()) into held, mine
    from sluice.advisory_locks where key between base and base + 1023 and granted;
    if mine then
        return;
    end if;

    -- After a budget is lowered, places beyond its limit may still be held. Each of those closes a free
    -- one. Callers that race then compete for the same places, and the locks decide between them.
    unheld := allowed - cardinality(held);
    for place in 0 .. allowed - 1 loop
        if base + place <> all (held) then
            unheld := unheld - 1;
        end if;
        exit when unheld < 0;
        if pg_try_advisory_xact_lock(base + place) then
            return;
        end if;
    end loop;
    raise using errcode = '55P03', message = format('the budget %L is full (max_concurrent is %s)', budget, allowed),
        hint = 'Roll back, and try again later.';
end $$;


CREATE FUNCTION sluice.call_back(job_ids bigint[], states text[], attempts integer[], statuses smallint[], errors text[], responses bytea[], truncations boolean[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
    with ended as (
        select unnest(job_ids) as job_id, unnest(states) as state, unnest(attempts) as attempts, unnest(statuses) as status,
            unnest(errors) as error, unnest(responses) as response, unnest(truncations) as truncated
    ), called as materialized (
        select nextval('sluice.job_ids') as id, clock_timestamp() as created_at, callback.name as target, job.key, job.ref as parent,
            job.traceparent, convert_to(row_to_json(report)::text, 'UTF8') as body,
            -- The job meant a target that has been deleted. A new one of that name may be somebody else's.
            (ended.job_id <= (select t.last_orphan from sluice.targets t where t.name = callback.name)) is true as orphan
        from ended, lateral (
            select sluice.job_ref(j.id, j.nonce) as ref, j.target, j.key, j.traceparent,
                case ended.state when 'succeeded' then j.on_success else j.on_dead end as own
            from sluice.jobs j
            where j.id = ended.job_id
            limit 1
        ) job, lateral (
            select coalesce(job.own, (
                select t.settings ->> case ended.state when 'succeeded' then 'on_success' else 'on_dead' end
                from sluice.targets t where t.name = job.target and t.last_orphan < ended.job_id)) as name
            offset 0
        ) callback, lateral (
            select job.ref as id, job.target, ended.state, ended.attempts, ended.status, ended.error,
                replace(encode(coalesce(ended.response, ''), 'base64'), chr(10), '') as response_base64,
                coalesce(ended.truncated, false) as response_truncated
        ) report
        where callback.name <> ''
    ), stored as (
        -- on_success and on_dead are empty, so a callback has none of its own.
        insert into sluice.jobs (id, created_at, nonce, priority, target, key, parent, on_success, on_dead, traceparent, content_type, body)
        select id, created_at, gen_random_uuid(), 0, target, key, parent, '', '', traceparent, 'application/json', body from called
    ), canceled as (
        insert into sluice.finished (job_id, finished_at, state, target)
        select id, created_at, 'canceled', target from called where orphan
    ), queued as (
        insert into sluice.queue (job_id, due_at, body_size, priority, target, key)
        select id, created_at, octet_length(body), 0, target, key from called where not orphan
        returning *
    )
    insert into sluice.arrivals (target, key, priority, first_due, first_job, last_due)
    select target, key, priority, min(due_at), min(job_id), max(due_at) from queued group by target, key, priority;
end $$;


CREATE FUNCTION sluice.callback_fault(field text, name text, OUT fault text, OUT code text) RETURNS record
    LANGUAGE plpgsql STABLE
    AS $$
begin
    if name like 'auto:%' then
        -- Anyone who may enqueue can make one, and would get to read other targets' responses.
        code := '22023';
        fault := format('%s: can''t be an automatic target; make a named one', field);
    elsif name ~ '[/?]' then
        code := '22023';
        fault := format('%s: must be a target''s name, not an address', field);
    elsif name is not null and not exists (select from sluice.targets t where t.name = callback_fault.name and not t.deleted) then
        code := '23503';
        fault := format('%s: there is no target %s', field, sluice.quoted(name));
    end if;
end $$;


CREATE FUNCTION sluice.end_jobs(job_ids bigint[], end_state text, error text DEFAULT NULL::text) RETURNS void
    LANGUAGE plpgsql
    AS $$
declare
    ids      bigint[];
    attempts integer[];
begin
    if coalesce(cardinality(job_ids), 0) = 0 then
        return;
    end if;
    with gone as (
        delete from sluice.queue where job_id = any (job_ids)
        returning job_id, failures, due_at, target, key, priority
    ), ended as (
        insert into sluice.finished (job_id, finished_at, state, target)
        select job_id, statement_timestamp(), end_state, target from gone
    ), arrived as (
        -- An ordered key may have a new head. And dispatchers look at the span now, so they don't remember a key until its jobs would be due.
        insert into sluice.arrivals (target, key, priority, first_due, first_job, last_due)
        select target, key, priority, now(), min(job_id), greatest(now(), max(due_at)) from gone where key <> '' group by target, key, priority
    )
    select array_agg(job_id), array_agg(failures + 1) into ids, attempts from gone;

    if end_state = 'canceled' then
        perform sluice.free_keys(ids);
    elsif ids is not null then
        perform sluice.call_back(ids, array_fill(end_state, array[cardinality(ids)]), attempts,
            null, array_fill(error, array[cardinality(ids)]), null, null);
    end if;
end $$;


CREATE FUNCTION sluice.enqueue(target text DEFAULT NULL::text, body anycompatible DEFAULT NULL::text, url text DEFAULT NULL::text, body_bytes bytea DEFAULT NULL::bytea, content_type text DEFAULT NULL::text, method text DEFAULT NULL::text, headers jsonb DEFAULT NULL::jsonb, delay interval DEFAULT NULL::interval, run_at timestamp with time zone DEFAULT NULL::timestamp with time zone, priority bigint DEFAULT NULL::bigint, key text DEFAULT NULL::text, idempotency_key text DEFAULT NULL::text, max_attempts bigint DEFAULT NULL::bigint, parent text DEFAULT NULL::text, on_success text DEFAULT NULL::text, on_dead text DEFAULT NULL::text) RETURNS text
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
declare
    body_type constant regtype := pg_typeof(body);
    body_text text;
    bytes     bytea := body_bytes;
    max_body  bigint;
    cause     text;
begin
    -- The cast of another type to text may be the caller's own code, which must not run as this function's owner.
    if body_type <> all ('{text,varchar,bpchar,json,jsonb,boolean,smallint,integer,bigint,numeric}'::regtype[]) then
        raise using errcode = '22023', message = format('body: is of type %s; %s', body_type,
            case when body_type = 'bytea'::regtype then 'pass it as body_bytes' else 'pass text or JSON, such as to_jsonb(value)' end);
    end if;
    body_text := body::text;

    if body_text is not null and bytes is not null then
        raise using errcode = '22023', message = 'body, body_bytes: give one of them, not both';
    elsif body_text is not null then
        if content_type is null and body_type <> all ('{json,jsonb}'::regtype[]) then
            begin
                perform body_text::json;
            exception when data_exception or statement_too_complex then
                get stacked diagnostics cause = pg_exception_detail;
                raise using errcode = '22023', detail = cause,
                    message = 'body: is not JSON; set content_type to send other text';
            end;
        end if;
        bytes := convert_to(body_text, 'UTF8');
        content_type := coalesce(content_type, 'application/json');
    elsif bytes is not null then
        content_type := coalesce(content_type, 'application/octet-stream');
    end if;

    select s.max_body into max_body from sluice.settings s;
    if octet_length(bytes) > max_body then
        raise using errcode = '22023',
            message = format('body: is %s bytes, over the limit of %s (SLUICE_MAX_BODY)', octet_length(bytes), max_body);
    end if;

    return (select id from sluice.insert_jobs(
        array[target], array[url], array[method], array[nullif(headers, 'null')], array[content_type], array[bytes],
        array[delay], array[run_at], array[priority], array[key], array[idempotency_key],
        array[max_attempts], array[parent], null, array[on_success], array[on_dead]));
end $$;


CREATE FUNCTION sluice.free_keys(job_ids bigint[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
declare
    job record;
begin
    for job in select id, target, idempotency_key from sluice.jobs where id = any (job_ids) and idempotency_key is not null loop
        delete from sluice.idempotency_keys where target = job.target and key = job.idempotency_key and job_id = job.id;
    end loop;
end $$;


CREATE FUNCTION sluice.govern(holder bigint, looked_at timestamp with time zone, budget text, revision bigint, offence text, cancel_grace interval, pid integer, backend_start timestamp with time zone, began timestamp with time zone, query_start timestamp with time zone, state text, role text, application_name text, tags jsonb) RETURNS TABLE(action text, reason text, result text)
    LANGUAGE plpgsql
    AS $$
#variable_conflict use_variable
declare
    enforced    boolean;
    earlier     sluice.budget_actions[];
    canceled_at timestamptz;
    sent        boolean;
    number      bigint;
begin
    -- The row's lock keeps out a change of the budget, and a governor whose term has just ended.
    select b.mode = 'enforce' into enforced from sluice.budgets b
    where b.name = budget and b.revision = revision for no key update skip locked;
    if not found or clock_timestamp() > looked_at + interval '2 seconds' or not (
        select g.holder is not distinct from holder and g.expires_at > clock_timestamp() from sluice.governor g order by g.version desc limit 1
    ) then
        return;
    end if;

    earlier := array(select a from sluice.budget_actions a where a.began = began and a.pid = pid);
    select min(a.at) into canceled_at from unnest(earlier) a where a.result = 'done' and a.query_start = query_start;
    reason := offence;
    if state like 'idle%' then
        action := 'terminate';
    elsif not enforced or canceled_at is null then
        action := 'cancel';
    elsif clock_timestamp() >= canceled_at + cancel_grace then
        action := 'terminate';
        reason := 'ignored_cancel';
    end if;
    if action is null or exists (
        select from unnest(earlier) a
        where case when enforced then a.result = 'done' and a.action = 'terminate' else a.result = 'warned' and a.budget = budget end
    ) then
        return next;
        return;
    end if;

    perform pg_stat_clear_snapshot();
    begin
        select case
            when not enforced then true
            when action = 'cancel' then pg_cancel_backend(t.pid)
            else pg_terminate_backend(t.pid)
        end into sent
        from sluice.open_transactions t
        where (t.pid, t.backend_start, t.began) = (pid, backend_start, began)
          and (not enforced or (t.query_start, t.state) = (query_start, state));
        if sent is not true then
            return;
        end if;
        result := case when enforced then 'done' else 'warned' end;
    exception when insufficient_privilege then
        if exists (select from unnest(earlier) a where a.result = 'refused' and a.budget = budget) then
            return next;
            return;
        end if;
        result := 'refused';
    end;

    number := 1 + coalesce((select a.number from sluice.budget_actions a where a.budget = budget order by a.number desc limit 1), 0);
    insert into sluice.budget_actions
    values (budget, number, clock_timestamp(), action, reason, result, pid, began, query_start, role, application_name, tags);
    delete from sluice.budget_actions a where a.budget = budget and a.number = number - 1000;
    return next;
end $$;


CREATE FUNCTION sluice.headers_fault(headers jsonb) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $_$
declare
    header record;
    name   text;
    seen   text[] := '{}';
    size   bigint := 0;
begin
    if jsonb_typeof(headers) <> 'object' then
        return 'headers: must be an object, such as {"X-Tenant": "7"}';
    end if;
    for header in select key, jsonb_typeof(value) as type, value #>> '{}' as value from jsonb_each(headers) loop
        name := lower(header.key collate "C");
        size := size + octet_length(name) + coalesce(octet_length(header.value), 0);
        if size > 16384 then
            return 'headers: are larger than 16 KiB';
        elsif name !~ '^[a-z0-9!#$%&''*+.^_`|~-]+$' then
            return format('headers: %s is not a header name', sluice.quoted(header.key));
        elsif name like 'webhook-%' or name like 'sluice-%' or name in (
            'connection', 'content-length', 'expect', 'host', 'keep-alive', 'proxy-authenticate',
            'proxy-authorization', 'proxy-connection', 'te', 'trailer', 'transfer-encoding', 'upgrade') then
            return format('headers: %s is reserved', sluice.quoted(header.key));
        elsif name = any (seen) then
            return format('headers: %s is given twice', sluice.quoted(header.key));
        elsif header.type <> 'string' then
            return format('headers: the value of %s must be a string', sluice.quoted(header.key));
        elsif header.value ~ '[\u0001-\u0008\u000a-\u001f\u007f]' then
            return format('headers: the value of %s has a line break or a control character', sluice.quoted(header.key));
        end if;
        seen := seen || name;
    end loop;
    return null;
end $_$;


CREATE FUNCTION sluice.insert_jobs(targets text[], urls text[], methods text[], header_sets jsonb[], content_types text[], bodies bytea[], delays interval[], run_ats timestamp with time zone[], priorities bigint[], keys text[], idempotency_keys text[], attempt_limits bigint[], parents text[], traceparents text[], on_successes text[] DEFAULT NULL::text[], on_deads text[] DEFAULT NULL::text[]) RETURNS TABLE(id text, state text, duplicate boolean, new_target text)
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET standard_conforming_strings TO 'on'
    SET jit TO 'off'
    AS $$
#variable_conflict use_column
declare
    total constant integer := cardinality(bodies);
    moment constant timestamptz := clock_timestamp();
    any_options constant boolean := num_nonnulls(
        urls, methods, header_sets, delays, run_ats, priorities, keys, idempotency_keys, attempt_limits, parents) > 0;
    any_callbacks constant boolean := num_nonnulls(on_successes, on_deads) > 0;
    fault       text;
    callback    record;
    route       record;
    earlier     record;
    names       text[];
    new_targets text[];
    ids         bigint[];
    nonces      uuid[];
    dues        timestamptz[];
    -- For a duplicate, the state of the job that it repeats.
    states      text[];
    unsettled   boolean[] := array_fill(true, array[total]);
    fresh       boolean[] := unsettled;
begin
    if current_setting('synchronous_commit') = 'off' then
        perform set_config('synchronous_commit', 'on', true);
    end if;

    for i in 1 .. total loop
        if any_options or i = 1 or content_types[i] is distinct from content_types[i - 1] then
            fault := sluice.options_fault(urls[i], methods[i], header_sets[i], content_types[i], delays[i], run_ats[i],
                priorities[i], keys[i], idempotency_keys[i], attempt_limits[i], parents[i]);
            if fault is not null then
                raise using errcode = '22023', message = fault, detail = 'job ' || i;
            elsif methods[i] is not null then
                methods[i] := upper(methods[i] collate "C");
            end if;
        end if;
        if i = 1 or targets[i] is distinct from targets[i - 1] or urls[i] is distinct from urls[i - 1]
            or methods[i] is distinct from methods[i - 1] then
            route := sluice.route(targets[i], urls[i], methods[i]);
            if route.fault is not null then
                raise using errcode = route.code, message = route.fault, detail = 'job ' || i;
            elsif route.missing then
                new_targets[i] := route.name;
            end if;
        end if;
        if any_callbacks and num_nonnulls(on_successes[i], on_deads[i]) > 0 then
            if (on_successes[i], on_deads[i]) is distinct from (on_successes[i - 1], on_deads[i - 1]) then
                callback := sluice.callback_fault('on_success', lower(on_successes[i] collate "C"));
                if callback.fault is null then
                    callback := sluice.callback_fault('on_dead', lower(on_deads[i] collate "C"));
                end if;
                if callback.fault is not null then
                    raise using errcode = callback.code, message = callback.fault, detail = 'job ' || i;
                end if;
            end if;
        end if;
        names[i] := route.name;
        ids[i] := nextval('sluice.job_ids');
        nonces[i] := gen_random_uuid();
        -- Never in the past: a job must not jump the queue, or land among the dead index entries.
        dues[i] := greatest(moment, run_ats[i], moment + delays[i]);
    end loop;

    -- A second round is needed only if a key that was taken is freed.
    loop
        if cardinality(array_remove(idempotency_keys, null)) > 0 then
            -- In sorted order, because two batches in opposite orders would deadlock.
            with job as (
                select * from unnest(ids, names, idempotency_keys, unsettled) with ordinality j (id, target, key, unsettled, n)
            ), taken as (
                insert into sluice.idempotency_keys (job_id, target, key)
                select id, target, key from job where unsettled and key is not null
                order by target collate "C", key collate "C", n
                on conflict do nothing
                returning job_id
            )
            select array_agg(unsettled and (key is null or id in (select job_id from taken)) order by n)
            into fresh from job;
        end if;

        -- unnest in the select list streams. In FROM it would copy every body, to disk past work_mem.
        with stored as (
            insert into sluice.jobs (id, created_at, run_at, nonce, max_attempts, priority, target, key,
                idempotency_key, parent, on_success, on_dead, url, method, headers, traceparent, content_type, body)
            select id, moment, nullif(due_at, moment), nonce, max_attempts, coalesce(priority, 0), target, coalesce(key, ''),
                idempotency_key, parent, lower(on_success collate "C"), lower(on_dead collate "C"),
                url, method, headers, traceparent, content_type, coalesce(body, '')
            from (
                select unnest(fresh) as is_fresh, unnest(ids) as id, unnest(dues) as due_at, unnest(nonces) as nonce,
                    unnest(attempt_limits) as max_attempts, unnest(priorities) as priority, unnest(names) as target,
                    unnest(keys) as key, unnest(idempotency_keys) as idempotency_key, unnest(parents) as parent,
                    unnest(on_successes) as on_success, unnest(on_deads) as on_dead,
                    unnest(urls) as url, unnest(methods) as method, unnest(header_sets) as headers,
                    unnest(traceparents) as traceparent, unnest(content_types) as content_type, unnest(bodies) as body
            ) job
            where is_fresh
            returning id, coalesce(run_at, created_at) as due_at, octet_length(body) as body_size, priority, target, key
        ), queued as (
            insert into sluice.queue (job_id, due_at, body_size, priority, target, key)
            select * from stored
        )
        insert into sluice.arrivals (target, key, priority, first_due, first_job, last_due)
        select target, key, priority, min(due_at), min(id), max(due_at) from stored group by target, key, priority;

        exit when fresh = unsettled;

        for i in 1 .. total loop
            if unsettled[i] and not fresh[i] then
                select j.id, j.nonce,
                    (j.url, j.method, j.body) is not distinct from (urls[i], methods[i], coalesce(bodies[i], '')) as same,
                    sluice.job_state((select f.state from sluice.finished f where f.job_id = k.job_id), q.owner, q.due_at) as state
                into earlier
                from sluice.idempotency_keys k
                left join lateral (select * from sluice.jobs where id = k.job_id limit 1) j on true
                left join lateral (select * from sluice.queue where job_id = k.job_id limit 1) q on true
                where k.target = names[i] and k.key = idempotency_keys[i];
                continue when not found;
                -- A job that was meant for a deleted target of this name keeps no key.
                if earlier.id <= (select t.last_orphan from sluice.targets t where t.name = names[i]) then
                    perform sluice.free_keys(array[earlier.id]);
                    continue;
                end if;
                if not earlier.same then
                    raise using errcode = '23505', detail = 'job ' || i, message = format(
                        'idempotency_key: %s was used for a job with another url, method or body',
                        sluice.quoted(idempotency_keys[i]));
                end if;
                ids[i] := earlier.id;
                nonces[i] := earlier.nonce;
                states[i] := earlier.state;
            end if;
            unsettled[i] := false;
        end loop;
        exit when true <> all (unsettled);
    end loop;

    for i in 1 .. total loop
        id := sluice.job_ref(ids[i], nonces[i]);
        state := coalesce(states[i], case when dues[i] > moment then 'scheduled' else 'ready' end);
        duplicate := states[i] is not null;
        new_target := new_targets[i];
        return next;
    end loop;
end $$;


CREATE FUNCTION sluice.is_ipv6(address text) RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE
    AS $_$
begin
    return address ~ '(::|:[0-9a-f]+|:[0-9]+(\.[0-9]+){3})$' and address::inet is not null;
exception when invalid_text_representation then
    return false;
end $_$;


CREATE FUNCTION sluice.job_ref(id bigint, nonce uuid) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN ('job_'::text || encode((int8send(id) || uuid_send(nonce)), 'hex'::text));


CREATE FUNCTION sluice.job_state(finished text, owner bigint, due_at timestamp with time zone) RETURNS text
    LANGUAGE sql
    RETURN CASE WHEN (finished IS NOT NULL) THEN finished WHEN (owner IS NOT NULL) THEN 'running'::text WHEN (due_at > clock_timestamp()) THEN 'scheduled'::text ELSE 'ready'::text END;


CREATE FUNCTION sluice.options_fault(url text, method text, headers jsonb, content_type text, delay interval, run_at timestamp with time zone, priority bigint, key text, idempotency_key text, max_attempts bigint, parent text) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $_$
declare
    fault text;
begin
    if content_type !~ '^[\u0021-\u007e][\u0020-\u007e]*$' or length(content_type) > 255 then
        return 'content_type: must be 1 to 255 printable ASCII characters';
    end if;
    if num_nonnulls(url, method, headers, delay, run_at, priority, key, idempotency_key, max_attempts, parent) = 0 then
        return null;
    end if;
    if url is not null then
        fault := sluice.url_fault(url);
    end if;
    if headers is not null then
        fault := coalesce(fault, sluice.headers_fault(headers));
    end if;
    return coalesce(fault, case
        when upper(method collate "C") not in ('GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS') then
            format('method: %s is not one of GET, HEAD, POST, PUT, PATCH, DELETE, OPTIONS', sluice.quoted(method))
        when delay is not null and run_at is not null then 'delay, run_at: give one of them, not both'
        when delay < interval '0' then 'delay: must not be negative'
        when delay > interval '3653 days' then 'delay: must be at most 10 years'
        when run_at > statement_timestamp() + interval '3653 days' then 'run_at: must be at most 10 years ahead'
        when priority not between -100 and 100 then format('priority: %s is not between -100 and 100', priority)
        when octet_length(key) > 255 then 'key: is longer than 255 bytes'
        when idempotency_key = '' then 'idempotency_key: is empty; leave it out if the job has none'
        when octet_length(idempotency_key) > 255 then 'idempotency_key: is longer than 255 bytes'
        when max_attempts not between 1 and 10000 then format('max_attempts: %s is not between 1 and 10000', max_attempts)
        when parent !~ '^job_[0-9a-f]{48}$' then format('parent: %s is not a job id', sluice.quoted(parent))
    end);
end $_$;


CREATE FUNCTION sluice.origin(url text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE
    AS $_$
declare
    part constant text[] := regexp_match(lower(url collate "C"),
        '^(https?)://([a-z0-9._-]+|\[[0-9a-f:.]+\])(?::([0-9]{1,5}))?(?:[/?#]|$)');
    port constant integer := part[3];
begin
    if port not between 1 and 65535 then
        return null;
    end if;
    if part[2] like '[%' then
        if not sluice.is_ipv6(btrim(part[2], '[]')) then
            return null;
        end if;
    end if;
    return part[1] || ':' || part[2]
        || coalesce(':' || nullif(port, case part[1] when 'http' then 80 else 443 end)::text, '');
end $_$;


CREATE FUNCTION sluice.queue_depth(settled boolean, OUT unfinished bigint, OUT backlog bigint, OUT paused bigint, OUT exact boolean, OUT oldest_due timestamp with time zone, OUT oldest_target text) RETURNS record
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET lock_timeout TO '10ms'
    AS $$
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
            min(due_at) filter (where owner is null and due_at <= now()) as since,
            (select t.paused from sluice.targets t where t.name = seen.target) is true as is_paused
        from seen
        group by target
    )
    select coalesce(sum(jobs), 0), coalesce(sum(due), 0), coalesce(sum(due) filter (where is_paused), 0),
        min(since) filter (where not is_paused),
        (array_agg(target order by since) filter (where not is_paused and since is not null))[1]
    into unfinished, backlog, paused, oldest_due, oldest_target
    from by_target;
exception when lock_not_available then
    exact := null;
end $$;


CREATE FUNCTION sluice.quoted(value text) RETURNS text
    LANGUAGE sql STABLE
    RETURN (to_json(CASE WHEN (length(value) > 64) THEN ("left"(value, 64) || '...'::text) ELSE value END))::text;


CREATE FUNCTION sluice.route(target text, url text, method text, OUT name text, OUT missing boolean, OUT fault text, OUT code text) RETURNS record
    LANGUAGE plpgsql STABLE
    AS $$
declare
    settings jsonb;
begin
    name := coalesce(lower(target collate "C"), 'auto:' || sluice.origin(url));
    select t.settings into settings from sluice.targets t where t.name = route.name and not t.deleted;
    missing := not found;
    code := '22023';

    if target is null then
        fault := case
            when url is null then 'target, url: give one of them'
            when name is null then 'url: must begin with http:// or https:// and a host name in ASCII, such as https://example.com/hook'
            when length(name) > 255 then 'url: its host name is too long; make a target for it'
        end;
    elsif missing then
        code := '23503';
        fault := format('target: there is no target %s', sluice.quoted(name));
    elsif url is null and method is null then
        return;
    elsif name not like 'auto:%' and not (settings ->> 'allow_overrides')::boolean then
        fault := format('%s: target %s does not allow overrides; set allow_overrides on it',
            case when url is null then 'method' else 'url' end, sluice.quoted(name));
    elsif url ~ '^([^/?#]*:|//)' and sluice.origin(settings ->> 'url') is distinct from
        sluice.origin(case when url like '//%' then split_part(settings ->> 'url', '//', 1) else '' end || url) then
        fault := format('url: must keep the scheme, host and port of target %s', sluice.quoted(name));
    end if;
end $$;


CREATE FUNCTION sluice.run_schedule(schedule text, OUT job text, OUT fault text) RETURNS record
    LANGUAGE plpgsql
    AS $$
declare
    s      sluice.schedules;
    detail text;
begin
    select * into strict s from sluice.schedules where name = schedule;
    select id into job from sluice.insert_jobs(
        targets => array[s.target], urls => array[s.url], methods => array[s.method], header_sets => array[s.headers],
        content_types => array[s.content_type], bodies => array[s.body], delays => array[s.delay], run_ats => null,
        priorities => array[s.priority], keys => array[s.key], idempotency_keys => null,
        attempt_limits => array[s.max_attempts], parents => array[s.parent], traceparents => null,
        on_successes => array[s.on_success], on_deads => array[s.on_dead]);
exception when data_exception or integrity_constraint_violation or program_limit_exceeded or plpgsql_error then
    get stacked diagnostics detail = pg_exception_detail;
    fault := case detail
        when 'job 1' then 'job.' || regexp_replace(sqlerrm, '^([a-z_]+), ', E'\\1, job.')
        -- Another's message may quote a header.
        else 'job: the database refused it with SQLSTATE ' || sqlstate
    end;
end $$;


CREATE FUNCTION sluice.table_size(relation oid) RETURNS bigint
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET lock_timeout TO '10ms'
    AS $$
begin
    return pg_total_relation_size(relation);
exception when lock_not_available then
    return null;
end $$;


CREATE FUNCTION sluice.tick(names text[], versions bigint[], nexts timestamp with time zone[], faults text[]) RETURNS integer
    LANGUAGE plpgsql
    AS $$
declare
    run   record;
    moved integer := 0;
begin
    for i in 1 .. cardinality(names) loop
        perform from sluice.timers where schedule = names[i] and version = versions[i] for update skip locked;
        continue when not found;
        if faults[i] is null then
            run := sluice.run_schedule(names[i]);
            update sluice.timers
            set version = default, next_run_at = nexts[i], due_at = nexts[i], last_error = run.fault,
                last_job = coalesce(run.job, last_job),
                last_run_at = case when run.job is null then last_run_at else clock_timestamp() end
            where schedule = names[i] and version = versions[i];
        else
            update sluice.timers set version = default, due_at = nexts[i], last_error = faults[i]
            where schedule = names[i] and version = versions[i];
        end if;
        moved := moved + 1;
    end loop;
    return moved;
end $$;


CREATE FUNCTION sluice.url_fault(url text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE
    AS $$
begin
    return case
        when url = '' then 'url: is empty'
        when octet_length(url) > 8192 then 'url: is longer than 8192 bytes'
        when url ~ '[\u0001-\u0020\u007f]' then 'url: has a space or a control character; percent-encode it'
        when url ~ '%(?![0-9a-fA-F]{2})' then 'url: has a % without two hex digits after it; write %25'
        when url ~ '^[^/?#]*//[^/?#]*@' then 'url: has a user name or password; send an Authorization header instead'
    end;
end $$;


CREATE VIEW sluice.advisory_locks AS
 SELECT (((pg_locks.classid)::bigint << 32) | (pg_locks.objid)::bigint) AS key,
    pg_locks.pid,
    pg_locks.granted
   FROM pg_locks
  WHERE ((pg_locks.locktype = 'advisory'::text) AND (pg_locks.objsubid = 1) AND (pg_locks.database = ( SELECT pg_database.oid
           FROM pg_database
          WHERE (pg_database.datname = current_database()))));


SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE sluice.arrivals (
    xid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    first_due timestamp with time zone NOT NULL,
    first_job bigint NOT NULL,
    last_due timestamp with time zone NOT NULL,
    priority smallint NOT NULL,
    target text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C"
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='10000', autovacuum_vacuum_cost_delay='0', vacuum_truncate=off);

ALTER TABLE ONLY sluice.arrivals REPLICA IDENTITY FULL;


CREATE TABLE sluice.attempts (
    job_id bigint NOT NULL,
    started_at timestamp with time zone NOT NULL,
    duration_us bigint NOT NULL,
    number integer NOT NULL,
    status smallint,
    interrupted boolean NOT NULL,
    error text,
    response bytea
)
WITH (autovacuum_vacuum_scale_factor='0.1', autovacuum_vacuum_cost_limit='1000', vacuum_truncate=off, toast.autovacuum_vacuum_scale_factor='0.1', toast.autovacuum_vacuum_cost_limit='1000', toast.vacuum_truncate=off);

ALTER TABLE ONLY sluice.attempts REPLICA IDENTITY FULL;


CREATE TABLE sluice.budget_actions (
    budget text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    action text NOT NULL,
    reason text NOT NULL,
    result text NOT NULL,
    pid integer NOT NULL,
    began timestamp with time zone NOT NULL,
    query_start timestamp with time zone NOT NULL,
    role text NOT NULL,
    application_name text NOT NULL,
    tags jsonb NOT NULL
);


CREATE TABLE sluice.budgets (
    name text NOT NULL COLLATE pg_catalog."C",
    owner text COLLATE pg_catalog."C",
    revision bigint NOT NULL,
    first_place bigint NOT NULL,
    match jsonb,
    max_concurrent integer,
    max_duration interval,
    mode text
);


ALTER TABLE sluice.budgets ALTER COLUMN revision ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME sluice.budgets_revision_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE UNLOGGED TABLE sluice.epoch (
    only_row boolean DEFAULT true NOT NULL,
    value uuid DEFAULT gen_random_uuid() NOT NULL,
    CONSTRAINT epoch_only_row_check CHECK (only_row)
);


CREATE VIEW sluice.current_epoch AS
 SELECT concat_ws('/'::text, epoch.value, epoch.tableoid, EXTRACT(epoch FROM pg_postmaster_start_time())) AS epoch
   FROM sluice.epoch
  WHERE epoch.only_row;


CREATE TABLE sluice.dispatchers (
    id bigint NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    first_claim bigint DEFAULT 0 NOT NULL,
    read_below xid8,
    epoch text,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    version text NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='200', vacuum_truncate=off);


CREATE TABLE sluice.finished (
    job_id bigint NOT NULL,
    finished_at timestamp with time zone NOT NULL,
    state text NOT NULL COLLATE pg_catalog."C",
    target text COLLATE pg_catalog."C"
)
WITH (autovacuum_vacuum_scale_factor='0.1', autovacuum_vacuum_cost_limit='1000', vacuum_truncate=off, toast.autovacuum_vacuum_scale_factor='0.1', toast.autovacuum_vacuum_cost_limit='1000', toast.vacuum_truncate=off);


CREATE TABLE sluice.governor (
    version bigint NOT NULL,
    holder bigint,
    role name,
    expires_at timestamp with time zone NOT NULL
)
WITH (vacuum_truncate=off);


ALTER TABLE sluice.governor ALTER COLUMN version ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME sluice.governor_version_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE sluice.idempotency_keys (
    job_id bigint NOT NULL,
    target text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C"
)
WITH (autovacuum_vacuum_scale_factor='0.1', autovacuum_vacuum_cost_limit='1000', vacuum_truncate=off, toast.autovacuum_vacuum_scale_factor='0.1', toast.autovacuum_vacuum_cost_limit='1000', toast.vacuum_truncate=off);


CREATE TABLE sluice.jobs (
    id bigint NOT NULL,
    created_at timestamp with time zone NOT NULL,
    run_at timestamp with time zone,
    retried_at timestamp with time zone,
    nonce uuid NOT NULL,
    max_attempts integer,
    priority smallint NOT NULL,
    target text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    idempotency_key text COLLATE pg_catalog."C",
    parent text COLLATE pg_catalog."C",
    on_success text COLLATE pg_catalog."C",
    on_dead text COLLATE pg_catalog."C",
    url text,
    method text,
    headers jsonb,
    traceparent text,
    content_type text,
    body bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.1', autovacuum_vacuum_cost_limit='1000', vacuum_truncate=off, toast.autovacuum_vacuum_scale_factor='0.1', toast.autovacuum_vacuum_cost_limit='1000', toast.vacuum_truncate=off);


CREATE SEQUENCE sluice.job_ids
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER SEQUENCE sluice.job_ids OWNED BY sluice.jobs.id;


CREATE TABLE sluice.marks (
    xid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    until timestamp with time zone NOT NULL,
    empty_at timestamp with time zone,
    job_id bigint,
    status smallint,
    kind text NOT NULL COLLATE pg_catalog."C",
    target text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    CONSTRAINT marks_kind_check CHECK ((kind = ANY (ARRAY['target hold'::text, 'key hold'::text, 'rate'::text, 'cancel'::text])))
)
WITH (vacuum_truncate=off);

ALTER TABLE ONLY sluice.marks REPLICA IDENTITY FULL;


CREATE TABLE sluice.migrations (
    version integer NOT NULL,
    name text NOT NULL,
    oldest_program integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);


CREATE VIEW sluice.open_transactions AS
 SELECT pg_stat_activity.pid,
    pg_stat_activity.backend_start,
    pg_stat_activity.query_start,
    pg_stat_activity.state,
    pg_stat_activity.query,
    (pg_stat_activity.usename)::text AS role,
    pg_stat_activity.application_name,
    LEAST(pg_stat_activity.xact_start, pg_stat_activity.query_start) AS began,
    (pg_stat_activity.state = ANY (ARRAY['active'::text, 'fastpath function call'::text])) AS active,
    ((pg_stat_activity.backend_xmin IS NOT NULL) OR (pg_stat_activity.backend_xid IS NOT NULL)) AS holding
   FROM pg_stat_activity
  WHERE ((pg_stat_activity.datname = current_database()) AND (pg_stat_activity.backend_type = 'client backend'::text) AND (pg_stat_activity.xact_start IS NOT NULL) AND (pg_stat_activity.state <> ALL (ARRAY['idle'::text, 'disabled'::text])) AND (pg_stat_activity.wait_event IS DISTINCT FROM 'SyncRep'::text));


CREATE TABLE sluice.pulses (
    at timestamp with time zone NOT NULL,
    dispatcher bigint NOT NULL,
    span interval NOT NULL,
    oldest_due timestamp with time zone,
    claims integer NOT NULL,
    claimed integer NOT NULL,
    claim_us integer,
    succeeded integer NOT NULL,
    retried integer NOT NULL,
    died integer NOT NULL,
    interrupted integer NOT NULL,
    mean_delay_us bigint,
    open integer NOT NULL,
    max_open integer NOT NULL,
    oldest_target text COLLATE pg_catalog."C"
)
WITH (vacuum_truncate=off);


CREATE TABLE sluice.queue (
    job_id bigint NOT NULL,
    due_at timestamp with time zone NOT NULL,
    owner bigint,
    claim bigint,
    claimed_at timestamp with time zone,
    body_size integer NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    lapses smallint DEFAULT 0 NOT NULL,
    priority smallint NOT NULL,
    canceled boolean DEFAULT false NOT NULL,
    target text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C"
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_threshold='10000', autovacuum_vacuum_cost_delay='0', vacuum_truncate=off);


CREATE TABLE sluice.retention (
    version bigint DEFAULT 0 NOT NULL,
    taken_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    settled timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    probe_xid xid8 DEFAULT '0'::xid8 NOT NULL,
    probed_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    others_sure timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    others_next timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    dead_sure timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    dead_next timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    busy boolean DEFAULT false NOT NULL,
    epoch text
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='200', vacuum_truncate=off);


CREATE TABLE sluice.revisions (
    revision bigint NOT NULL,
    owner text NOT NULL COLLATE pg_catalog."C",
    digest bytea NOT NULL
);


CREATE TABLE sluice.samples (
    slot timestamp with time zone NOT NULL,
    at timestamp with time zone NOT NULL,
    xid bigint NOT NULL,
    horizon bigint NOT NULL,
    horizon_age interval NOT NULL,
    horizon_held interval NOT NULL,
    job_ids bigint NOT NULL,
    unfinished bigint,
    backlog bigint,
    paused bigint,
    oldest_due_age interval,
    exact boolean,
    transaction_id_age integer NOT NULL,
    dispatchers integer NOT NULL,
    targets_down integer NOT NULL,
    oldest_target text COLLATE pg_catalog."C",
    dead_tuples jsonb NOT NULL,
    table_bytes jsonb NOT NULL
)
WITH (vacuum_truncate=off);


CREATE TABLE sluice.schedules (
    name text NOT NULL COLLATE pg_catalog."C",
    owner text COLLATE pg_catalog."C",
    xid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    cron text DEFAULT ''::text NOT NULL,
    timezone text DEFAULT ''::text NOT NULL,
    shown bytea DEFAULT '\x'::bytea NOT NULL,
    target text,
    url text,
    method text,
    headers jsonb,
    content_type text,
    body bytea,
    delay interval,
    priority bigint,
    key text,
    max_attempts bigint,
    parent text,
    on_success text,
    on_dead text
);


CREATE TABLE sluice.settings (
    only_row boolean DEFAULT true NOT NULL,
    max_body bigint NOT NULL,
    CONSTRAINT settings_only_row_check CHECK (only_row)
);


CREATE TABLE sluice.shares (
    version bigint DEFAULT 0 NOT NULL,
    xid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    last_start timestamp with time zone,
    target text NOT NULL COLLATE pg_catalog."C",
    holders jsonb DEFAULT '{}'::jsonb NOT NULL,
    outage jsonb
)
WITH (autovacuum_vacuum_scale_factor='0.2', autovacuum_vacuum_threshold='200', vacuum_truncate=off);


CREATE TABLE sluice.target_use (
    at timestamp with time zone NOT NULL,
    dispatcher bigint NOT NULL,
    targets jsonb NOT NULL
)
WITH (vacuum_truncate=off);


CREATE TABLE sluice.targets (
    name text NOT NULL COLLATE pg_catalog."C",
    settings jsonb DEFAULT '{}'::jsonb NOT NULL,
    secret text DEFAULT ''::text NOT NULL,
    old_secrets jsonb DEFAULT '[]'::jsonb NOT NULL,
    paused boolean DEFAULT false NOT NULL,
    deleted boolean NOT NULL,
    last_orphan bigint DEFAULT 0 NOT NULL,
    clearings bigint DEFAULT 0 NOT NULL,
    xid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    owner text COLLATE pg_catalog."C",
    retired_at timestamp with time zone
);


CREATE TABLE sluice.timers (
    version bigint NOT NULL,
    next_run_at timestamp with time zone,
    due_at timestamp with time zone,
    last_run_at timestamp with time zone,
    schedule text NOT NULL COLLATE pg_catalog."C",
    last_job text,
    last_error text
)
WITH (autovacuum_vacuum_scale_factor='0.2', autovacuum_vacuum_threshold='200', vacuum_truncate=off);


ALTER TABLE sluice.timers ALTER COLUMN version ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME sluice.timers_version_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


COPY sluice.arrivals (xid, first_due, first_job, last_due, priority, target, key) FROM stdin;
755	2026-12-29 16:13:08.503969+00	4	2026-12-29 16:13:08.503969+00	-5	ep_2abcde	Tenant 7
757	2026-12-29 16:13:08.525731+00	5	2026-12-29 16:13:08.525731+00	0	ep_2abcde	
760	2026-12-29 16:13:08.542757+00	6	2026-12-29 16:13:08.542757+00	0	ep_2abcde	
761	2026-12-29 16:13:08.558452+00	7	2026-12-29 16:13:08.558452+00	0	ep_2abcde	
767	2026-12-29 16:13:08.662439+00	8	2026-12-29 16:13:08.662439+00	0	ep_2abcde	k
769	2026-12-29 16:13:08.721134+00	9	2026-12-29 16:13:08.721134+00	0	auto:http:127.0.0.1:38115	
772	2026-12-29 16:13:08.746965+00	10	2026-12-29 16:13:08.746965+00	0	ep_2abcde	
778	2026-12-29 16:13:08.787928+00	11	2026-12-29 16:13:08.787928+00	0	alerts	k
779	2026-12-29 16:13:08.765901+00	12	2026-12-29 16:13:08.765901+00	0	ep_2abcde	
785	2026-12-29 16:13:08.9548+00	13	2026-12-29 16:13:08.9548+00	0	alerts	
789	2026-12-29 16:13:09.038333+00	14	2026-12-29 16:13:09.038333+00	0	ep_2abcde	
792	2026-12-29 16:13:09.085089+00	15	2026-12-29 16:13:09.085089+00	0	alerts	
794	2026-12-29 16:13:09.144803+00	16	2026-12-29 16:13:09.144803+00	0	ep_2abcde	
798	2026-12-29 16:13:09.185404+00	17	2026-12-29 16:13:09.185404+00	0	alerts	
800	2026-12-29 16:13:09.211954+00	16	2026-12-29 16:13:09.211954+00	0	ep_2abcde	
804	2026-12-29 16:13:09.229868+00	18	2026-12-29 16:13:09.229868+00	0	alerts	
806	2027-01-05 16:13:09.239058+00	19	2027-01-05 16:13:09.239058+00	0	ep_2abcde	
811	2027-01-05 16:13:09.281157+00	20	2027-01-05 16:13:09.281157+00	0	deleted	
815	2026-12-29 16:13:09.349494+00	22	2026-12-29 16:13:09.349494+00	0	limited	hourly
830	2026-12-29 16:13:18.038999+00	23	2026-12-29 16:13:18.038999+00	3	alerts	ticks
832	2026-12-29 16:13:18.112379+00	24	2026-12-29 16:13:18.112379+00	0	ep_2abcde	
834	2026-12-29 16:13:18.120022+00	25	2026-12-29 16:13:18.120022+00	0	busy	
835	2026-12-29 16:13:18.130726+00	26	2026-12-29 16:13:18.130726+00	0	down	
836	2026-12-29 16:13:18.136171+00	27	2026-12-29 16:13:18.136171+00	0	down	
838	2026-12-29 16:13:18.142026+00	28	2026-12-29 16:13:18.142026+00	0	down	
839	2026-12-29 16:13:18.14447+00	29	2026-12-29 16:13:18.14447+00	0	down	
840	2026-12-29 16:13:18.148866+00	30	2026-12-29 16:13:18.148866+00	0	down	
841	2026-12-29 16:13:18.153362+00	31	2026-12-29 16:13:18.153362+00	0	down	
842	2026-12-29 16:13:18.155831+00	32	2026-12-29 16:13:18.155831+00	0	down	
843	2026-12-29 16:13:18.157288+00	33	2026-12-29 16:13:18.157288+00	0	down	
844	2026-12-29 16:13:18.171403+00	34	2026-12-29 16:13:18.171403+00	0	down	
847	2026-12-29 16:13:18.187661+00	35	2026-12-29 16:13:18.187661+00	0	down	
848	2026-12-29 16:13:18.193875+00	36	2026-12-29 16:13:18.193875+00	0	down	
850	2026-12-29 16:13:18.197268+00	37	2026-12-29 16:13:18.197268+00	0	down	
855	2026-12-29 17:13:18.237585+00	25	2026-12-29 17:13:18.237585+00	0	busy	
855	2026-12-30 19:00:13.5495+00	24	2026-12-30 19:00:13.5495+00	0	ep_2abcde	
858	2026-12-29 16:13:19.492806+00	26	2026-12-29 16:13:19.492806+00	0	down	
862	2026-12-29 16:13:19.369806+00	27	2026-12-29 16:13:19.369806+00	0	down	
864	2026-12-29 16:13:19.186002+00	28	2026-12-29 16:13:19.202554+00	0	down	
866	2026-12-29 16:13:19.253688+00	30	2026-12-29 16:13:19.532312+00	0	down	
867	2026-12-29 16:13:19.515978+00	33	2026-12-29 16:13:19.515978+00	0	down	
868	2026-12-29 16:13:18.187661+00	35	2026-12-29 16:13:18.187661+00	0	down	
868	2026-12-29 16:13:19.590373+00	34	2026-12-29 16:13:19.590373+00	0	down	
870	2026-12-29 16:13:18.457753+00	38	2026-12-29 16:13:18.457753+00	0	ep_2abcde	
871	2026-12-29 16:13:18.193875+00	36	2026-12-29 16:13:18.197268+00	0	down	
874	2026-12-29 16:13:18.474122+00	39	2026-12-29 16:13:18.474122+00	0	ep_2abcde	
876	2026-12-29 16:13:18.479944+00	40	2026-12-29 16:13:18.479944+00	0	ordered	hang
878	2026-12-29 16:13:18.497471+00	41	2026-12-29 16:13:18.497471+00	0	ordered	fail
880	2026-12-29 16:13:18.523713+00	42	2026-12-29 16:13:18.523713+00	1	ordered	hang
882	2026-12-29 16:13:18.52796+00	43	2026-12-29 16:13:18.52796+00	1	ordered	fail
883	2026-12-29 16:13:18.534866+00	44	2026-12-29 16:13:18.534866+00	2	ordered	hang
884	2026-12-29 16:13:18.537773+00	45	2026-12-29 16:13:18.537773+00	2	ordered	fail
886	2026-12-29 16:13:18.550596+00	46	2026-12-29 16:13:18.550596+00	3	ordered	hang
887	2026-12-29 16:13:18.553499+00	47	2026-12-29 16:13:18.553499+00	3	ordered	fail
889	2026-12-29 16:13:26.879107+00	41	2026-12-29 16:13:26.879107+00	0	ordered	fail
893	2026-12-29 16:13:32.559111+00	48	2026-12-29 16:13:32.559111+00	-5	ep_2abcde	Tenant 7
895	2026-12-29 16:13:32.5709+00	49	2026-12-29 16:13:32.5709+00	0	ep_2abcde	
897	2026-12-29 16:13:32.582596+00	50	2026-12-29 16:13:32.582596+00	0	ep_2abcde	
899	2026-12-29 16:13:32.58819+00	51	2026-12-29 16:13:32.58819+00	0	ep_2abcde	
900	2026-12-29 16:13:32.595641+00	52	2026-12-29 16:13:32.595641+00	0	ep_2abcde	k
901	2026-12-29 16:13:32.598692+00	53	2026-12-29 16:13:32.598692+00	0	auto:http:127.0.0.1:38115	
902	2026-12-29 16:13:32.602554+00	54	2026-12-29 16:13:32.602554+00	0	ep_2abcde	
903	2026-12-29 16:13:32.604552+00	55	2026-12-29 16:13:32.604552+00	0	ep_2abcde	
904	2027-01-28 16:13:32.606571+00	56	2027-01-28 16:13:32.606571+00	0	ep_2abcde	
905	2026-12-29 16:13:32.614212+00	57	2026-12-29 16:13:32.614212+00	0	paused	
906	2026-12-29 16:13:32.618499+00	58	2026-12-29 16:13:32.618499+00	0	busy	
907	2026-12-29 16:13:32.626219+00	59	2026-12-29 16:13:32.626219+00	0	limited	hourly
909	2026-12-29 16:13:32.641085+00	60	2026-12-29 16:13:32.641085+00	0	retiring	
\.


COPY sluice.attempts (job_id, started_at, duration_us, number, status, interrupted, error, response) FROM stdin;
5	2026-12-29 16:13:08.61402+00	6203	1	200	f	\N	\\x646f6e65
6	2026-12-29 16:13:08.614065+00	6291	1	200	f	\N	\\x646f6e65
7	2026-12-29 16:13:08.606393+00	13932	1	200	f	\N	\\x646f6e65
4	2026-12-29 16:13:08.6163+00	20837	1	200	f	\N	\\x646f6e65
8	2026-12-29 16:13:08.763503+00	11720	1	200	f	\N	\\x646f6e65
9	2026-12-29 16:13:08.768231+00	6935	1	200	f	\N	\\x646f6e65
10	2026-12-29 16:13:08.76844+00	6672	1	200	f	\N	\\x646f6e65
11	2026-12-29 16:13:08.840036+00	3509	1	200	f	\N	\\x646f6e65
12	2026-12-29 16:13:08.877923+00	499	1	200	f	\N	\\x646f6e65
13	2026-12-29 16:13:08.999431+00	4049	1	200	f	\N	\\x646f6e65
14	2026-12-29 16:13:09.063508+00	1239	1	410	f	\N	\\x00fffe
15	2026-12-29 16:13:09.111477+00	36898	1	200	f	\N	\\x646f6e65
16	2026-12-29 16:13:09.176553+00	617	1	500	f	\N	\\x6e6f2073756368206f726465723a205a6fc3ab0a
17	2026-12-29 16:13:09.207496+00	587	1	200	f	\N	\\x646f6e65
16	2026-12-29 16:13:09.22329+00	729	1	500	f	\N	\\x6e6f2073756368206f726465723a205a6fc3ab0a
18	2026-12-29 16:13:09.246839+00	1616	1	200	f	\N	\\x646f6e65
22	2026-12-29 16:13:09.371163+00	15421	1	200	f	\N	\\x646f6e65
23	2026-12-29 16:13:18.222318+00	7351	1	200	f	\N	\\x646f6e65
24	2026-12-29 16:13:18.228767+00	8620	1	500	f	\N	\\x6e6f2073756368206f726465723a205a6fc3ab0a
25	2026-12-29 16:13:18.230589+00	6996	1	429	f	\N	\N
26	2026-12-29 16:13:18.312418+00	3343	1	503	f	\N	\N
27	2026-12-29 16:13:18.352031+00	786	1	503	f	\N	\N
28	2026-12-29 16:13:18.355621+00	1567	1	503	f	\N	\N
29	2026-12-29 16:13:18.357294+00	4910	1	503	f	\N	\N
30	2026-12-29 16:13:18.366879+00	6515	1	503	f	\N	\N
31	2026-12-29 16:13:18.373444+00	1671	1	503	f	\N	\N
32	2026-12-29 16:13:18.379765+00	8741	1	503	f	\N	\N
33	2026-12-29 16:13:18.388492+00	14867	1	503	f	\N	\N
34	2026-12-29 16:13:18.403858+00	33919	1	503	f	\N	\N
35	2026-12-29 16:13:18.442466+00	600	1	503	t	\N	\N
41	2026-12-29 16:13:18.579818+00	17400	1	500	f	\N	\\x6e6f2073756368206f726465723a205a6fc3ab0a
\.


COPY sluice.budget_actions (budget, number, at, action, reason, result, pid, began, query_start, role, application_name, tags) FROM stdin;
reports	1	2026-12-29 16:13:10.71499+00	cancel	max_duration	done	20436	2026-12-29 16:13:09.402943+00	2026-12-29 16:13:09.402943+00	postgres		{"action": "report"}
\.


COPY sluice.budgets (name, owner, revision, first_place, match, max_concurrent, max_duration, mode) FROM stdin;
exports	apply	2	-4416446945003928576	{"application_name": "exporter"}	\N	00:10:00	warn
reports	\N	4	3309399784968868864	{"tags": {"action": "report"}}	2	00:00:01	enforce
\.


COPY sluice.dispatchers (id, expires_at, first_claim, read_below, epoch, started_at, version) FROM stdin;
5106320819785214	2026-12-29 16:13:32.472845+00	0	829	d3f9ae83-2700-45e9-95c7-126688ec5e7a/16401/1798560760.200831	2026-12-29 16:13:08.406293+00	dev
\.


COPY sluice.epoch (only_row, value) FROM stdin;
t	d3f9ae83-2700-45e9-95c7-126688ec5e7a
\.


COPY sluice.finished (job_id, finished_at, state, target) FROM stdin;
5	2026-12-29 16:13:08.627442+00	succeeded	\N
6	2026-12-29 16:13:08.627442+00	succeeded	\N
7	2026-12-29 16:13:08.627442+00	succeeded	\N
4	2026-12-29 16:13:08.655693+00	succeeded	\N
8	2026-12-29 16:13:08.780365+00	succeeded	\N
9	2026-12-29 16:13:08.780365+00	succeeded	\N
10	2026-12-29 16:13:08.780365+00	succeeded	\N
11	2026-12-29 16:13:08.851599+00	succeeded	\N
12	2026-12-29 16:13:08.8863+00	succeeded	\N
13	2026-12-29 16:13:09.008678+00	succeeded	\N
14	2026-12-29 16:13:09.070785+00	dead	ep_2abcde
15	2026-12-29 16:13:09.166179+00	succeeded	\N
17	2026-12-29 16:13:09.214135+00	succeeded	\N
16	2026-12-29 16:13:09.229415+00	dead	ep_2abcde
19	2026-12-29 16:13:09.250829+00	canceled	ep_2abcde
18	2026-12-29 16:13:09.254606+00	succeeded	\N
20	2026-12-29 16:13:09.329802+00	canceled	deleted
22	2026-12-29 16:13:09.39258+00	succeeded	\N
23	2026-12-29 16:13:18.235697+00	succeeded	\N
\.


COPY sluice.governor (version, holder, role, expires_at) FROM stdin;
3	7180492179647721304	postgres	2026-12-29 16:13:25.560121+00
\.


COPY sluice.idempotency_keys (job_id, target, key) FROM stdin;
4	ep_2abcde	succeeded json
5	ep_2abcde	succeeded text
6	ep_2abcde	succeeded bytes
7	ep_2abcde	succeeded empty
8	ep_2abcde	succeeded callback
12	ep_2abcde	succeeded sql
16	ep_2abcde	dead twice
48	ep_2abcde	waiting json
49	ep_2abcde	waiting text
50	ep_2abcde	waiting bytes
51	ep_2abcde	waiting empty
52	ep_2abcde	waiting callback
55	ep_2abcde	waiting sql
\.


COPY sluice.jobs (id, created_at, run_at, retried_at, nonce, max_attempts, priority, target, key, idempotency_key, parent, on_success, on_dead, url, method, headers, traceparent, content_type, body) FROM stdin;
4	2026-12-29 16:13:08.503969+00	\N	\N	806194db-b53d-41d8-8153-5aadc61f4a90	3	-5	ep_2abcde	Tenant 7	succeeded json	\N	\N	\N	\N	\N	{"X-Job": "job secret"}	\N	application/json	\\x7b20226e616d65223a225a6fc3ab222c2020226e223a20312e30207d
5	2026-12-29 16:13:08.525731+00	\N	\N	c9d7d9fb-bb89-4808-bad9-df4284921804	\N	0	ep_2abcde		succeeded text	\N	\N	\N	/other?a=1&b=%2F	PATCH	\N	\N	text/plain; charset=utf-8	\\x74616209616e645c736c6173680d0a
6	2026-12-29 16:13:08.542757+00	\N	\N	a2ed1334-3d42-48df-a17a-ad952f78c0ee	\N	0	ep_2abcde		succeeded bytes	\N	\N	\N	\N	\N	\N	\N	image/png	\\x00ff0a5c
7	2026-12-29 16:13:08.558452+00	\N	\N	1ba2586d-c95d-4cfd-8e96-6bcac77d9eef	\N	0	ep_2abcde		succeeded empty	\N	\N	\N	\N	GET	\N	\N	\N	\\x
8	2026-12-29 16:13:08.662439+00	\N	\N	40ed9d2e-0633-402d-8dc4-6b239e845c59	\N	0	ep_2abcde	k	succeeded callback	\N	alerts	\N	\N	\N	\N	\N	application/json	\\x31
9	2026-12-29 16:13:08.721134+00	\N	\N	c0602fc7-b612-46e9-ada3-e51cb51295b3	\N	0	auto:http:127.0.0.1:38115		\N	\N	\N	\N	http://127.0.0.1:38115/automatic?x=1	\N	\N	\N	application/json	\\x5b312c20325d
10	2026-12-29 16:13:08.746965+00	\N	\N	a07d0180-1d00-4a8d-94f2-e2a0c059bed1	\N	0	ep_2abcde		\N	\N	\N	\N	\N	\N	\N	00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01	text/csv	\\x612c620d0a
11	2026-12-29 16:13:08.787928+00	\N	\N	33378ba0-02fc-4dc7-bbe2-3f568be0bced	\N	0	alerts	k	\N	job_000000000000000840ed9d2e0633402d8dc46b239e845c59			\N	\N	\N	\N	application/json	\\x7b226964223a226a6f625f303030303030303030303030303030383430656439643265303633333430326438646334366232333965383435633539222c22746172676574223a2265705f326162636465222c227374617465223a22737563636565646564222c22617474656d707473223a312c22737461747573223a3230302c226572726f72223a6e756c6c2c22726573706f6e73655f626173653634223a225a4739755a513d3d222c22726573706f6e73655f7472756e6361746564223a66616c73657d
12	2026-12-29 16:13:08.765901+00	\N	\N	ae3d2eca-e6b3-4ccd-977b-8fee2142f206	\N	0	ep_2abcde		succeeded sql	\N	\N	\N	\N	\N	\N	\N	application/json	\\x7b226f72646572223a2034327d
13	2026-12-29 16:13:08.9548+00	\N	\N	631a9fda-16bd-46d7-9b35-cdee4ad3f532	\N	0	alerts		\N	job_0000000000000004806194dbb53d41d881535aadc61f4a90	\N	\N	\N	\N	\N	\N	\N	\\x
14	2026-12-29 16:13:09.038333+00	\N	\N	11cd4c92-6fb0-42e4-bbf7-6e7aa63b1990	\N	0	ep_2abcde		\N	\N	\N	\N	/gone	\N	\N	\N	application/json	\\x32
15	2026-12-29 16:13:09.085089+00	\N	\N	c4ccc68f-3fdb-4fd7-9859-22a004920680	\N	0	alerts		\N	job_000000000000000e11cd4c926fb042e4bbf76e7aa63b1990			\N	\N	\N	\N	application/json	\\x7b226964223a226a6f625f303030303030303030303030303030653131636434633932366662303432653462626637366537616136336231393930222c22746172676574223a2265705f326162636465222c227374617465223a2264656164222c22617474656d707473223a312c22737461747573223a3431302c226572726f72223a6e756c6c2c22726573706f6e73655f626173653634223a2241502f2b222c22726573706f6e73655f7472756e6361746564223a66616c73657d
17	2026-12-29 16:13:09.185404+00	\N	\N	c6148226-c6f1-4099-9d71-c6a0b2305c73	\N	0	alerts		\N	job_0000000000000010a1488b38a3814a5cb8e939bbefe8f329			\N	\N	\N	\N	application/json	\\x7b226964223a226a6f625f303030303030303030303030303031306131343838623338613338313461356362386539333962626566653866333239222c22746172676574223a2265705f326162636465222c227374617465223a2264656164222c22617474656d707473223a312c22737461747573223a3530302c226572726f72223a6e756c6c2c22726573706f6e73655f626173653634223a22626d38676333566a61434276636d526c636a6f67576d2f4471776f3d222c22726573706f6e73655f7472756e6361746564223a66616c73657d
16	2026-12-29 16:13:09.144803+00	\N	2026-12-29 16:13:09.211954+00	a1488b38-a381-4a5c-b8e9-39bbefe8f329	1	0	ep_2abcde		dead twice	\N	\N	\N	/fail	\N	\N	\N	\N	\\x
18	2026-12-29 16:13:09.229868+00	\N	\N	d2c9aa0b-c5cf-42cd-ac64-499d4eb7800f	\N	0	alerts		\N	job_0000000000000010a1488b38a3814a5cb8e939bbefe8f329			\N	\N	\N	\N	application/json	\\x7b226964223a226a6f625f303030303030303030303030303031306131343838623338613338313461356362386539333962626566653866333239222c22746172676574223a2265705f326162636465222c227374617465223a2264656164222c22617474656d707473223a312c22737461747573223a3530302c226572726f72223a6e756c6c2c22726573706f6e73655f626173653634223a22626d38676333566a61434276636d526c636a6f67576d2f4471776f3d222c22726573706f6e73655f7472756e6361746564223a66616c73657d
19	2026-12-29 16:13:09.239058+00	2027-01-05 16:13:09.239058+00	\N	52119c6a-81af-4d18-8b72-09fd1095b773	\N	0	ep_2abcde		\N	\N	\N	\N	\N	\N	\N	\N	application/json	\\x33
20	2026-12-29 16:13:09.281157+00	2027-01-05 16:13:09.281157+00	\N	85040162-de2c-4890-a8ce-42a6a01aab53	\N	0	deleted		\N	\N	\N	\N	\N	\N	\N	\N	\N	\\x
22	2026-12-29 16:13:09.349494+00	\N	\N	5ca4fdf4-348d-4bb5-bef8-cdc841bbce5a	\N	0	limited	hourly	\N	\N	\N	\N	\N	\N	\N	\N	\N	\\x
23	2026-12-29 16:13:18.038999+00	\N	\N	2b62f46a-8c4f-418d-be1b-5b835978f4ef	\N	3	alerts	ticks	\N	\N	\N	\N	\N	\N	{"X-Key": "schedule secret"}	\N	application/json	\\x7b227469636b223a2020747275657d
24	2026-12-29 16:13:18.112379+00	\N	\N	717815dd-4148-44cc-b3a5-993b0bbba43e	\N	0	ep_2abcde		\N	\N	\N	\N	/fail	\N	\N	\N	application/json	\\x34
25	2026-12-29 16:13:18.120022+00	\N	\N	fb467150-0a7f-4e55-bfee-b14a0904d91b	\N	0	busy		\N	\N	\N	\N	\N	\N	\N	\N	\N	\\x
26	2026-12-29 16:13:18.130726+00	\N	\N	3292814f-15f6-4af5-831b-2e30845fc534	\N	0	down		\N	\N	\N	\N	\N	\N	\N	\N	\N	\\x
27	2026-12-29 16:13:18.136171+00	\N	\N	6b19c233-67fa-47ee-b047-5def563db7e0	\N	0	down		\N	\N	\N	\N	\N	\N	\N	\N	\N	\\x
28	2026-12-29 16:13:18.142026+00	\N	\N	f764061e-a7dd-4c67-8640-146cb7fd0b02	\N	0	down		\N	\N	\N	\N	\N	\N	\N	\N	\N	\\x
29	2026-12-29 16:13:18.14447+00	\N	\N	010770d6-3f16-41aa-8711-e76af75532f2	\N	0	down		\N	\N	\N	\N	\N	\N	\N	\N	\N	\\x
30	2026-12-29 16:13:18.148866+00	\N	\N	25f58f05-62b9-44f4-bef8-9d77dd6aa564	\N	0	down		\N	\N	\N	\N	\N	\N	\N	\N	\N	\\x
31	2026-12-29 16:13:18.153362+00	\N	\N	7d976a3e-80ec-4db2-a4bd-0966ff50b2ca	\N	0	down		\N	\N	\N	\N	\N	\N	\N	\N	\N	\\x
32	2026-12-29 16:13:18.155831+00	\N	\N	281b0ea7-cf87-451d-8f97-8cc45f560619	\N	0	down		\N	\N	\N	\N	\N	\N	\N	\N	\N	\\x
33	2026-12-29 16:13:18.157288+00	\N	\N	c2b23fff-8755-443f-be94-1b0153e4bf57	\N	0	down		\N	\N	\N	\N	\N	\N	\N	\N	\N	\\x
34	2026-12-29 16:13:18.171403+00	\N	\N	152f8bef-879e-4701-9cdb-e2cdbe0c44f1	\N	0	down		\N	\N	\N	\N	\N	\N	\N	\N	\N	\\x
35	2026-12-29 16:13:18.187661+00	\N	\N	b1e5e91e-2ec2-4325-9489-c500dc0ba1dc	\N	0	down		\N	\N	\N	\N	\N	\N	\N	\N	\N	\\x
36	2026-12-29 16:13:18.193875+00	\N	\N	77ca3a20-fdb6-45e0-8305-e6c389393839	\N	0	down		\N	\N	\N	\N	\N	\N	\N	\N	\N	\\x
37	2026-12-29 16:13:18.197268+00	\N	\N	fb4a1646-85ab-40d0-bbe9-db42b03fff8b	\N	0	down		\N	\N	\N	\N	\N	\N	\N	\N	\N	\\x
38	2026-12-29 16:13:18.457753+00	\N	\N	36bb1d79-a8b5-4e2c-8c4a-826d6f4da18e	\N	0	ep_2abcde		\N	\N	\N	\N	/hang	\N	\N	\N	application/json	\\x35
39	2026-12-29 16:13:18.474122+00	\N	\N	c093d331-17a5-4b33-81cd-c64ec138b1ab	\N	0	ep_2abcde		\N	\N	\N	\N	/hang	\N	\N	\N	\N	\\x
40	2026-12-29 16:13:18.479944+00	\N	\N	7c104aef-259e-4293-807b-bb90fe55c569	\N	0	ordered	hang	\N	\N	\N	\N	/ordered/hang	\N	\N	\N	application/json	\\x30
41	2026-12-29 16:13:18.497471+00	\N	\N	03f28b29-63f9-4e84-8e65-befcef49f116	\N	0	ordered	fail	\N	\N	\N	\N	/ordered/fail	\N	\N	\N	application/json	\\x30
42	2026-12-29 16:13:18.523713+00	\N	\N	e038d0c8-4f2d-4fc6-8b46-e7cbf897f5f9	\N	1	ordered	hang	\N	\N	\N	\N	/ordered/hang	\N	\N	\N	application/json	\\x31
43	2026-12-29 16:13:18.52796+00	\N	\N	40911ee0-6df4-4b42-bcbe-4c51a6909350	\N	1	ordered	fail	\N	\N	\N	\N	/ordered/fail	\N	\N	\N	application/json	\\x31
44	2026-12-29 16:13:18.534866+00	\N	\N	a34803ce-906b-41aa-acd2-13ccca0fb346	\N	2	ordered	hang	\N	\N	\N	\N	/ordered/hang	\N	\N	\N	application/json	\\x32
45	2026-12-29 16:13:18.537773+00	\N	\N	e4e74e21-93e1-4b84-ba80-d111cefe0844	\N	2	ordered	fail	\N	\N	\N	\N	/ordered/fail	\N	\N	\N	application/json	\\x32
46	2026-12-29 16:13:18.550596+00	\N	\N	0c12791e-136c-4db1-9648-551439e46ef4	\N	3	ordered	hang	\N	\N	\N	\N	/ordered/hang	\N	\N	\N	application/json	\\x33
47	2026-12-29 16:13:18.553499+00	\N	\N	0c380ed5-fa71-49b7-96fb-73afba20f451	\N	3	ordered	fail	\N	\N	\N	\N	/ordered/fail	\N	\N	\N	application/json	\\x33
48	2026-12-29 16:13:32.559111+00	\N	\N	dfae54b9-1d08-4c56-8d33-a93af28a3510	3	-5	ep_2abcde	Tenant 7	waiting json	\N	\N	\N	\N	\N	{"X-Job": "job secret"}	\N	application/json	\\x7b20226e616d65223a225a6fc3ab222c2020226e223a20312e30207d
49	2026-12-29 16:13:32.5709+00	\N	\N	a6a6efb2-de6f-42a8-89d7-3453fabcd4a9	\N	0	ep_2abcde		waiting text	\N	\N	\N	/other?a=1&b=%2F	PATCH	\N	\N	text/plain; charset=utf-8	\\x74616209616e645c736c6173680d0a
50	2026-12-29 16:13:32.582596+00	\N	\N	a1779f1a-681c-448b-8d77-062fe3135930	\N	0	ep_2abcde		waiting bytes	\N	\N	\N	\N	\N	\N	\N	image/png	\\x00ff0a5c
51	2026-12-29 16:13:32.58819+00	\N	\N	6922bda5-4721-4ec6-8c29-90e4453bdf9d	\N	0	ep_2abcde		waiting empty	\N	\N	\N	\N	GET	\N	\N	\N	\\x
52	2026-12-29 16:13:32.595641+00	\N	\N	07123086-3680-430a-8d9c-df84ec329295	\N	0	ep_2abcde	k	waiting callback	\N	alerts	\N	\N	\N	\N	\N	application/json	\\x31
53	2026-12-29 16:13:32.598692+00	\N	\N	db65c171-5aa0-4eb4-ad86-5c6bcfaae94f	\N	0	auto:http:127.0.0.1:38115		\N	\N	\N	\N	http://127.0.0.1:38115/automatic?x=1	\N	\N	\N	application/json	\\x5b312c20325d
54	2026-12-29 16:13:32.602554+00	\N	\N	2b1c68ce-3e05-455b-ba45-8798a399f72e	\N	0	ep_2abcde		\N	\N	\N	\N	\N	\N	\N	00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01	text/csv	\\x612c620d0a
55	2026-12-29 16:13:32.604552+00	\N	\N	a1e9e56b-91c3-4f80-8a57-193e9d604fb4	\N	0	ep_2abcde		waiting sql	\N	\N	\N	\N	\N	\N	\N	application/json	\\x7b226f72646572223a2034327d
56	2026-12-29 16:13:32.606571+00	2027-01-28 16:13:32.606571+00	\N	af597c81-953c-4c47-9618-a5bda8b583a3	\N	0	ep_2abcde		\N	\N	\N	\N	\N	\N	\N	\N	application/json	\\x36
57	2026-12-29 16:13:32.614212+00	\N	\N	6e738ebc-db68-410a-a599-46d93c3330b2	\N	0	paused		\N	\N	\N	\N	\N	\N	\N	\N	\N	\\x
58	2026-12-29 16:13:32.618499+00	\N	\N	9a4c680d-82cc-45e8-aa67-c8d288da6834	\N	0	busy		\N	\N	\N	\N	\N	\N	\N	\N	\N	\\x
59	2026-12-29 16:13:32.626219+00	\N	\N	aa4fc42b-e9aa-4fe8-ae7e-e16aee2e8ac9	\N	0	limited	hourly	\N	\N	\N	\N	\N	\N	\N	\N	\N	\\x
60	2026-12-29 16:13:32.641085+00	\N	\N	5f294e32-fb28-49ae-bcb0-d68e7cb5d4ca	\N	0	retiring		\N	\N	\N	\N	\N	\N	\N	\N	\N	\\x
\.


COPY sluice.marks (xid, until, empty_at, job_id, status, kind, target, key) FROM stdin;
819	2026-12-29 17:13:14.366717+00	2026-12-29 16:13:14.36672+00	\N	\N	rate	limited	hourly
856	2026-12-29 16:18:18.253153+00	\N	\N	429	target hold	busy	
890	2026-12-29 16:14:18.619691+00	\N	39	\N	cancel	ep_2abcde	
\.


COPY sluice.migrations (version, name, oldest_program, applied_at) FROM stdin;
1	0001_tables.sql	0	2026-12-29 16:13:07.346915+00
2	0002_job_rules.sql	0	2026-12-29 16:13:07.346915+00
3	0003_enqueue.sql	0	2026-12-29 16:13:07.346915+00
4	0004_endings.sql	0	2026-12-29 16:13:07.346915+00
5	0005_schedules.sql	0	2026-12-29 16:13:07.346915+00
6	0006_declarations.sql	0	2026-12-29 16:13:07.346915+00
7	0007_pulses.sql	0	2026-12-29 16:13:07.346915+00
8	0008_samples.sql	0	2026-12-29 16:13:07.346915+00
9	0009_budgets.sql	0	2026-12-29 16:13:07.346915+00
\.


COPY sluice.pulses (at, dispatcher, span, oldest_due, claims, claimed, claim_us, succeeded, retried, died, interrupted, mean_delay_us, open, max_open, oldest_target) FROM stdin;
2026-12-29 16:13:13.538967+00	5106320819785214	00:00:05.083232	\N	14	17	4509	14	0	3	0	43401	0	2000	\N
2026-12-29 16:13:18.562602+00	5106320819785214	00:00:05.022404	\N	11	19	4673	1	11	0	1	194581	4	2000	\N
\.


COPY sluice.queue (job_id, due_at, owner, claim, claimed_at, body_size, failures, lapses, priority, canceled, target, key) FROM stdin;
24	2026-12-30 19:00:13.5495+00	\N	\N	\N	1	1	0	0	f	ep_2abcde	
25	2026-12-29 17:13:18.237585+00	\N	\N	\N	0	1	0	0	f	busy	
26	2026-12-29 16:13:19.492806+00	\N	\N	\N	0	1	0	0	f	down	
27	2026-12-29 16:13:19.369806+00	\N	\N	\N	0	1	0	0	f	down	
28	2026-12-29 16:13:19.202554+00	\N	\N	\N	0	1	0	0	f	down	
29	2026-12-29 16:13:19.186002+00	\N	\N	\N	0	1	0	0	f	down	
30	2026-12-29 16:13:19.532312+00	\N	\N	\N	0	1	0	0	f	down	
31	2026-12-29 16:13:19.369662+00	\N	\N	\N	0	1	0	0	f	down	
32	2026-12-29 16:13:19.253688+00	\N	\N	\N	0	1	0	0	f	down	
33	2026-12-29 16:13:19.515978+00	\N	\N	\N	0	1	0	0	f	down	
34	2026-12-29 16:13:19.590373+00	\N	\N	\N	0	1	0	0	f	down	
35	2026-12-29 16:13:18.187661+00	\N	\N	\N	0	0	0	0	f	down	
36	2026-12-29 16:13:18.193875+00	\N	\N	\N	0	0	0	0	f	down	
37	2026-12-29 16:13:18.197268+00	\N	\N	\N	0	0	0	0	f	down	
38	2026-12-29 16:13:18.457753+00	5106320819785214	23	2026-12-29 16:13:18.468593+00	1	0	0	0	f	ep_2abcde	
42	2026-12-29 16:13:18.523713+00	\N	\N	\N	1	0	0	1	f	ordered	hang
43	2026-12-29 16:13:18.52796+00	\N	\N	\N	1	0	0	1	f	ordered	fail
44	2026-12-29 16:13:18.534866+00	\N	\N	\N	1	0	0	2	f	ordered	hang
45	2026-12-29 16:13:18.537773+00	\N	\N	\N	1	0	0	2	f	ordered	fail
40	2026-12-29 16:13:18.479944+00	5106320819785214	25	2026-12-29 16:13:18.543264+00	1	0	0	0	f	ordered	hang
46	2026-12-29 16:13:18.550596+00	\N	\N	\N	1	0	0	3	f	ordered	hang
47	2026-12-29 16:13:18.553499+00	\N	\N	\N	1	0	0	3	f	ordered	fail
41	2026-12-29 16:13:26.879107+00	\N	\N	\N	1	1	0	0	f	ordered	fail
39	2026-12-29 16:13:18.474122+00	5106320819785214	24	2026-12-29 16:13:18.483117+00	0	0	0	0	t	ep_2abcde	
48	2026-12-29 16:13:32.559111+00	\N	\N	\N	28	0	0	-5	f	ep_2abcde	Tenant 7
49	2026-12-29 16:13:32.5709+00	\N	\N	\N	15	0	0	0	f	ep_2abcde	
50	2026-12-29 16:13:32.582596+00	\N	\N	\N	4	0	0	0	f	ep_2abcde	
51	2026-12-29 16:13:32.58819+00	\N	\N	\N	0	0	0	0	f	ep_2abcde	
52	2026-12-29 16:13:32.595641+00	\N	\N	\N	1	0	0	0	f	ep_2abcde	k
53	2026-12-29 16:13:32.598692+00	\N	\N	\N	6	0	0	0	f	auto:http:127.0.0.1:38115	
54	2026-12-29 16:13:32.602554+00	\N	\N	\N	5	0	0	0	f	ep_2abcde	
55	2026-12-29 16:13:32.604552+00	\N	\N	\N	13	0	0	0	f	ep_2abcde	
56	2027-01-28 16:13:32.606571+00	\N	\N	\N	1	0	0	0	f	ep_2abcde	
57	2026-12-29 16:13:32.614212+00	\N	\N	\N	0	0	0	0	f	paused	
58	2026-12-29 16:13:32.618499+00	\N	\N	\N	0	0	0	0	f	busy	
59	2026-12-29 16:13:32.626219+00	\N	\N	\N	0	0	0	0	f	limited	hourly
60	2026-12-29 16:13:32.641085+00	\N	\N	\N	0	0	0	0	f	retiring	
\.


COPY sluice.retention (version, taken_at, settled, probe_xid, probed_at, others_sure, others_next, dead_sure, dead_next, busy, epoch) FROM stdin;
4	2026-12-29 16:13:13.543843+00	0001-01-01 00:00:00+00	824	2026-12-29 16:13:13.537496+00	0001-01-01 00:00:00+00	0001-01-01 00:00:00+00	0001-01-01 00:00:00+00	0001-01-01 00:00:00+00	f	d3f9ae83-2700-45e9-95c7-126688ec5e7a/16401/1798560760.200831
\.


COPY sluice.revisions (revision, owner, digest) FROM stdin;
7	config	\\x83b1deb11d0ac537d1b88fba8c4d55be80c1620ba9d4eec2470d00f0b765a756
\.


COPY sluice.samples (slot, at, xid, horizon, horizon_age, horizon_held, job_ids, unfinished, backlog, paused, oldest_due_age, exact, transaction_id_age, dispatchers, targets_down, oldest_target, dead_tuples, table_bytes) FROM stdin;
2026-12-29 16:13:00+00	2026-12-29 16:13:07.688211+00	730	729	00:00:00	00:00:00	0	0	0	0	00:00:00	t	13	0	0	\N	{"jobs": 0, "epoch": 0, "marks": 0, "queue": 0, "pulses": 0, "shares": 0, "timers": 0, "budgets": 0, "samples": 0, "targets": 0, "arrivals": 0, "attempts": 0, "finished": 0, "governor": 0, "settings": 0, "retention": 0, "revisions": 0, "schedules": 0, "migrations": 0, "target_use": 0, "dispatchers": 0, "budget_actions": 0, "idempotency_keys": 0}	{"jobs": 32768, "epoch": 16384, "marks": 32768, "queue": 40960, "pulses": 16384, "shares": 57344, "timers": 24576, "budgets": 24576, "samples": 24576, "targets": 73728, "arrivals": 16384, "attempts": 16384, "finished": 40960, "governor": 24576, "settings": 24576, "retention": 32768, "revisions": 32768, "schedules": 32768, "migrations": 32768, "target_use": 16384, "dispatchers": 16384, "budget_actions": 24576, "idempotency_keys": 16384}
2026-12-29 16:13:15+00	2026-12-29 16:13:16.337166+00	828	828	00:00:00	00:00:00	22	0	0	0	00:00:00	t	111	1	0	\N	{"jobs": 3, "epoch": 0, "marks": 0, "queue": 37, "pulses": 0, "shares": 4, "timers": 4, "budgets": 2, "samples": 0, "targets": 14, "arrivals": 3, "attempts": 0, "finished": 0, "governor": 2, "settings": 1, "retention": 3, "revisions": 0, "schedules": 5, "migrations": 0, "target_use": 0, "dispatchers": 1, "budget_actions": 0, "idempotency_keys": 0}	{"jobs": 65536, "epoch": 32768, "marks": 65536, "queue": 81920, "pulses": 32768, "shares": 57344, "timers": 49152, "budgets": 49152, "samples": 49152, "targets": 73728, "arrivals": 32768, "attempts": 32768, "finished": 81920, "governor": 24576, "settings": 24576, "retention": 32768, "revisions": 32768, "schedules": 65536, "migrations": 32768, "target_use": 32768, "dispatchers": 32768, "budget_actions": 49152, "idempotency_keys": 32768}
2026-12-29 16:13:30+00	2026-12-29 16:13:30.314308+00	892	892	00:00:00	00:00:00	47	24	19	0	00:00:12.126647	t	175	1	1	down	{"jobs": 4, "epoch": 0, "marks": 0, "queue": 75, "pulses": 0, "shares": 8, "timers": 5, "budgets": 2, "samples": 0, "targets": 16, "arrivals": 3, "attempts": 0, "finished": 1, "governor": 2, "settings": 1, "retention": 4, "revisions": 0, "schedules": 5, "migrations": 0, "target_use": 0, "dispatchers": 3, "budget_actions": 0, "idempotency_keys": 0}	{"jobs": 65536, "epoch": 32768, "marks": 65536, "queue": 81920, "pulses": 32768, "shares": 65536, "timers": 49152, "budgets": 49152, "samples": 49152, "targets": 73728, "arrivals": 32768, "attempts": 32768, "finished": 81920, "governor": 24576, "settings": 24576, "retention": 32768, "revisions": 32768, "schedules": 65536, "migrations": 32768, "target_use": 32768, "dispatchers": 32768, "budget_actions": 49152, "idempotency_keys": 32768}
\.


COPY sluice.schedules (name, owner, xid, cron, timezone, shown, target, url, method, headers, content_type, body, delay, priority, key, max_attempts, parent, on_success, on_dead) FROM stdin;
weekly	apply	741	@every 7d	UTC	\\x7b22626f6479223a7b2262223a20312c20202261223a20327d2c22746172676574223a224465636c61726564227d	Declared	\N	\N	\N	application/json	\\x7b2262223a20312c20202261223a20327d	\N	\N	\N	\N	\N	\N	\N
often	\N	745	@every 10s	UTC	\\x7b22626f6479223a7b227469636b223a2020747275657d2c2268656164657273223a7b22582d4b6579223a222a2a2a227d2c226b6579223a227469636b73222c227072696f72697479223a332c22746172676574223a22616c65727473227d	alerts	\N	\N	{"X-Key": "schedule secret"}	application/json	\\x7b227469636b223a2020747275657d	\N	3	ticks	\N	\N	\N	\N
nightly	\N	748	30 2 * * mon-fri	Europe/Oslo	\\x7b22626f64795f74657874223a226e69676874222c22746172676574223a22616c65727473227d	alerts	\N	\N	\N	text/plain; charset=utf-8	\\x6e69676874	\N	\N	\N	\N	\N	\N	\N
\.


COPY sluice.settings (only_row, max_body) FROM stdin;
t	2097152
\.


COPY sluice.shares (version, xid, last_start, target, holders, outage) FROM stdin;
0	727	\N	configured	{}	\N
0	736	\N	paused	{}	\N
0	740	\N	deleted	{}	\N
0	741	\N	declared	{}	\N
1	763	\N	ep_2abcde	{"5106320819785214": {"want": 10, "slots": 10}}	\N
1	776	\N	auto:http:127.0.0.1:38115	{"5106320819785214": {"want": 64, "slots": 64}}	\N
1	780	\N	alerts	{"5106320819785214": {"want": 64, "slots": 64}}	\N
1	817	\N	limited	{"5106320819785214": {"want": 2000, "slots": 2000, "holder": true}}	\N
1	846	\N	busy	{"5106320819785214": {"want": 64, "slots": 64}}	\N
2	869	\N	down	{"5106320819785214": {"want": 1, "slots": 1, "holder": true}}	{"since": "2026-12-29T16:13:18.427503438Z", "reason": "it answered 503", "next_probe": "2026-12-29T16:13:19.427503438Z"}
1	881	\N	ordered	{"5106320819785214": {"want": 64, "slots": 64, "holder": true}}	\N
0	908	\N	retiring	{}	\N
0	912	\N	google	{}	\N
0	913	\N	aws	{}	\N
\.


COPY sluice.target_use (at, dispatcher, targets) FROM stdin;
2026-12-29 16:13:13.538967+00	5106320819785214	{"alerts": {"open": 0, "failed": 0, "succeeded": 5}, "limited": {"open": 0, "failed": 0, "succeeded": 1}, "ep_2abcde": {"open": 0, "failed": 3, "succeeded": 7}, "auto:http:127.0.0.1:38115": {"open": 0, "failed": 0, "succeeded": 1}}
2026-12-29 16:13:18.562602+00	5106320819785214	{"busy": {"open": 0, "failed": 1, "succeeded": 0}, "down": {"open": 0, "failed": 10, "succeeded": 0}, "alerts": {"open": 0, "failed": 0, "succeeded": 1}, "ordered": {"open": 2, "failed": 0, "succeeded": 0}, "ep_2abcde": {"open": 2, "failed": 1, "succeeded": 0}}
\.


COPY sluice.targets (name, settings, secret, old_secrets, paused, deleted, last_orphan, clearings, xid, owner, retired_at) FROM stdin;
alerts	{"url": "http://127.0.0.1:38115/alerts", "retry": {"give_up_on": [410], "max_backoff": "6h", "min_backoff": "1s", "max_attempts": 25}, "method": "POST", "breaker": {"give_up_after": "3d"}, "headers": {}, "timeout": "30s", "concurrency": 64, "public_only": false, "allow_overrides": false}	whsec_myz/Z6NvLBBBxZT/hXvfuxgMjhP/Ubht7tCuQZKxnEM=	[]	f	f	0	1	731	\N	\N
ep_2abcde	{"url": "http://127.0.0.1:38115/customer", "retry": {"give_up_on": [404, 410], "max_backoff": "2d", "min_backoff": "1d", "max_attempts": 7}, "method": "POST", "breaker": {"give_up_after": "5d"}, "headers": {"shopToken": "shop secret", "Authorization": "Bearer customer secret"}, "on_dead": "alerts", "timeout": "1h", "concurrency": 20, "public_only": false, "allow_overrides": true, "concurrency_per_replica": 10}	whsec_bmV3IHNlY3JldCBvZiB0aGUgdXBncmFkZSB0ZXN0	[{"until": "2026-12-30T16:13:07.800679Z", "secret": "whsec_b2xkIHNlY3JldCBvZiB0aGUgdXBncmFkZSB0ZXN0"}]	f	f	0	1	733	\N	\N
ordered	{"url": "http://127.0.0.1:38115/ordered", "retry": {"give_up_on": [410], "max_backoff": "6h", "min_backoff": "10s", "max_attempts": 25}, "method": "POST", "breaker": {"give_up_after": "3d"}, "headers": {}, "per_key": {"ordered": true}, "timeout": "1h", "concurrency": 64, "public_only": false, "allow_overrides": true}	whsec_fC2IcdiVhSWygvm6iyLFej8DreHu4Zt/AQF580/t+tM=	[]	f	f	0	1	734	\N	\N
limited	{"url": "http://127.0.0.1:38115/limited", "rate": {"per": "1s", "burst": 5, "limit": 100}, "retry": {"give_up_on": [410], "max_backoff": "6h", "min_backoff": "1s", "max_attempts": 25}, "method": "PUT", "breaker": false, "headers": {}, "per_key": {"rate": {"per": "1h", "limit": 1}, "concurrency": 2}, "timeout": "30s", "concurrency": "unlimited", "public_only": false, "allow_overrides": false}	whsec_pKaM8i7E2IJu7mhLzfpPuhoGiJmTVNNfbt4/WKxuI70=	[]	f	f	0	1	735	\N	\N
paused	{"url": "http://127.0.0.1:38115/paused", "retry": {"give_up_on": [410], "max_backoff": "6h", "min_backoff": "1s", "max_attempts": 25}, "method": "POST", "breaker": {"give_up_after": "3d"}, "headers": {}, "timeout": "30s", "concurrency": 64, "public_only": false, "allow_overrides": false}	whsec_D4Yp/HATODTzo+2kzkbiOluKBoE9NvlPZQz6FIAqgk4=	[]	t	f	0	1	737	\N	\N
busy	{"url": "http://127.0.0.1:38115/busy", "retry": {"give_up_on": [410], "max_backoff": "6h", "min_backoff": "1s", "max_attempts": 25}, "method": "POST", "breaker": {"give_up_after": "3d"}, "headers": {}, "timeout": "30s", "concurrency": 64, "public_only": false, "allow_overrides": false}	whsec_tVsDItM2kA3wms8StzdMvynO95OcimM3gdx9czm0OUM=	[]	f	f	0	1	738	\N	\N
down	{"url": "http://127.0.0.1:38115/down", "retry": {"give_up_on": [410], "max_backoff": "6h", "min_backoff": "1s", "max_attempts": 25}, "method": "POST", "breaker": {"give_up_after": "3d"}, "headers": {}, "timeout": "30s", "concurrency": 1, "public_only": false, "allow_overrides": false}	whsec_DniH5yMCpj98pTYKyLGpMmPY7T0lw8pil5so2J7/O+Q=	[]	f	f	0	1	739	\N	\N
declared	{"url": "http://127.0.0.1:38115/declared", "retry": {"give_up_on": [410], "max_backoff": "6h", "min_backoff": "1s", "max_attempts": 25}, "method": "POST", "breaker": {"give_up_after": "3d"}, "headers": {"X-Key": "declared secret"}, "timeout": "30s", "concurrency": 64, "public_only": false, "allow_overrides": false}	whsec_nmvywLpEmdgrVA2GnUze4EF00+Tv7JCeSJOJiukxHXQ=	[]	f	f	0	1	741	apply	\N
configured	{"url": "http://localhost/configured", "retry": {"give_up_on": [410], "max_backoff": "6h", "min_backoff": "1s", "max_attempts": 25}, "method": "POST", "breaker": {"give_up_after": "3d"}, "headers": {}, "timeout": "30s", "concurrency": 4, "public_only": false, "allow_overrides": false}	whsec_TCJ1dSRFWiqcBvEu+A+mvwicLufss0Sq+L9n/FvOFCc=	[]	f	f	0	1	744	config	\N
auto:http:127.0.0.1:38115	{"url": "http://127.0.0.1:38115", "retry": {"give_up_on": [410], "max_backoff": "6h", "min_backoff": "1s", "max_attempts": 25}, "method": "POST", "breaker": {"give_up_after": "3d"}, "headers": {}, "timeout": "30s", "concurrency": 64, "public_only": false, "allow_overrides": false}	whsec_FVPc+3T6+JqR7Zgyn4r6EDCQTgE6qz+FE3llmOPwG/U=	[]	f	f	0	1	771	\N	\N
deleted	{"url": "", "retry": {"give_up_on": [410], "max_backoff": "6h", "min_backoff": "1s", "max_attempts": 25}, "method": "POST", "breaker": {"give_up_after": "3d"}, "headers": {}, "timeout": "30s", "concurrency": 64, "public_only": false, "allow_overrides": false}		[]	f	t	21	2	813	\N	\N
retiring	{"url": "http://127.0.0.1:38115/retiring", "retry": {"give_up_on": [410], "max_backoff": "6h", "min_backoff": "1s", "max_attempts": 25}, "method": "POST", "breaker": {"give_up_after": "3d"}, "headers": {}, "timeout": "30s", "concurrency": 64, "public_only": false, "allow_overrides": false}	whsec_NhoMBLa8KYWH98EN9ywFEiA6dMQqJwfmvIRYE/khpBM=	[]	f	f	0	1	908	team	2026-12-29 16:13:32.649626+00
google	{"url": "http://127.0.0.1:38115", "auth": {"type": "google_oidc", "audience": "mailer"}, "retry": {"give_up_on": [410], "max_backoff": "6h", "min_backoff": "1s", "max_attempts": 25}, "method": "POST", "breaker": {"give_up_after": "3d"}, "headers": {}, "timeout": "30s", "concurrency": 64, "public_only": true, "allow_overrides": false}	whsec_r6j/CEYsftd0/TUHLJsYpgaICVEBJ13WQ93vd88fGeI=	[]	f	f	0	1	912	\N	\N
aws	{"url": "http://127.0.0.1:38115", "auth": {"type": "aws_sigv4", "region": "eu-north-1", "service": "lambda"}, "retry": {"give_up_on": [410], "max_backoff": "6h", "min_backoff": "1s", "max_attempts": 25}, "method": "POST", "breaker": {"give_up_after": "3d"}, "headers": {}, "timeout": "30s", "concurrency": 64, "public_only": true, "allow_overrides": false}	whsec_NcD7klhza3WVRUhAS32Y3LWyaBdxUqkgK/y6luiw9kY=	[]	f	f	0	1	913	\N	\N
\.


COPY sluice.timers (version, next_run_at, due_at, last_run_at, schedule, last_job, last_error) FROM stdin;
2	2027-01-05 16:13:07.912114+00	2027-01-05 16:13:07.912114+00	\N	weekly	\N	\N
7	\N	\N	\N	nightly	\N	\N
8	2026-12-29 16:13:28.017679+00	2026-12-29 16:13:28.017679+00	2026-12-29 16:13:18.089323+00	often	job_00000000000000172b62f46a8c4f418dbe1b5b835978f4ef	\N
\.


SELECT pg_catalog.setval('sluice.budgets_revision_seq', 4, true);


SELECT pg_catalog.setval('sluice.governor_version_seq', 3, true);


SELECT pg_catalog.setval('sluice.job_ids', 60, true);


SELECT pg_catalog.setval('sluice.timers_version_seq', 8, true);


ALTER TABLE ONLY sluice.budget_actions
    ADD CONSTRAINT budget_actions_pkey PRIMARY KEY (budget, number);


ALTER TABLE ONLY sluice.budgets
    ADD CONSTRAINT budgets_pkey PRIMARY KEY (name);


ALTER TABLE ONLY sluice.dispatchers
    ADD CONSTRAINT dispatchers_pkey PRIMARY KEY (id, expires_at);


ALTER TABLE ONLY sluice.epoch
    ADD CONSTRAINT epoch_pkey PRIMARY KEY (only_row);


ALTER TABLE ONLY sluice.finished
    ADD CONSTRAINT finished_pkey PRIMARY KEY (job_id);


ALTER TABLE ONLY sluice.governor
    ADD CONSTRAINT governor_pkey PRIMARY KEY (version);


ALTER TABLE ONLY sluice.idempotency_keys
    ADD CONSTRAINT idempotency_keys_pkey PRIMARY KEY (target, key);


ALTER TABLE ONLY sluice.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);


ALTER TABLE ONLY sluice.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);


ALTER TABLE ONLY sluice.pulses
    ADD CONSTRAINT pulses_pkey PRIMARY KEY (at, dispatcher);


ALTER TABLE ONLY sluice.queue
    ADD CONSTRAINT queue_pkey PRIMARY KEY (job_id);


ALTER TABLE ONLY sluice.retention
    ADD CONSTRAINT retention_pkey PRIMARY KEY (version);


ALTER TABLE ONLY sluice.revisions
    ADD CONSTRAINT revisions_pkey PRIMARY KEY (owner);


ALTER TABLE ONLY sluice.samples
    ADD CONSTRAINT samples_pkey PRIMARY KEY (slot);


ALTER TABLE ONLY sluice.schedules
    ADD CONSTRAINT schedules_pkey PRIMARY KEY (name);


ALTER TABLE ONLY sluice.settings
    ADD CONSTRAINT settings_pkey PRIMARY KEY (only_row);


ALTER TABLE ONLY sluice.shares
    ADD CONSTRAINT shares_pkey PRIMARY KEY (target, version);


ALTER TABLE ONLY sluice.target_use
    ADD CONSTRAINT target_use_pkey PRIMARY KEY (at, dispatcher);


ALTER TABLE ONLY sluice.targets
    ADD CONSTRAINT targets_pkey PRIMARY KEY (name);


ALTER TABLE ONLY sluice.timers
    ADD CONSTRAINT timers_pkey PRIMARY KEY (schedule, version);


CREATE INDEX arrivals_by_xid ON sluice.arrivals USING btree (xid);


CREATE INDEX attempts_by_job ON sluice.attempts USING btree (job_id, started_at);


CREATE INDEX budget_actions_by_transaction ON sluice.budget_actions USING btree (began, pid);


CREATE INDEX budgets_by_owner ON sluice.budgets USING btree (owner) WHERE (owner IS NOT NULL);


CREATE INDEX finished_by_state ON sluice.finished USING btree (state, ((job_id + 0))) WHERE (state <> 'succeeded'::text);


CREATE INDEX finished_by_target ON sluice.finished USING btree (target, state, ((job_id + 0))) WHERE (target IS NOT NULL);


CREATE INDEX finished_by_time ON sluice.finished USING btree (((state = 'dead'::text)), finished_at);


CREATE INDEX jobs_by_parent ON sluice.jobs USING btree (parent, ((id + 0))) WHERE (parent IS NOT NULL);


CREATE INDEX jobs_by_target ON sluice.jobs USING btree (target, ((id + 0)));


CREATE INDEX marks_by_end ON sluice.marks USING btree ((until AT TIME ZONE 'UTC'::text));


CREATE INDEX marks_by_target ON sluice.marks USING btree (target, kind, until);


CREATE INDEX marks_changes ON sluice.marks USING btree (xid);


CREATE INDEX queue_by_key ON sluice.queue USING btree (target, key, ((job_id + 0))) WHERE (key <> ''::text);


CREATE INDEX queue_claimable ON sluice.queue USING btree (target, key, priority, due_at, job_id) WHERE (owner IS NULL);


CREATE INDEX queue_owned ON sluice.queue USING btree (owner, claim) WHERE (owner IS NOT NULL);


CREATE INDEX samples_by_xid ON sluice.samples USING btree (xid);


CREATE INDEX schedules_by_owner ON sluice.schedules USING btree (owner) WHERE (owner IS NOT NULL);


CREATE INDEX schedules_changes ON sluice.schedules USING btree (xid);


CREATE INDEX shares_changes ON sluice.shares USING btree (xid);


CREATE INDEX shares_down ON sluice.shares USING btree ((true)) WHERE ((outage ->> 'since'::text) IS NOT NULL);


CREATE INDEX targets_by_owner ON sluice.targets USING btree (owner) WHERE (owner IS NOT NULL);


CREATE INDEX targets_changes ON sluice.targets USING btree (xid);


CREATE INDEX targets_retired ON sluice.targets USING btree (deleted, retired_at) WHERE (retired_at IS NOT NULL);


CREATE INDEX timers_due ON sluice.timers USING btree (due_at, ((schedule || ''::text))) WHERE (due_at IS NOT NULL);


ALTER TABLE ONLY sluice.budget_actions
    ADD CONSTRAINT budget_actions_budget_fkey FOREIGN KEY (budget) REFERENCES sluice.budgets(name) ON DELETE CASCADE;


GRANT USAGE ON SCHEMA sluice TO sluice_service;
GRANT USAGE ON SCHEMA sluice TO app;


REVOKE ALL ON FUNCTION sluice.admit(budget text) FROM PUBLIC;
GRANT ALL ON FUNCTION sluice.admit(budget text) TO sluice_service;
GRANT ALL ON FUNCTION sluice.admit(budget text) TO app;


REVOKE ALL ON FUNCTION sluice.call_back(job_ids bigint[], states text[], attempts integer[], statuses smallint[], errors text[], responses bytea[], truncations boolean[]) FROM PUBLIC;
GRANT ALL ON FUNCTION sluice.call_back(job_ids bigint[], states text[], attempts integer[], statuses smallint[], errors text[], responses bytea[], truncations boolean[]) TO sluice_service;


REVOKE ALL ON FUNCTION sluice.callback_fault(field text, name text, OUT fault text, OUT code text) FROM PUBLIC;
GRANT ALL ON FUNCTION sluice.callback_fault(field text, name text, OUT fault text, OUT code text) TO sluice_service;


REVOKE ALL ON FUNCTION sluice.end_jobs(job_ids bigint[], end_state text, error text) FROM PUBLIC;
GRANT ALL ON FUNCTION sluice.end_jobs(job_ids bigint[], end_state text, error text) TO sluice_service;


REVOKE ALL ON FUNCTION sluice.enqueue(target text, body anycompatible, url text, body_bytes bytea, content_type text, method text, headers jsonb, delay interval, run_at timestamp with time zone, priority bigint, key text, idempotency_key text, max_attempts bigint, parent text, on_success text, on_dead text) FROM PUBLIC;
GRANT ALL ON FUNCTION sluice.enqueue(target text, body anycompatible, url text, body_bytes bytea, content_type text, method text, headers jsonb, delay interval, run_at timestamp with time zone, priority bigint, key text, idempotency_key text, max_attempts bigint, parent text, on_success text, on_dead text) TO sluice_service;
GRANT ALL ON FUNCTION sluice.enqueue(target text, body anycompatible, url text, body_bytes bytea, content_type text, method text, headers jsonb, delay interval, run_at timestamp with time zone, priority bigint, key text, idempotency_key text, max_attempts bigint, parent text, on_success text, on_dead text) TO app;


REVOKE ALL ON FUNCTION sluice.free_keys(job_ids bigint[]) FROM PUBLIC;
GRANT ALL ON FUNCTION sluice.free_keys(job_ids bigint[]) TO sluice_service;


REVOKE ALL ON FUNCTION sluice.govern(holder bigint, looked_at timestamp with time zone, budget text, revision bigint, offence text, cancel_grace interval, pid integer, backend_start timestamp with time zone, began timestamp with time zone, query_start timestamp with time zone, state text, role text, application_name text, tags jsonb) FROM PUBLIC;
GRANT ALL ON FUNCTION sluice.govern(holder bigint, looked_at timestamp with time zone, budget text, revision bigint, offence text, cancel_grace interval, pid integer, backend_start timestamp with time zone, began timestamp with time zone, query_start timestamp with time zone, state text, role text, application_name text, tags jsonb) TO sluice_service;


REVOKE ALL ON FUNCTION sluice.headers_fault(headers jsonb) FROM PUBLIC;
GRANT ALL ON FUNCTION sluice.headers_fault(headers jsonb) TO sluice_service;


REVOKE ALL ON FUNCTION sluice.insert_jobs(targets text[], urls text[], methods text[], header_sets jsonb[], content_types text[], bodies bytea[], delays interval[], run_ats timestamp with time zone[], priorities bigint[], keys text[], idempotency_keys text[], attempt_limits bigint[], parents text[], traceparents text[], on_successes text[], on_deads text[]) FROM PUBLIC;
GRANT ALL ON FUNCTION sluice.insert_jobs(targets text[], urls text[], methods text[], header_sets jsonb[], content_types text[], bodies bytea[], delays interval[], run_ats timestamp with time zone[], priorities bigint[], keys text[], idempotency_keys text[], attempt_limits bigint[], parents text[], traceparents text[], on_successes text[], on_deads text[]) TO sluice_service;


REVOKE ALL ON FUNCTION sluice.is_ipv6(address text) FROM PUBLIC;
GRANT ALL ON FUNCTION sluice.is_ipv6(address text) TO sluice_service;


REVOKE ALL ON FUNCTION sluice.job_ref(id bigint, nonce uuid) FROM PUBLIC;
GRANT ALL ON FUNCTION sluice.job_ref(id bigint, nonce uuid) TO sluice_service;


REVOKE ALL ON FUNCTION sluice.job_state(finished text, owner bigint, due_at timestamp with time zone) FROM PUBLIC;
GRANT ALL ON FUNCTION sluice.job_state(finished text, owner bigint, due_at timestamp with time zone) TO sluice_service;


REVOKE ALL ON FUNCTION sluice.options_fault(url text, method text, headers jsonb, content_type text, delay interval, run_at timestamp with time zone, priority bigint, key text, idempotency_key text, max_attempts bigint, parent text) FROM PUBLIC;
GRANT ALL ON FUNCTION sluice.options_fault(url text, method text, headers jsonb, content_type text, delay interval, run_at timestamp with time zone, priority bigint, key text, idempotency_key text, max_attempts bigint, parent text) TO sluice_service;


REVOKE ALL ON FUNCTION sluice.origin(url text) FROM PUBLIC;
GRANT ALL ON FUNCTION sluice.origin(url text) TO sluice_service;


REVOKE ALL ON FUNCTION sluice.queue_depth(settled boolean, OUT unfinished bigint, OUT backlog bigint, OUT paused bigint, OUT exact boolean, OUT oldest_due timestamp with time zone, OUT oldest_target text) FROM PUBLIC;
GRANT ALL ON FUNCTION sluice.queue_depth(settled boolean, OUT unfinished bigint, OUT backlog bigint, OUT paused bigint, OUT exact boolean, OUT oldest_due timestamp with time zone, OUT oldest_target text) TO sluice_service;


REVOKE ALL ON FUNCTION sluice.quoted(value text) FROM PUBLIC;
GRANT ALL ON FUNCTION sluice.quoted(value text) TO sluice_service;


REVOKE ALL ON FUNCTION sluice.route(target text, url text, method text, OUT name text, OUT missing boolean, OUT fault text, OUT code text) FROM PUBLIC;
GRANT ALL ON FUNCTION sluice.route(target text, url text, method text, OUT name text, OUT missing boolean, OUT fault text, OUT code text) TO sluice_service;


REVOKE ALL ON FUNCTION sluice.run_schedule(schedule text, OUT job text, OUT fault text) FROM PUBLIC;
GRANT ALL ON FUNCTION sluice.run_schedule(schedule text, OUT job text, OUT fault text) TO sluice_service;


REVOKE ALL ON FUNCTION sluice.table_size(relation oid) FROM PUBLIC;
GRANT ALL ON FUNCTION sluice.table_size(relation oid) TO sluice_service;


REVOKE ALL ON FUNCTION sluice.tick(names text[], versions bigint[], nexts timestamp with time zone[], faults text[]) FROM PUBLIC;
GRANT ALL ON FUNCTION sluice.tick(names text[], versions bigint[], nexts timestamp with time zone[], faults text[]) TO sluice_service;


REVOKE ALL ON FUNCTION sluice.url_fault(url text) FROM PUBLIC;
GRANT ALL ON FUNCTION sluice.url_fault(url text) TO sluice_service;


GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE sluice.advisory_locks TO sluice_service;


GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE sluice.arrivals TO sluice_service;


GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE sluice.attempts TO sluice_service;


GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE sluice.budget_actions TO sluice_service;


GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE sluice.budgets TO sluice_service;


GRANT USAGE ON SEQUENCE sluice.budgets_revision_seq TO sluice_service;


GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE sluice.epoch TO sluice_service;


GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE sluice.current_epoch TO sluice_service;


GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE sluice.dispatchers TO sluice_service;


GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE sluice.finished TO sluice_service;


GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE sluice.governor TO sluice_service;


GRANT USAGE ON SEQUENCE sluice.governor_version_seq TO sluice_service;


GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE sluice.idempotency_keys TO sluice_service;


GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE sluice.jobs TO sluice_service;


GRANT USAGE ON SEQUENCE sluice.job_ids TO sluice_service;


GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE sluice.marks TO sluice_service;


GRANT SELECT ON TABLE sluice.migrations TO sluice_service;


GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE sluice.open_transactions TO sluice_service;


GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE sluice.pulses TO sluice_service;


GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE sluice.queue TO sluice_service;


GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE sluice.retention TO sluice_service;


GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE sluice.revisions TO sluice_service;


GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE sluice.samples TO sluice_service;


GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE sluice.schedules TO sluice_service;


GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE sluice.settings TO sluice_service;


GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE sluice.shares TO sluice_service;


GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE sluice.target_use TO sluice_service;


GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE sluice.targets TO sluice_service;


GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE sluice.timers TO sluice_service;


GRANT USAGE ON SEQUENCE sluice.timers_version_seq TO sluice_service;


ALTER DEFAULT PRIVILEGES IN SCHEMA sluice GRANT USAGE ON SEQUENCES  TO sluice_service;


ALTER DEFAULT PRIVILEGES IN SCHEMA sluice GRANT ALL ON FUNCTIONS  TO sluice_service;


ALTER DEFAULT PRIVILEGES IN SCHEMA sluice GRANT SELECT,INSERT,DELETE,UPDATE ON TABLES  TO sluice_service;


--
-- PostgreSQL database dump complete
--


