-- Records that session $1, which would end at $2, is over. The hour allows for an API whose clock is behind.
with forgotten as (
    delete from sluice.sign_outs where ctid = any (array(
        select ctid from sluice.sign_outs where ends_at < now() - interval '1 hour' for update skip locked))
)
insert into sluice.sign_outs (session, ends_at) values ($1, $2) on conflict do nothing
