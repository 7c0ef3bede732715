-- One row for each client of a sample: its arm, its number of rows, its first cell, and each model's score.
with sampled as (
    select
        *,
        coalesce(day = min(day) over (partition by client), true) as is_first_day,
        $cell_hash as cell_hash
    from used_rows
    where (hash(client) >> 32) % $every = 0
)

select
    hash(sampled.client) as client_hash,
    min(sampled.arm_index) as arm_index,
    count(*) as row_count,
    min(cell_shares.cell) as first_cell,
    avg($inverse_propensity) as inverse_propensity,  -- noqa: RF02
    $scores  -- noqa: RF02
from sampled
inner join cell_shares on sampled.cell_hash = cell_shares.cell_hash and sampled.arm_index = cell_shares.arm_index
group by sampled.client
order by client_hash
