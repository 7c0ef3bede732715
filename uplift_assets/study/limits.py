"""Sizes beyond which a study is refused: far above real use, and low enough to refuse before memory runs out."""

ARMS = 50
MODELS = 20
OUTCOMES = 20
COVARIATES = 100
BUDGETS = 50
SEGMENTS = 200
FOLDS = 100
DATES = 3_660
CELLS = 200_000  # dates × strata
REPLICATES = 50_000
CUTS = 10_000  # with intervals; each cut holds sums for 1,024 groups of clients
REPLICATES_TIMES_CUTS = 10_000_000
CUTS_WITHOUT_INTERVALS = 10_000_000
MAGNITUDE = 1e100  # squares and sums of anything smaller stay finite
