/* XSpace as upb sees it, for the targets that upb judges. They run from the root. */
#ifndef TFP_TESTS_FUZZ_SPACE_TYPE_H
#define TFP_TESTS_FUZZ_SPACE_TYPE_H

#include "google/protobuf/descriptor.upb.h"
#include "target.h"
#include "upb/reflection/def.h"

static inline const upb_MessageDef *load_space_type(void) {
    static char bytes[1 << 16];
    static upb_DefPool *pool;
    FILE *file = fopen("tfproto/_messages/schemas.binpb", "rb");
    CHECK(file != NULL);
    size_t size = fread(bytes, 1, sizeof bytes, file);
    CHECK(size < sizeof bytes && fclose(file) == 0);
    upb_Arena *arena = upb_Arena_New();
    size_t count;
    const google_protobuf_FileDescriptorProto *const *files =
        google_protobuf_FileDescriptorSet_file(
            google_protobuf_FileDescriptorSet_parse(bytes, size, arena), &count);
    pool = upb_DefPool_New();
    for (size_t i = 0; i < count; i++) {
        upb_Status status;
        upb_Status_Clear(&status);
        CHECK(upb_DefPool_AddFile(pool, files[i], &status) != NULL);
    }
    upb_Arena_Free(arena);
    return upb_DefPool_FindMessageByName(pool, "tensorflow.profiler.XSpace");
}

#endif
