"""Render tables, reports and plots."""
