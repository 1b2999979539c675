#include "tools/tenon/seed.h"

#include "tools/tenon/elements.h"

#include <ctype.h>

typedef struct filling {
    const char *word; /* a part of the input's name, in lower case */
    const char *description;
    int least, most;
    bool counts; /* 0, 1, 2 along the last axis */
} filling;

/* The first match wins. Ids stay low enough for any vocabulary. */
static const filling integer_fillings[] = {
    {"mask", "ones", 1, 1, false},
    {"type", "zeros", 0, 0, false},
    {"segment", "zeros", 0, 0, false},
    {"position", "positions from 0", 0, 0, true},
    {"len", "ones", 1, 1, false},
    {"ids", "ids from 1 to 9", 1, 9, false},
    {"token", "ids from 1 to 9", 1, 9, false},
    {"", "zeros and ones", 0, 1, false},
};
static const filling byte_filling = {"", "from 0 to 255", 0, 255, false};

static bool contains_word(const char *name, const char *word) {
    do {
        size_t matched = 0;
        while (word[matched] && tolower((unsigned char)name[matched]) == word[matched])
            matched++;
        if (!word[matched])
            return true;
    } while (*name++);
    return false;
}

/* NULL stands for uniform fractions. */
static const filling *choose_filling(const char *name, tenon_dtype dtype) {
    const filling *choice = integer_fillings;
    while (!contains_word(name, choice->word))
        choice++;
    if (dtype_kind(dtype) == 'f')
        return choice == integer_fillings ? choice : NULL;
    return dtype == TENON_UINT8 && !*choice->word ? &byte_filling : choice;
}

/* Knuth's 64-bit linear congruential generator, whose high bits are the good ones. */
static uint32_t next_random(uint64_t *state) {
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(*state >> 32);
}

const char *seed_tensor(const char *name, tenon_tensor *tensor) {
    const filling *choice = choose_filling(name, tenon_tensor_dtype(tensor));
    uint64_t state = 0;
    for (const char *letter = name; *letter; letter++)
        state = next_random(&state) + (state << 8) + (unsigned char)*letter;
    int rank = tenon_tensor_rank(tensor);
    int64_t row_length = rank ? tenon_tensor_dims(tensor)[rank - 1] : 1;
    for (int64_t i = 0; i < tenon_tensor_element_count(tensor); i++) {
        uint32_t random = next_random(&state);
        if (!choice)
            store_element(tensor, i, real_number(random * 0x1p-32));
        else if (choice->counts)
            store_element(tensor, i, whole_number(i % row_length));
        else
            store_element(
                tensor, i,
                whole_number(choice->least + random % (choice->most - choice->least + 1)));
    }
    return choice ? choice->description : "uniform from 0 to 1";
}
