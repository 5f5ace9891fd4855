"""Debugger V2 dumps and GraphDebugInfo."""
