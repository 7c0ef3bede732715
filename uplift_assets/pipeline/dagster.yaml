telemetry:
  enabled: false
nux:
  enabled: false
# Each run uses every core that it is allowed, so a few at a time is plenty.
concurrency:
  runs:
    max_concurrent_runs: 2
run_monitoring:
  enabled: true
  max_runtime_seconds: 21600
run_retries:
  enabled: true
# For the terminal. The UI still gets every event.
python_logs:
  python_log_level: WARNING
