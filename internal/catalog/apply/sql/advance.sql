-- Notes that owner $1 applies the document with the digest $3 at the revision $2, unless a later revision
-- or this very one has been applied. Returns whether it did, and the revision that it found.
with noted as (
    insert into sluice.revisions as r (owner, revision, digest) values ($1, $2, $3)
    on conflict (owner) do update set revision = $2, digest = $3
    where r.revision < $2 or r.revision = $2 and r.digest <> $3
    returning true
)
select exists (select from noted), coalesce((select revision from sluice.revisions where owner = $1), 0)
