-- Quantiles of one regressor, from a sample of its values that does not depend on the order of the rows.
select quantile_disc($regressor, $quantiles) as quantiles
from used_rows
where hash($regressor) % $every = 0
