#include "core/source.h"

#include <errno.h>
#include <string.h>

enum {
    LARGEST_READ = 1 << 30
};

#ifdef _WIN32
#include <io.h>
#include <windows.h>

static bool describe_file(tfp_source *source, tfp_error *error) {
    BY_HANDLE_FILE_INFORMATION facts;
    if (!GetFileInformationByHandle((HANDLE)_get_osfhandle(source->descriptor), &facts)) {
        return tfp_fail_os(error, EIO);
    }
    source->size = (uint64_t)facts.nFileSizeHigh << 32 | facts.nFileSizeLow;
    source->file_id = (uint64_t)facts.nFileIndexHigh << 32 | facts.nFileIndexLow;
    source->modified = (int64_t)((uint64_t)facts.ftLastWriteTime.dwHighDateTime << 32 |
                                 facts.ftLastWriteTime.dwLowDateTime);
    return true;
}

static int64_t read_at(int descriptor, uint8_t *out, size_t size, uint64_t offset) {
    OVERLAPPED position = {.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
    DWORD count = 0;
    if (!ReadFile((HANDLE)_get_osfhandle(descriptor), out, (DWORD)size, &count, &position) &&
        GetLastError() != ERROR_HANDLE_EOF) {
        errno = EIO;
        return -1;
    }
    return count;
}
#else
#include <sys/stat.h>
#include <unistd.h>

static bool describe_file(tfp_source *source, tfp_error *error) {
    struct stat facts;
    if (fstat(source->descriptor, &facts) != 0) {
        return tfp_fail_os(error, errno);
    }
#ifdef __APPLE__
    struct timespec modified = facts.st_mtimespec;
#else
    struct timespec modified = facts.st_mtim;
#endif
    source->size = (uint64_t)facts.st_size;
    source->file_id = facts.st_ino;
    source->modified = (int64_t)((uint64_t)modified.tv_sec * 1000000000 + modified.tv_nsec);
    return true;
}

static int64_t read_at(int descriptor, uint8_t *out, size_t size, uint64_t offset) {
    return pread(descriptor, out, size, (off_t)offset);
}
#endif

bool tfp_source_from_file(tfp_source *source, int descriptor, tfp_error *error) {
    *source = (tfp_source){.descriptor = descriptor, .is_watched = true};
    return describe_file(source, error);
}

static bool check_unchanged(const tfp_source *source, tfp_error *error) {
    tfp_source now = {.descriptor = source->descriptor};
    if (!describe_file(&now, error)) {
        return false;
    }
    return (now.size == source->size && now.file_id == source->file_id &&
            now.modified == source->modified) ||
           tfp_fail_changed(error);
}

bool tfp_source_read(const tfp_source *source, uint64_t offset, size_t size, uint8_t *out,
                     tfp_error *error) {
    if (offset > source->size || size > source->size - offset) {
        return tfp_fail_data(error, offset, "a read reaches past the end of the file");
    }
    if (source->memory != NULL) {
        memcpy(out, source->memory + offset, size);
        return true;
    }
    for (size_t done = 0; done < size;) {
        size_t wanted = TFP_MIN(size - done, LARGEST_READ);
        int64_t count =
            read_at(source->descriptor, out + done, wanted, source->base + offset + done);
        if (count == 0) {
            return tfp_fail_changed(error);
        }
        if (count < 0 && errno != EINTR) {
            return tfp_fail_os(error, errno);
        }
        done += (size_t)TFP_MAX(count, 0);
    }
    /* Checked afterwards, because a writer sets the file's time before it changes the bytes. */
    return !source->is_watched || check_unchanged(source, error);
}

bool tfp_source_load(const tfp_source *source, uint64_t offset, size_t size, tfp_buffer *buffer,
                     tfp_error *error) {
    buffer->count = 0;
    if (size > SIZE_MAX - TFP_BUFFER_PADDING || !TFP_RESERVE(buffer, size + TFP_BUFFER_PADDING)) {
        return tfp_fail_memory(error);
    }
    if (!tfp_source_read(source, offset, size, buffer->items, error)) {
        return false;
    }
    memset(buffer->items + size, 0, TFP_BUFFER_PADDING);
    buffer->count = size;
    return true;
}
