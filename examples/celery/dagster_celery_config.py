"""dagster-celery's workers import this module by name to find their broker."""

import os

broker_url = result_backend = os.environ["UPLIFT_CELERY_BROKER"]
