"""Plan jobs and run them in local subprocesses or on a Ray cluster."""
