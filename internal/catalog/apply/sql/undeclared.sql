-- What owner $1 has, but for the targets $2, the schedules $3 and the budgets $4. A null spares all of its kind.
select 'target', name from sluice.targets where owner = $1 and $2::text[] is not null and (retired_at is null and name not in (select unnest($2))) is true
union all
select 'schedule', name from sluice.schedules where owner = $1 and $3::text[] is not null and (name not in (select unnest($3))) is true
union all
select 'budget', name from sluice.budgets where owner = $1 and $4::text[] is not null and (name not in (select unnest($4))) is true
order by 1 desc, 2
