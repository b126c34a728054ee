"""Store, validate and track the records of jobs."""
