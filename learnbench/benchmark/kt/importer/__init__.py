"""Import a user's log or gradebook as a KT dataset."""
