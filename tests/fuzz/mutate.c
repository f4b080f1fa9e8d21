#include "tests/fuzz/mutate.h"

#include <stdlib.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

enum { LONGEST_PIECE = 4096, GROWTH = 32 };

size_t random_below(mutation *m, size_t bound)
{
    return (size_t)rand_r(&m->random) % bound;
}

int64_t random_integer(mutation *m, int64_t old)
{
    static const int powers[] = {4, 5, 6, 7, 8, 10, 16, 20, 24, 30, 31, 32, 35, 36, 53, 62, 63};
    const uint64_t step = random_below(m, 3) - 1;
    const uint64_t edge = ((uint64_t)1 << powers[random_below(m, COUNT_OF(powers))]) + step;
    const uint64_t choices[] = {random_below(m, 3),
                                random_below(m, 5),
                                random_below(m, 20),
                                -random_below(m, 5),
                                (uint64_t)old + 1,
                                (uint64_t)old - 1,
                                (uint64_t)old * 2,
                                edge,
                                edge,
                                -edge};
    return (int64_t)choices[random_below(m, COUNT_OF(choices))];
}

bool replace_bytes(mutation *m, size_t at, size_t size, bytes with)
{
    uint8_t piece[LONGEST_PIECE];
    if (with.size > sizeof piece || m->size - size + with.size > m->capacity)
        return false;
    memcpy(piece, with.data, with.size);
    memmove(m->data + at + with.size, m->data + at + size, m->size - at - size);
    memcpy(m->data + at, piece, with.size);
    m->size = m->size - size + with.size;
    m->end = m->end - size + with.size;
    return true;
}

bytes trade_part(mutation *m, uint32_t kind, bytes part)
{
    enum { KINDS = 251, OF_A_KIND = 64, LONGEST_PART = 160 };
    static struct kept_part {
        size_t size;
        uint8_t data[LONGEST_PART];
    } kept[KINDS][OF_A_KIND];
    struct kept_part *slot = &kept[kind % KINDS][random_below(m, OF_A_KIND)];
    if (part.size <= LONGEST_PART) {
        slot->size = part.size;
        memcpy(slot->data, part.data, part.size);
    }
    const struct kept_part *other = &kept[kind % KINDS][random_below(m, OF_A_KIND)];
    return other->size ? (bytes){other->data, other->size} : part;
}

bool scramble_bytes(mutation *m, size_t at, size_t size)
{
    uint8_t piece[LONGEST_PIECE];
    if (size + GROWTH > sizeof piece)
        return false;
    memcpy(piece, m->data + at, size);
    /* From nothing, it mostly makes a whole word of the dictionary. */
    const size_t kept = random_below(m, 3) ? size : 0;
    return replace_bytes(m, at, size, (bytes){piece, LLVMFuzzerMutate(piece, kept, kept + GROWTH)});
}

/* Tensors that hold shapes, axes and indices. */
static bool mutate_weights(mutation *m)
{
    const size_t width = random_below(m, 2) ? sizeof(int64_t) : sizeof(int32_t);
    if (m->end - m->begin < width)
        return false;
    const size_t at = m->begin + random_below(m, (m->end - m->begin) / width) * width;
    int64_t number = 0;
    memcpy(&number, m->data + at, width);
    number = random_integer(m, number);
    return replace_bytes(m, at, width, (bytes){(uint8_t *)&number, width});
}

/* Changes the text that follows its own length, which is `width` bytes at `offset` in the file. */
static bool mutate_header(mutation *m, size_t offset, size_t width)
{
    const size_t at = m->begin + offset;
    uint64_t length = 0;
    if (at + width > m->end)
        return false;
    memcpy(&length, m->data + at, width);
    if (length > m->end - at - width)
        return false;
    m->begin = at + width;
    m->end = m->begin + length;
    const bool changed = mutate_text(m);
    length = m->end - m->begin;
    memcpy(m->data + at, &length, width);
    return changed;
}

static bool mutate_file(mutation *m, const char *name)
{
    if (path_has_suffix(name, ".onnx") || path_has_suffix(name, ".model"))
        return mutate_protobuf(m);
    if (path_has_suffix(name, ".bin"))
        return mutate_weights(m);
    if (path_has_suffix(name, ".safetensors"))
        return mutate_header(m, 0, sizeof(uint64_t));
    if (path_has_suffix(name, ".npy"))
        return mutate_header(m, strlen("\x93NUMPY") + 2, sizeof(uint16_t));
    return !path_has_suffix(name, ".npz") && !path_has_suffix(name, ".gz") && mutate_text(m);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    fuzz_file files[MAX_FILES];
    const size_t count = split_files((bytes){data, size}, files);
    mutation m = {.data = data, .size = size, .capacity = capacity, .random = seed};
    const size_t first = count > 1 && files[0].content.size == 0;
    const fuzz_file *file = &files[first + random_below(&m, count - first)];
    m.begin = file->content.data - data;
    m.end = m.begin + file->content.size;
    if (random_below(&m, 8) > 0 && mutate_file(&m, file->name))
        return m.size;
    return LLVMFuzzerMutate(data, size, capacity);
}
