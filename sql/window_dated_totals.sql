-- The days' totals hold one date each, so a window's are those rows together.
from each_days_totals
