"""The official protobuf package's classes for our schemas, as `official.XSpace` and so on.

They live in a private pool, so TensorFlow can be imported beside them. With TFPROTO_SAMPLES they
come from TensorFlow's own descriptors, and otherwise from ours. Enum values are here too.
"""

import os
from pathlib import Path

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper

from .samples import ROOT

OUR_SCHEMAS = ROOT / "tfproto" / "_messages" / "schemas.binpb"


def read_schemas(path):
    """The files of a descriptor set, by base name."""
    files = descriptor_pb2.FileDescriptorSet.FromString(path.read_bytes()).file
    return {file.name.rpartition("/")[2]: file for file in files}


def _load():
    files = read_schemas(OUR_SCHEMAS)
    if "TFPROTO_SAMPLES" in os.environ:
        upstream = read_schemas(Path(os.environ["TFPROTO_SAMPLES"], "upstream_schemas.binpb"))
        files = {**upstream, "hlo.proto": files["hlo.proto"]}
    pool = descriptor_pool.DescriptorPool()
    for proto in files.values():
        file = pool.AddSerializedFile(proto.SerializeToString())
        for name, message in file.message_types_by_name.items():
            yield name, _message_class(message)
        for name, enum in file.enum_types_by_name.items():
            yield name, EnumTypeWrapper(enum)
            yield from ((value.name, value.number) for value in enum.values)


def _message_class(descriptor):
    cls = message_factory.GetMessageClass(descriptor)
    for nested in descriptor.nested_types:
        setattr(cls, nested.name, _message_class(nested))
    return cls


globals().update(_load())
