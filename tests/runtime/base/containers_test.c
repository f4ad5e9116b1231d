// Pools, lists, tables, text and error messages.
#include <stdio.h>

#include "runtime/base/shared_table.h"
#include "runtime/base/table.h"
#include "runtime/base/text.h"
#include "tests/support/test.h"

TEST(base, table_and_list_keep_every_item_as_they_grow) {
  weft_pool_t pool = {0};
  weft_table_t table = {.pool = &pool};
  WEFT_LIST(char *) keys = {0};
  for (int i = 0; i < 1000; i++) {
    char *key = weft_pool_format(&pool, "key %d", i);
    EXPECT(WEFT_PUSH(&pool, keys, key) && weft_table_put_string(&table, key, key));
    EXPECT(weft_table_get_or_put(&table, key, strlen(key), &pool) == key);
  }
  for (size_t i = 0; i < keys.count; i++) EXPECT(weft_table_get_string(&table, keys.items[i]) == keys.items[i]);
  EXPECT_EQ(table.count, 1000);
  EXPECT(!weft_table_get_string(&table, "key 1000"));
  weft_pool_clear(&pool);
}

static void add_to_total(void *total, void *item) {
  *(int *)total += *(int *)item;
}

TEST(base, a_shared_item_lasts_until_its_last_reference) {
  int cleared = 0;
  weft_shared_table_t table;
  weft_shared_table_open(&table, NULL, sizeof(int), add_to_total, &cleared);
  const weft_digest_t keys[] = {{{1, 2, 3}}, {{1, 2, 4}}};  // In one bucket.
  int *first = weft_shared_table_acquire(&table, &keys[0]);
  int *second = weft_shared_table_acquire(&table, &keys[1]);
  EXPECT(first != second && *first == 0 && *second == 0);
  *first = 1;
  *second = 10;
  EXPECT(weft_shared_table_acquire(&table, &keys[0]) == first);
  weft_shared_table_release(&table, first);
  weft_shared_table_release(&table, NULL);
  EXPECT_EQ(cleared, 0);
  weft_shared_table_release(&table, first);
  EXPECT_EQ(cleared, 1);
  EXPECT_EQ(table.count, 1);
  EXPECT(weft_shared_table_acquire(&table, &keys[1]) == second);
  weft_shared_table_close(&table);
  EXPECT_EQ(cleared, 11);
}

TEST(base, text_grows) {
  weft_pool_t pool = {0};
  weft_text_t text = {.pool = &pool};
  EXPECT_STREQ(weft_text_string(&text), "");
  for (int i = 0; i < 500; i++) weft_text_append(&text, "%03d,", i);
  EXPECT_EQ(text.length, 2000);
  EXPECT_CONTAINS(weft_text_string(&text), "000,001,");
  EXPECT_CONTAINS(weft_text_string(&text), ",498,499,");
  weft_pool_clear(&pool);
}

TEST(base, an_overflowing_size_is_refused) {
  weft_pool_t pool = {0};
  EXPECT(!weft_pool_allocate(&pool, SIZE_MAX / 2, 4));
  EXPECT(pool.failed);
  EXPECT_CONTAINS(weft_last_error(), "out of host memory");
}

TEST(base, a_message_is_one_line_and_can_be_wrapped) {
  weft_set_error("bad\nname");
  weft_set_error("node 3: %s", weft_last_error());
  EXPECT_STREQ(weft_last_error(), "node 3: bad name");
}
