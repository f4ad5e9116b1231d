// Lists of attributes. Inside the library a list ends with an entry that has no name, and NULL is an empty list.
#pragma once

#include "runtime/base/text.h"
#include "weft/graph.h"

#define WEFT_ATTRIBUTES(...) ((const weft_attribute_t[]){__VA_ARGS__, {0}})
#define WEFT_INT(key, value) ((weft_attribute_t){key, WEFT_ATTRIBUTE_INT, 0, {.integer = (value)}})
#define WEFT_FLOAT(key, value) ((weft_attribute_t){key, WEFT_ATTRIBUTE_FLOAT, 0, {.real = (value)}})
#define WEFT_STRING(key, value) ((weft_attribute_t){key, WEFT_ATTRIBUTE_STRING, 0, {.string = (value)}})
#define WEFT_INTS(key, values, count) ((weft_attribute_t){key, WEFT_ATTRIBUTE_INTS, count, {.integers = (values)}})

size_t weft_attributes_count(const weft_attribute_t *list);
const weft_attribute_t *weft_attributes_find(const weft_attribute_t *list, const char *name);

// These give `otherwise` for an absent attribute. A bool reads as an integer, and an integer as a float.
int64_t weft_attribute_int(const weft_attribute_t *list, const char *name, int64_t otherwise);
double weft_attribute_float(const weft_attribute_t *list, const char *name, double otherwise);
const char *weft_attribute_string(const weft_attribute_t *list, const char *name, const char *otherwise);

// Refuses a caller's array if an entry is malformed or a name repeats.
weft_status_t weft_attributes_check(const weft_attribute_t *attributes, size_t count);

// Refuses attributes whose kinds differ from a declaration such as "axis:int pads:ints". Others are free.
weft_status_t weft_attributes_match(const weft_attribute_t *list, const char *declaration);

bool weft_attribute_is_declared(const char *declaration, const char *name);

// A deep copy of `count` entries as a list. NULL when out of memory.
const weft_attribute_t *weft_attributes_copy(weft_pool_t *pool, const weft_attribute_t *attributes, size_t count);

// A shallow copy of `list` with the entries of `changes` added or replaced. NULL when out of memory.
const weft_attribute_t *weft_attributes_merge(weft_pool_t *pool, const weft_attribute_t *list,
                                              const weft_attribute_t *changes);

// A shallow copy of `list` less what a declaration names. NULL when out of memory.
const weft_attribute_t *weft_attributes_without(weft_pool_t *pool, const weft_attribute_t *list,
                                                const char *declaration);

// Appends bytes that are equal for two lists only if the lists are.
void weft_attributes_append_key(const weft_attribute_t *list, weft_text_t *key);
