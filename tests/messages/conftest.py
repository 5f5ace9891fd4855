from google.protobuf.internal import api_implementation

# Where protobuf has no wheel it falls back on pure Python, which differs from upb at the edges.
if api_implementation.Type() != "upb":
    collect_ignore = ["test_against_official.py", "test_trace_decoder.py"]
