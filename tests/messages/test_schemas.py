import runpy

import pytest
from support import official
from support.samples import ROOT, sample

# TensorFlow added these after the version whose descriptors are among the samples.
NEWER_DTYPES = {"DT_INT2", "DT_UINT2", "DT_FLOAT4_E2M1FN"}


def test_generated_files_are_current():
    pytest.importorskip("grpc_tools")
    generate = runpy.run_path(str(ROOT / "tools" / "generate_messages.py"))["generate"]
    stale = [path.name for path, content in generate().items() if path.read_bytes() != content]
    assert not stale, "run tools/generate_messages.py"


def outline(message):
    for field in message.field:
        field.ClearField("json_name")
    return {
        "fields": list(message.field),
        "oneofs": [oneof.name for oneof in message.oneof_decl],
        "reserved": list(message.reserved_range),
        "is_map": message.options.map_entry,
        "nested": {nested.name: outline(nested) for nested in message.nested_type},
    }


def file_outline(file):
    return {
        "package": file.package,
        "syntax": file.syntax,
        "messages": {message.name: outline(message) for message in file.message_type},
        "enums": {
            (enum.name, value.name): value.number
            for enum in file.enum_type
            for value in enum.value
            if value.name.removesuffix("_REF") not in NEWER_DTYPES
        },
    }


def test_schemas_equal_upstream_field_for_field():
    upstream = official.read_schemas(sample("upstream_schemas.binpb"))
    ours = official.read_schemas(official.OUR_SCHEMAS)
    assert ours.keys() - upstream.keys() == {"hlo.proto"}
    for name, file in upstream.items():
        assert file_outline(ours[name]) == file_outline(file), name
