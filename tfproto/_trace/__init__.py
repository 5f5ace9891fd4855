"""Profiler traces. docs/architecture.md explains how the parts fit."""
