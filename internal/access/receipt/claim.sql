-- Makes receipt $1 unless it is there. Returns whether it did, and otherwise where the form led, if it has acted.
with forgotten as (
    delete from sluice.form_receipts where ctid = any (array(
        select ctid from sluice.form_receipts where at < now() - interval '1 day' for update skip locked))
), made as (
    insert into sluice.form_receipts (id) values ($1) on conflict do nothing returning id
)
select exists (select from made), (select leads_to from sluice.form_receipts where id = $1)
