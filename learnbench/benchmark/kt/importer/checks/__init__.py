"""Checks that reject a log whose values contradict the roles of its columns."""
