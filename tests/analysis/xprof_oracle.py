"""Prints, as JSON, what xprof's tools say of some traces. Its arguments are TOOL PATH pairs."""

import json
import sys

from xprof.convert.raw_to_tool_data import xspace_to_tool_data

if __name__ == "__main__":
    results = [
        json.loads(xspace_to_tool_data([path], tool, {"use_saved_result": False})[0])
        for tool, path in zip(sys.argv[1::2], sys.argv[2::2], strict=True)
    ]
    print(json.dumps(results))
