// CIDs against the specifications' vectors, and DAG-CBOR both ways.
#include "runtime/provenance/store/dag.h"

#include "tests/support/test.h"

TEST(cid, matches_the_published_vectors) {
  static const struct {
    int codec;
    const char *data, *text;
  } vectors[] = {
      {WEFT_CODEC_RAW, "", "bafkreihdwdcefgh4dqkjv67uzcmw7ojee6xedzdetojuzjevtenxquvyku"},
      {WEFT_CODEC_RAW, "hello world", "bafkreifzjut3te2nhyekklss27nh3k72ysco7y32koao5eei66wof36n5e"},
      {WEFT_CODEC_RAW, "cccc", "bafkreifw7plhl6mofk6sfvhnfh64qmkq73oeqwl6sloru6rehaoujituke"},
      {WEFT_CODEC_DAG_CBOR, "\xa0", "bafyreigbtj4x7ip5legnfznufuopl4sg4knzc2cof6duas4b3q2fy6swua"},
  };
  for (size_t i = 0; i < WEFT_COUNT(vectors); i++) {
    weft_cid_t made;
    weft_cid_t parsed;
    ASSERT_OK(weft_cid_of_block(vectors[i].codec, vectors[i].data, strlen(vectors[i].data), &made));
    EXPECT_STREQ(weft_cid_label(&made).text, vectors[i].text);
    ASSERT_OK(weft_cid_parse(vectors[i].text, &parsed));
    EXPECT(weft_cid_equal(&made, &parsed));
  }
  EXPECT_STREQ(weft_cid_label(&(weft_cid_t){0}).text, "null");
}

TEST(cid, has_one_spelling) {
  static const char *const wrong[] = {
      "",
      "bafkrei",
      "BAFKREIHDWDCEFGH4DQKJV67UZCMW7OJEE6XEDZDETOJUZJEVTENXQUVYKU",
      "bafkreihdwdcefgh4dqkjv67uzcmw7ojee6xedzdetojuzjevtenxquvykv",  // A spare bit is set.
      "bafybeihdwdcefgh4dqkjv67uzcmw7ojee6xedzdetojuzjevtenxquvyku",  // DAG-PB.
  };
  for (size_t i = 0; i < WEFT_COUNT(wrong); i++)
    EXPECT_FAILS(weft_cid_parse(wrong[i], &(weft_cid_t){0}), WEFT_ERROR_ARGUMENT, "CID");
}

static void expect_encoding(const weft_dag_t *dag, weft_pool_t *pool, const char *want, size_t want_bytes) {
  const void *data;
  size_t bytes;
  ASSERT_OK(weft_dag_encode(dag, pool, &data, &bytes));
  EXPECT(bytes == want_bytes && memcmp(data, want, bytes) == 0);
}

TEST(dag, encodes_canonically_and_reads_that_back) {
  static const char want[] =
      "\xa3\x61z\x86\x17\x18\x18\x39\x01\x00\x3b\x7f\xff\xff\xff\xff\xff\xff\xff\xf5\xf6"
      "\x62yy\x64\xc3\xa9?\n\x62zz\xa0";
  weft_pool_t pool = {0};
  weft_dag_t *list = weft_dag_list(&pool);
  const int64_t numbers[] = {23, 24, -257, INT64_MIN};
  for (size_t i = 0; i < WEFT_COUNT(numbers); i++) weft_dag_push(&pool, list, weft_dag_int(&pool, numbers[i]));
  weft_dag_push(&pool, list, weft_dag_bool(&pool, true));
  weft_dag_push(&pool, list, weft_dag_link(&pool, &(weft_cid_t){0}));
  weft_dag_t *map = weft_dag_map(&pool);
  weft_dag_put(&pool, map, "zz", weft_dag_null(&pool));
  weft_dag_put(&pool, map, "yy", weft_dag_text(&pool, "\xc3\xa9\xff\n"));
  weft_dag_put(&pool, map, "z", list);
  weft_dag_put(&pool, map, "zz", weft_dag_map(&pool));
  expect_encoding(map, &pool, want, sizeof want - 1);
  const weft_dag_t *read;
  if (EXPECT_OK(weft_dag_decode(want, sizeof want - 1, &pool, &read)))
    expect_encoding(read, &pool, want, sizeof want - 1);
  for (size_t bytes = 0; bytes < sizeof want - 1; bytes++)
    EXPECT_FAILS(weft_dag_decode(want, bytes, &pool, &read), WEFT_ERROR_FORMAT, "cut short");
  weft_pool_clear(&pool);
}

TEST(dag, refuses_what_is_not_canonical) {
  static const char *const cases[][2] = {
      {"\x18\x17", "shortest"},
      {"\x78\x01x", "shortest"},
      {"\x9f\xff", "of a kind"},
      {"\xf9\x3c\x01", "of a kind"},
      {"\xf7", "of a kind"},
      {"\x41x", "of a kind"},
      {"\xa2\x61y\x01\x61x\x01", "out of order"},
      {"\xa2\x61x\x01\x61x\x01", "repeated"},
      {"\xa1\x01\x01", "key is not text"},
      {"\x61\xff", "UTF-8"},
      {"\xd8\x2b\x01", "tag other"},
      {"\xd8\x2a\x41x", "a link is not"},
      {"\x1b\xff\xff\xff\xff\xff\xff\xff\xff", "past 64"},
      {"\x9b\xff\xff\xff\xff\xff\xff\xff\xff", "cut short"},
      {"\x7b\xff\xff\xff\xff\xff\xff\xff\xff", "cut short"},
      {"\x01\x01", "at its byte 1: more follows"},
  };
  weft_pool_t pool = {0};
  const weft_dag_t *dag;
  for (size_t i = 0; i < WEFT_COUNT(cases); i++)
    EXPECT_FAILS(weft_dag_decode(cases[i][0], strlen(cases[i][0]), &pool, &dag), WEFT_ERROR_FORMAT, cases[i][1]);
  weft_pool_clear(&pool);
}

TEST(dag, bounds_depth_and_items) {
  weft_pool_t pool = {0};
  const weft_dag_t *dag;
  uint8_t nested[WEFT_DAG_DEPTH + 1] = {0};
  memset(nested, 0x81, WEFT_DAG_DEPTH);
  EXPECT_OK(weft_dag_decode(nested + 1, WEFT_DAG_DEPTH, &pool, &dag));
  EXPECT_FAILS(weft_dag_decode(nested, sizeof nested, &pool, &dag), WEFT_ERROR_FORMAT, "32 deep");
  static const uint8_t zeros[5 + WEFT_DAG_ITEMS] = {0x9a, 0, 2, 0, 0};
  EXPECT_FAILS(weft_dag_decode(zeros, sizeof zeros, &pool, &dag), WEFT_ERROR_FORMAT, "131072 items");
  weft_pool_clear(&pool);
}
