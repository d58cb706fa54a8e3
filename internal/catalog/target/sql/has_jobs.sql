-- Whether target $1 has an unfinished job. Each half reads one of the queue's partial indexes.
select exists (select from sluice.queue where target = $1 and owner is null)
    or exists (select from sluice.queue where target = $1 and owner is not null)
