-- Up to $4 of the first $3 candidates that match the filters $5..$13, and the last id that was
-- looked at, or null if no candidate is left. The candidates come from a source, in order.
-- Both parts are read lazily, so no more rows are fetched than the matches take.
with candidate (id, plausible) as materialized (
    {{source}}
    limit $3
), matched as materialized (
    select id from candidate
    where plausible and case
        when $5::text[] is not null and coalesce(
            (select state from sluice.finished where job_id = candidate.id),
            (select sluice.job_state(null, owner, due_at) from sluice.queue where job_id = candidate.id)) <> all ($5) then false
        when num_nonnulls($11::timestamptz, $12::timestamptz) > 0 and (
            select (finished_at < $11 or finished_at >= $12) is not true from sluice.finished where job_id = candidate.id
        ) is not true then false
        when num_nonnulls($6::text, $7::text, $8::text, $9::timestamptz, $10::timestamptz, $13::text) = 0 then true
        else (
            select (target <> $6 or key <> $7 or coalesce(parent, '') <> $8 or created_at < $9 or created_at >= $10
                or coalesce(idempotency_key, '') <> $13) is not true
            from sluice.jobs where id = candidate.id)
    end
    limit $4
)
select ids, case
    when cardinality(ids) = $4 then ids[$4]
    else (select id from candidate offset $3 - 1)
end
from (select array(select id from matched) as ids) found
