#include "diagnosis/binary.h"

#include <inttypes.h>
#include <string.h>

enum { ELF_NO_BITS = 8, ELF_EXTENDED_INDEX = 0xFFFF, PE_SECTION_BYTES = 40, NAME_BYTES = 32 };

bool tn_bytes_slice(tn_bytes bytes, uint64_t offset, uint64_t size, tn_bytes *slice) {
    if (offset > bytes.size || size > bytes.size - offset)
        return false;
    *slice = (tn_bytes){bytes.data + offset, (size_t)size};
    return true;
}

uint64_t tn_bytes_number(tn_bytes bytes, uint64_t offset, int width) {
    tn_bytes field;
    uint64_t value = 0;
    if (tn_bytes_slice(bytes, offset, (uint64_t)width, &field))
        for (int i = width - 1; i >= 0; i--)
            value = value << 8 | field.data[i];
    return value;
}

static tenon_status part_of(tn_bytes file, uint64_t offset, uint64_t size, tn_bytes *part) {
    if (tn_bytes_slice(file, offset, size, part))
        return TENON_OK;
    return tn_fail(TENON_IO_ERROR,
                   "it is cut short: it has %zu bytes, and its headers need %" PRIu64, file.size,
                   size > UINT64_MAX - offset ? UINT64_MAX : offset + size);
}

static void copy_name(tn_bytes names, uint64_t offset, char name[NAME_BYTES]) {
    for (int i = 0; i < NAME_BYTES; i++)
        name[i] = (char)(i + 1 < NAME_BYTES ? tn_bytes_number(names, offset + i, 1) : 0);
}

typedef struct elf_file {
    tn_bytes bytes, headers;
    int word; /* 4 or 8; the offsets of most fields follow from it */
    uint64_t header_size;
} elf_file;

static tenon_status elf_section(const elf_file *elf, uint64_t index, tn_bytes *section) {
    uint64_t header = index * elf->header_size;
    uint64_t size = tn_bytes_number(elf->headers, header + 8 + 3 * elf->word, elf->word);
    *section = (tn_bytes){elf->bytes.data, 0};
    if (index == 0 || tn_bytes_number(elf->headers, header + 4, 4) == ELF_NO_BITS)
        return TENON_OK;
    return part_of(elf->bytes, tn_bytes_number(elf->headers, header + 8 + 2 * elf->word, elf->word),
                   size, section);
}

static tenon_status elf_sections(tn_bytes file, tn_section_visitor visit, void *user) {
    elf_file elf = {.bytes = file, .word = tn_bytes_number(file, 4, 1) == 1 ? 4 : 8};
    tn_bytes names;
    TN_TRY(part_of(file, 0, 40 + 3 * elf.word, &names));
    if (file.data[5] != 1)
        return tn_unsupported("it is a big-endian ELF file");
    uint64_t table = tn_bytes_number(file, 24 + 2 * elf.word, elf.word);
    elf.header_size = tn_bytes_number(file, 34 + 3 * elf.word, 2);
    uint64_t count = tn_bytes_number(file, 36 + 3 * elf.word, 2);
    uint64_t names_index = tn_bytes_number(file, 38 + 3 * elf.word, 2);
    if (table == 0)
        return TENON_OK;
    if (elf.header_size < 16U + 6 * elf.word)
        return tn_fail(TENON_IO_ERROR, "its section headers are damaged");
    /* Numbers too large for the file's header are kept in the first section's. */
    TN_TRY(part_of(file, table, (count ? count : 1) * elf.header_size, &elf.headers));
    if (count == 0)
        count = tn_bytes_number(elf.headers, 8 + 3 * elf.word, 4);
    if (names_index == ELF_EXTENDED_INDEX)
        names_index = tn_bytes_number(elf.headers, 8 + 4 * elf.word, 4);
    TN_TRY(part_of(file, table, count * elf.header_size, &elf.headers));
    TN_TRY(elf_section(&elf, names_index, &names));
    for (uint64_t i = 1; i < count; i++) {
        char name[NAME_BYTES];
        tn_bytes section;
        copy_name(names, tn_bytes_number(elf.headers, i * elf.header_size, 4), name);
        TN_TRY(elf_section(&elf, i, &section));
        TN_TRY(visit(user, name, section));
    }
    return TENON_OK;
}

static tenon_status pe_sections(tn_bytes file, uint64_t start, tn_section_visitor visit,
                                void *user) {
    uint64_t count = tn_bytes_number(file, start + 6, 2);
    uint64_t table = start + 24 + tn_bytes_number(file, start + 20, 2);
    tn_bytes headers;
    TN_TRY(part_of(file, table, count * PE_SECTION_BYTES, &headers));
    for (uint64_t header = 0; header < headers.size; header += PE_SECTION_BYTES) {
        char name[NAME_BYTES];
        tn_bytes section;
        copy_name((tn_bytes){headers.data + header, 8}, 0, name);
        TN_TRY(part_of(file, tn_bytes_number(headers, header + 20, 4),
                       tn_bytes_number(headers, header + 16, 4), &section));
        /* What the file holds is padded to a whole block. */
        uint64_t loaded_size = tn_bytes_number(headers, header + 8, 4);
        if (loaded_size < section.size)
            section.size = (size_t)loaded_size;
        TN_TRY(visit(user, name, section));
    }
    return TENON_OK;
}

static bool has_mark(tn_bytes file, uint64_t offset, const char *mark, size_t length) {
    tn_bytes found;
    return tn_bytes_slice(file, offset, length, &found) && memcmp(found.data, mark, length) == 0;
}

tenon_status tn_binary_sections(tn_bytes file, tn_section_visitor visit, void *user) {
    if (file.size >= 4 && has_mark(file, 0, "\177ELF", 4))
        return elf_sections(file, visit, user);
    uint64_t pe_start = tn_bytes_number(file, 60, 4);
    if (file.size >= 2 && has_mark(file, 0, "MZ", 2) && has_mark(file, pe_start, "PE\0\0", 4))
        return pe_sections(file, pe_start, visit, user);
    return tn_unsupported("it is neither an ELF nor a PE file");
}
