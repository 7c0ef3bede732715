-- The rows that have every prediction, in the cells (a date and a stratum) where arms can be compared.
from arm_rows
where complete and hash(day, stratum) not in (select cells_left_out.cell_hash from cells_left_out)
