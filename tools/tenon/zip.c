#include "tools/tenon/zip.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#ifdef TENON_HAS_ZLIB
#define ZLIB_CONST
#include <zlib.h>
#endif

enum {
    LOCAL_HEADER = 0x04034B50,
    LIST_ENTRY = 0x02014B50,
    END = 0x06054B50,
    END64 = 0x06064B50,
    END64_LOCATOR = 0x07064B50
};
enum {
    LOCAL_HEADER_BYTES = 30,
    LIST_ENTRY_BYTES = 46,
    END_BYTES = 22,
    LOCATOR_BYTES = 20,
    LONGEST_COMMENT = 65535
};
enum { STORED = 0, DEFLATED = 8, GREATEST_DEFLATE_RATIO = 1032, ZIP64_FIELD = 1, ENCRYPTED = 1 };

static bool holds(bytes archive, uint64_t offset, uint64_t size) {
    return offset <= archive.size && size <= archive.size - offset;
}

/* Little-endian; 0 past the end. */
static uint64_t number_at(bytes archive, uint64_t offset, int width) {
    uint64_t value = 0;
    for (int i = 0; i < width && holds(archive, offset, (uint64_t)width); i++)
        value |= (uint64_t)((const unsigned char *)archive.data)[offset + i] << 8 * i;
    return value;
}

static bool find_list(bytes archive, uint64_t *offset, uint64_t *count) {
    for (uint64_t back = END_BYTES; back <= archive.size && back <= END_BYTES + LONGEST_COMMENT;
         back++) {
        uint64_t end = archive.size - back;
        if (number_at(archive, end, 4) != END || number_at(archive, end + 20, 2) > back - END_BYTES)
            continue;
        uint64_t end64 = number_at(archive, end - LOCATOR_BYTES + 8, 8);
        bool large = number_at(archive, end - LOCATOR_BYTES, 4) == END64_LOCATOR &&
                     number_at(archive, end64, 4) == END64;
        *count = large ? number_at(archive, end64 + 32, 8) : number_at(archive, end + 10, 2);
        *offset = large ? number_at(archive, end64 + 48, 8) : number_at(archive, end + 16, 4);
        return true;
    }
    return false;
}

/* A size too large for its field is in an extra one. */
static void read_large_sizes(bytes archive, uint64_t at, uint64_t end, zip_member *file) {
    while (at < end && number_at(archive, at, 2) != ZIP64_FIELD)
        at += 4 + number_at(archive, at + 2, 2);
    uint64_t *fields[] = {&file->size, &file->packed_size, &file->offset};
    at += 4;
    for (int i = 0; i < 3 && at < end; i++) {
        if (*fields[i] == UINT32_MAX) {
            *fields[i] = number_at(archive, at, 8);
            at += 8;
        }
    }
}

/* Steps `*at` over one entry of the list. */
static bool read_entry(bytes archive, uint64_t *at, zip_member *file) {
    uint64_t name = *at + LIST_ENTRY_BYTES, name_length = number_at(archive, *at + 28, 2);
    uint64_t extra_end = name + name_length + number_at(archive, *at + 30, 2);
    if (number_at(archive, *at, 4) != LIST_ENTRY || !holds(archive, name, name_length))
        return false;
    snprintf(file->name, sizeof file->name, "%.*s", (int)name_length,
             (const char *)archive.data + name);
    file->flags = number_at(archive, *at + 8, 2);
    file->method = number_at(archive, *at + 10, 2);
    file->checksum = number_at(archive, *at + 16, 4);
    file->packed_size = number_at(archive, *at + 20, 4);
    file->size = number_at(archive, *at + 24, 4);
    file->offset = number_at(archive, *at + 42, 4);
    read_large_sizes(archive, name + name_length, extra_end, file);
    *at = extra_end + number_at(archive, *at + 32, 2);
    return true;
}

const char *list_zip(bytes archive, void (*visit)(void *user, const zip_member *member),
                     void *user) {
    uint64_t at, count;
    if (!find_list(archive, &at, &count))
        return "the archive has no list of files at its end, so it is cut short or not a zip file; "
               "download it again";
    /* Members that overlap could make a small archive take hours. */
    for (uint64_t i = 0, unclaimed = archive.size; i < count; i++) {
        zip_member file;
        if (!read_entry(archive, &at, &file) ||
            (file.packed_size > unclaimed && file.packed_size <= archive.size))
            return "the archive's list of files is corrupt; download it again";
        unclaimed -= file.packed_size <= unclaimed ? file.packed_size : 0;
        visit(user, &file);
    }
    return NULL;
}

#ifdef TENON_HAS_ZLIB

static uInt at_most_uint(uint64_t size) {
    return size < UINT_MAX ? (uInt)size : UINT_MAX;
}

/* Fills `size` bytes of `content`. If they are to be the `whole` stream, it has a byte to spare,
 * which shows a stream that is too long. */
static const char *inflate_into(bytes packed, unsigned char *content, size_t size, bool whole) {
    const unsigned char *input = packed.data;
    z_stream stream = {.next_in = input};
    stream.next_out = content;
    int result = inflateInit2(&stream, -MAX_WBITS);
    while (result == Z_OK) {
        stream.avail_in = at_most_uint(packed.size - (size_t)(stream.next_in - input));
        stream.avail_out = at_most_uint(size + whole - (size_t)(stream.next_out - content));
        result = inflate(&stream, Z_NO_FLUSH);
    }
    inflateEnd(&stream);
    return (result == Z_STREAM_END || !whole) && stream.next_out == content + size
               ? NULL
               : "its packed data is corrupt";
}

static bool fails_checksum(const zip_member *file, bytes content) {
    return crc32_z(0, content.data, content.size) != file->checksum;
}

#else

static const char *inflate_into(bytes packed, unsigned char *content, size_t size, bool whole) {
    (void)packed, (void)content, (void)size, (void)whole;
    return "it is compressed, and this tenon was built without zlib; unpack the archive first";
}

static bool fails_checksum(const zip_member *file, bytes content) {
    (void)file, (void)content;
    return false;
}

#endif

static const char *find_packed(bytes archive, const zip_member *file, bytes *packed) {
    uint64_t start = file->offset + LOCAL_HEADER_BYTES + number_at(archive, file->offset + 26, 2) +
                     number_at(archive, file->offset + 28, 2);
    if (number_at(archive, file->offset, 4) != LOCAL_HEADER ||
        !holds(archive, start, file->packed_size))
        return "it is not where the archive's list says";
    if (file->flags & ENCRYPTED)
        return "it is encrypted";
    if (file->method != STORED && file->method != DEFLATED)
        return "it is packed by a method other than deflate";
    if (file->method == STORED ? file->size != file->packed_size
                               : file->size / GREATEST_DEFLATE_RATIO > file->packed_size)
        return "the archive's list gives it an impossible size";
    *packed = (bytes){(const char *)archive.data + start, (size_t)file->packed_size};
    return NULL;
}

const char *peek_member(bytes archive, const zip_member *member, unsigned char *start,
                        size_t size) {
    bytes packed;
    const char *damage = find_packed(archive, member, &packed);
    if (damage)
        return damage;
    if (member->method == DEFLATED)
        return inflate_into(packed, start, size, false);
    memcpy(start, packed.data, size);
    return NULL;
}

const char *unpack_member(bytes archive, const zip_member *member, unsigned char **unpacked,
                          bytes *content) {
    const char *damage = find_packed(archive, member, content);
    if (damage)
        return damage;
    if (member->method == DEFLATED) {
        if (member->size >= SIZE_MAX || !(*unpacked = malloc((size_t)member->size + 1)))
            return "there is not enough memory to unpack it";
        if ((damage = inflate_into(*content, *unpacked, (size_t)member->size, true)))
            return damage;
        *content = (bytes){*unpacked, (size_t)member->size};
    }
    return fails_checksum(member, *content) ? "it does not match its checksum" : NULL;
}

typedef struct reading {
    bytes archive;
    member_visitor visit;
    void *user;
} reading;

static void unpack_and_visit(void *user, const zip_member *member) {
    const reading *state = user;
    unsigned char *unpacked = NULL;
    bytes content = {0};
    const char *damage = unpack_member(state->archive, member, &unpacked, &content);
    state->visit(state->user, member->name, content, damage);
    free(unpacked);
}

const char *read_zip(bytes archive, member_visitor visit, void *user) {
    reading state = {archive, visit, user};
    return list_zip(archive, unpack_and_visit, &state);
}
