-- Up to $3 actions of budget $1 that came before number $2, newest first.
-- The lower bound keeps the scan off the entries that were pruned.
select a.number, a.at, a.action, a.reason, a.result, a.pid, a.role, a.application_name, a.tags,
    (extract(epoch from a.at - a.began) * 1000)::bigint
from sluice.budget_actions a
where a.budget = $1 and a.number < $2
  and a.number > (select number from sluice.budget_actions where budget = $1 order by number desc limit 1) - 1000
order by a.number desc
limit $3
