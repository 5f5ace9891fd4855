"""What each library does for each job.

A side takes a `Clock` and the input's path, does its work under `with clock:`, and returns a
`Digest` of the result. Imports, at the top of its module, and digests are not timed.
"""
