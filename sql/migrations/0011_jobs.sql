-- Jobs' public ids, their history, and the ways to find them.

-- A public id is a job's number, masked by a keyed hash of its nonce, and then the nonce. So it shows neither how many
-- jobs there are nor their order, and still leads to the primary key. Every id depends on this key: it never changes.
-- It is in a table because any role may read a function's text.
create table sluice.id_key (
    only_row boolean primary key default true check (only_row),
    key      bytea not null
);
insert into sluice.id_key (key) values (uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()));

-- A random UUID of version 8. The version marks a job whose number is masked.
create function sluice.new_nonce() returns uuid
language sql volatile
return encode(set_bit(set_bit(uuid_send(gen_random_uuid()), 54, 0), 55, 1), 'hex')::uuid;

-- What to XOR with a job's number to get the start of its id, or the reverse. Jobs with a nonce of version 4 show their number.
create function sluice.id_mask(nonce uuid, key bytea) returns bigint
language sql immutable
return case
    when get_bit(uuid_send(nonce), 55) = 0 then 0
    else ('x' || encode(substr(sha256(key || uuid_send(nonce)), 1, 8), 'hex'))::bit(64)::bigint
end;

-- For many jobs, pass the key as a subquery: it is read once, and the call is inlined.
create function sluice.job_ref(id bigint, nonce uuid, key bytea) returns text
language sql immutable
return 'job_' || encode(int8send(id # sluice.id_mask(nonce, key)) || uuid_send(nonce), 'hex');

create or replace function sluice.job_ref(id bigint, nonce uuid) returns text
language sql stable
return sluice.job_ref(id, nonce, (select k.key from sluice.id_key k where k.only_row));

-- What users have done to the job, oldest first: see sluice.with_event.
alter table sluice.jobs add column history jsonb;

-- A history with one more event, and without its oldest if that makes over 100. was is the job's state before,
-- due_at the time that the action set, and finished_at that of an ending that it undid.
create function sluice.with_event(history jsonb, action text, was text, due_at timestamptz, finished_at timestamptz) returns jsonb
language sql stable
return case when jsonb_array_length(history) >= 100 then history - 0 else coalesce(history, '[]') end
    || jsonb_strip_nulls(jsonb_build_object(
        'at', statement_timestamp(), 'action', action, 'was', was, 'due_at', due_at, 'finished_at', finished_at));

-- A job without such a key writes neither index. Only a query that repeats the condition can be planned on one.
create index jobs_by_key on sluice.jobs (key, (id + 0)) where key <> '';
create index jobs_by_idempotency_key on sluice.jobs (idempotency_key, (id + 0)) where idempotency_key <> '';

create or replace function sluice.url_fault(url text) returns text
language plpgsql immutable as $$
begin
    return case
        when url = '' then 'url: is empty'
        when octet_length(url) > 8192 then 'url: is longer than 8192 bytes'
        when url ~ '[\u0001-\u001f\u007f]' then 'url: has a control character; percent-encode it'
        when url ~ '%(?![0-9a-fA-F]{2})' then 'url: has a % without two hex digits after it; write %25'
        -- store_jobs has taken them out by now.
        when url ~ '^([^/?#]*:)?//[^/?#]*@' then 'url: has a user name or password; send an Authorization header instead'
    end;
end $$;

-- One label of a host name, in the encoding of RFC 3492.
create function sluice.punycode(label text) returns text
language plpgsql immutable as $$
declare
    digits constant text := 'abcdefghijklmnopqrstuvwxyz0123456789';
    points constant integer[] := array(select ascii(c) from string_to_table(label, null) c);
    result    text := regexp_replace(label, '[^\u0001-\u007f]', '', 'g');
    basic constant integer := length(result);
    handled   integer := basic;
    previous  integer := 127;
    bias      integer := 72;
    delta     integer := 0;
    wanted    integer;
    point     integer;
    rest      integer;
    threshold integer;
    k         integer;
begin
    if basic = length(label) then
        return label;
    end if;
    result := 'xn--' || result || case when basic > 0 then '-' else '' end;
    for wanted in select distinct p from unnest(points) p where p > 127 order by p loop
        delta := delta + (wanted - previous - 1) * (handled + 1);
        foreach point in array points loop
            delta := delta + (point < wanted)::integer;
            continue when point <> wanted;
            rest := delta;
            k := 36;
            loop
                threshold := least(26, greatest(1, k - bias));
                exit when rest < threshold;
                result := result || substr(digits, 1 + threshold + (rest - threshold) % (36 - threshold), 1);
                rest := (rest - threshold) / (36 - threshold);
                k := k + 36;
            end loop;
            result := result || substr(digits, 1 + rest, 1);

            delta := delta / case when handled = basic then 700 else 2 end;
            handled := handled + 1;
            delta := delta + delta / handled;
            k := 0;
            while delta > 455 loop
                delta := delta / 35;
                k := k + 36;
            end loop;
            bias := k + 36 * delta / (delta + 38);
            delta := 0;
        end loop;
        delta := delta + 1;
        previous := wanted;
    end loop;
    return result;
end $$;

-- The IDNA form of a host name, or null if it can't be sure of it. PostgreSQL lacks IDNA's table, so this takes the
-- letters and marks for which lower case in NFKC gives the same. A test holds it to the library that the API uses.
create function sluice.ascii_host(host text) returns text
language plpgsql stable as $$
begin
    if length(host) > 255 or getdatabaseencoding() <> 'UTF8'
        -- IDNA has its own rules for these, or their rules differ between versions of Unicode.
        or host ~ '[\u03f2\u13a0-\u13fd\u1e9e\ua720-\ua7ff\uab30-\uabbf\U00010000-\U0001ffff]' then
        return null;
    end if;
    -- A capital sigma is never the final one, and an ideographic full stop is a dot.
    host := translate(normalize(host, nfkc), chr(931) || chr(12290), chr(963) || '.');
    host := normalize(lower(host collate "und-x-icu"), nfkc);
    if host collate "und-x-icu" !~ '^[[:alnum:]._\u0900-\u0eff\u1000-\u109f-]+$' or host ~ '[\u115f\u1160\u1c80-\u1c88\u1f80-\u1fff]' then
        return null;
    end if;
    return (select string_agg(sluice.punycode(label), '.' order by n) from string_to_table(host, '.') with ordinality l (label, n));
exception when undefined_object then
    -- The server was built without ICU.
    return null;
end $$;

-- A job's url without the space around it and with its host in ASCII. Its user name and password move to the headers,
-- whose values are never shown. The rest is kept as written, and is percent-encoded when it is sent.
create function sluice.plain_url(inout url text, inout headers jsonb, out fault text)
language plpgsql stable as $$
declare
    -- Up to the //, the user name, the password, the host, and the rest.
    part  text[];
    login bytea;
    -- White space, and the invisible marks that come along with copied text.
    padding constant text := '[ \t\r\n'
        || case getdatabaseencoding() when 'UTF8' then '\u00a0\u2000-\u200b\u200e\u200f\u2028-\u202f\u3000\ufeff' else '' end || ']+';
begin
    if octet_length(url) > 8192 then
        fault := sluice.url_fault(url);
        return;
    end if;
    url := regexp_replace(url, '^' || padding || '|' || padding || '$', '', 'g');
    part := regexp_match(url, '^((?:[^/?#]*:)?//)(?:([^/?#:]*)(?::([^/?#]*))?@)?([^/?#:@]*)(.*)$');
    if part is null then
        return;
    end if;
    if part[4] ~ '[^\u0001-\u007f]' then
        part[4] := sluice.ascii_host(part[4]);
    end if;
    url := part[1] || part[4] || part[5];
    fault := case
        when url is null then 'url: has a host name that is not valid, or that SQL can''t convert; give its xn-- form'
        when part[2] ~* '%3a' then 'url: has a colon in its user name, which Basic authentication can''t carry'
        -- Browsers end the host there, so the application may have checked another one.
        when strpos(concat(part[2], part[3]), chr(92)) > 0 then 'url: has a backslash before its host; write %5C'
        when part[4] not like '[%' and part[5] ~ '^:[0-9]*[^0-9/?#].*@' then 'url: seems to have a /, ? or # in its password; write %2F, %3F or %23'
        else sluice.url_fault(concat(part[2], ':', part[3]))
    end;
    if fault is not null or concat(part[2], part[3]) = '' or jsonb_typeof(headers) <> 'object' then
        return;
    end if;
    if exists (select from jsonb_object_keys(headers) name where lower(name collate "C") = 'authorization') then
        fault := 'url: has a user name or password, and headers has Authorization; give one of them';
        return;
    end if;
    select string_agg(case when length(piece[1]) = 3 then decode(substr(piece[1], 2), 'hex') else convert_to(piece[1], 'UTF8') end, '' order by n)
    into login
    from regexp_matches(concat(part[2], ':', part[3]), '%..|.', 'g') with ordinality p (piece, n);
    headers := coalesce(headers, '{}') || jsonb_build_object('Authorization', 'Basic ' || replace(encode(login, 'base64'), chr(10), ''));
end $$;

-- Finds the target for a job that gives a target, a url or both. An automatic
-- target that does not exist yet is reported as missing, and is left for the API
-- or a dispatcher to make: the caller's transaction must write no shared row.
create or replace function sluice.route(
    target text, url text, method text,
    out name text, out missing boolean, out fault text, out code text
)
language plpgsql stable as $$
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
            when name is null then 'url: must begin with http:// or https:// and a host name, such as https://example.com/hook'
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

-- Checks and stores a batch of jobs, all or nothing, and answers in the same order.
-- Job i is element i of every array; an array that no job uses may be null.
-- An error's DETAIL is "job i". new_target names an automatic target that is still to be made.
--
-- It locks and writes no shared row, so the caller may keep its transaction open.
create function sluice.store_jobs(
    targets text[], urls text[], methods text[], header_sets jsonb[], content_types text[], bodies bytea[],
    delays interval[], run_ats timestamptz[], priorities bigint[], keys text[], idempotency_keys text[],
    attempt_limits bigint[], parents text[], traceparents text[],
    on_successes text[] default null, on_deads text[] default null
) returns table (id text, state text, duplicate boolean, new_target text, next_attempt_at timestamptz)
language plpgsql
set search_path = pg_catalog, pg_temp
set enable_seqscan = off
set plan_cache_mode = force_generic_plan
set standard_conforming_strings = on
set jit = off
as $$
#variable_conflict use_column
declare
    total constant integer := cardinality(bodies);
    moment constant timestamptz := clock_timestamp();
    any_options constant boolean := num_nonnulls(
        urls, methods, header_sets, delays, run_ats, priorities, keys, idempotency_keys, attempt_limits, parents) > 0;
    any_callbacks constant boolean := num_nonnulls(on_successes, on_deads) > 0;
    id_key constant bytea := (select k.key from sluice.id_key k where k.only_row);
    fault       text;
    address     record;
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
        -- Most URLs are printable ASCII with no @, and need nothing done.
        if urls[i] ~ '[^!-?A-~]' then
            address := sluice.plain_url(urls[i], header_sets[i]);
            if address.fault is not null then
                raise using errcode = '22023', message = address.fault, detail = 'job ' || i;
            end if;
            urls[i] := address.url;
            header_sets := coalesce(header_sets, array_fill(null::jsonb, array[total]));
            header_sets[i] := address.headers;
        end if;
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
        nonces[i] := sluice.new_nonce();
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
                select j.id, j.nonce, case when q.owner is null then q.due_at end as due_at,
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
                dues[i] := earlier.due_at;
            end if;
            unsettled[i] := false;
        end loop;
        exit when true <> all (unsettled);
    end loop;

    for i in 1 .. total loop
        id := sluice.job_ref(ids[i], nonces[i], id_key);
        state := coalesce(states[i], case when dues[i] > moment then 'scheduled' else 'ready' end);
        duplicate := states[i] is not null;
        new_target := new_targets[i];
        next_attempt_at := dues[i];
        return next;
    end loop;
end $$;

-- Enqueues one job in the caller's transaction, and returns its id. See docs/sql.md.
create or replace function sluice.enqueue(
    target          text default null,
    body            anycompatible default null::text,
    url             text default null,
    body_bytes      bytea default null,
    content_type    text default null,
    method          text default null,
    headers         jsonb default null,
    delay           interval default null,
    run_at          timestamptz default null,
    priority        bigint default null,
    key             text default null,
    idempotency_key text default null,
    max_attempts    bigint default null,
    parent          text default null,
    on_success      text default null,
    on_dead         text default null
) returns text
language plpgsql
security definer
set search_path = pg_catalog, pg_temp
as $$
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

    return (select id from sluice.store_jobs(
        array[target], array[url], array[method], array[nullif(headers, 'null')], array[content_type], array[bytes],
        array[delay], array[run_at], array[priority], array[key], array[idempotency_key],
        array[max_attempts], array[parent], null, array[on_success], array[on_dead]));
end $$;

-- Makes the callbacks of jobs that have just succeeded or died, in the transaction that records that.
-- Job i is element i of every array. The last four describe its last attempt, and may be null.
create or replace function sluice.call_back(
    job_ids bigint[], states text[], attempts integer[],
    statuses smallint[], errors text[], responses bytea[], truncations boolean[]
) returns void
language plpgsql as $$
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
            select sluice.job_ref(j.id, j.nonce, (select k.key from sluice.id_key k where k.only_row)) as ref,
                j.target, j.key, j.idempotency_key, j.traceparent,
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
            select job.ref as id, job.target, nullif(job.key, '') as key, job.idempotency_key,
                ended.state, ended.attempts, ended.status, ended.error,
                replace(encode(coalesce(ended.response, ''), 'base64'), chr(10), '') as response_base64,
                coalesce(ended.truncated, false) as response_truncated
        ) report
        where callback.name <> ''
    ), stored as (
        -- on_success and on_dead are empty, so a callback has none of its own.
        insert into sluice.jobs (id, created_at, nonce, priority, target, key, parent, on_success, on_dead, traceparent, content_type, body)
        select id, created_at, sluice.new_nonce(), 0, target, key, parent, '', '', traceparent, 'application/json', body from called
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

-- Makes a schedule's job, or says why it is refused.
create or replace function sluice.run_schedule(schedule text, out job text, out fault text)
language plpgsql as $$
declare
    s      sluice.schedules;
    detail text;
begin
    select * into strict s from sluice.schedules where name = schedule;
    select id into job from sluice.store_jobs(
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

-- The API of a program that knows 9 migrations can't read a masked id, so it goes on storing jobs its own way.
comment on function sluice.insert_jobs is 'For programs that know 9 migrations. Later ones call sluice.store_jobs.';

revoke all on all functions in schema sluice from public;
