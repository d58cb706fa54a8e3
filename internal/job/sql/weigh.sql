-- Debounces the keys of the jobs $1, in case no dispatcher has yet. To cancel the last job of a key must not leave an earlier one to be sent.
select (select count(*) from sluice.debounce(targets, keys))
from (
    select array_agg(target) as targets, array_agg(debounce_key) as keys
    -- IS TRUE keeps the planner off the other indexes. A job whose alarm has been moved on has been weighed.
    from (
        select distinct target, debounce_key from sluice.queue
        where job_id = any ($1) and (debounce_key is not null and alarm <= clock_timestamp()) is true
    ) unweighed
) all_keys
where keys is not null
