// Writing and reading the header and the sections of a CARv1 file.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): for fallocate().
#include "runtime/provenance/store/car.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "runtime/formats/signature.h"

enum { LENGTH_BYTES = 4, HEADER_BYTES = 256, MORE = 0x80 };

static void write_length(weft_writer_t *writer, size_t length) {
  for (; length >= MORE; length >>= 7) weft_writer_write(writer, &(uint8_t){(uint8_t)(length | MORE)}, 1);
  weft_writer_write(writer, &(uint8_t){(uint8_t)length}, 1);
}

// The bytes that it takes; 0 if it is too long or not in its shortest form.
static size_t read_length(const uint8_t bytes[LENGTH_BYTES], size_t *out_length) {
  *out_length = 0;
  for (size_t i = 0; i < LENGTH_BYTES; i++) {
    *out_length |= (size_t)(bytes[i] & (MORE - 1)) << 7 * i;
    if (bytes[i] < MORE) return bytes[i] ? i + 1 : 0;
  }
  return 0;
}

weft_status_t weft_car_write_header(weft_writer_t *writer, const weft_cid_t *root, weft_pool_t *pool) {
  weft_dag_t *roots = weft_dag_list(pool);
  weft_dag_push(pool, roots, weft_dag_link(pool, root));
  weft_dag_t *header = weft_dag_map(pool);
  weft_dag_put(pool, header, "roots", roots);
  weft_dag_put(pool, header, "version", weft_dag_int(pool, 1));
  const void *data;
  size_t bytes;
  WEFT_TRY(weft_dag_encode(header, pool, &data, &bytes));
  WEFT_REQUIRE(fseek(writer->file, 0, SEEK_SET) == 0, WEFT_ERROR_IO, "cannot write %s: %s", writer->path,
               strerror(errno));
  write_length(writer, bytes);
  weft_writer_write(writer, data, bytes);
  return WEFT_OK;
}

void weft_car_write_section(weft_writer_t *writer, const weft_cid_t *cid, const void *data, size_t bytes) {
  write_length(writer, sizeof cid->bytes + bytes);
  weft_writer_write(writer, cid->bytes, sizeof cid->bytes);
  // Only a hint: it spares the file system from reserving room page by page.
  if (bytes == WEFT_BLOCK_BYTES)
    (void)fallocate(fileno(writer->file), FALLOC_FL_KEEP_SIZE, ftello(writer->file), WEFT_BLOCK_BYTES);
  weft_writer_write(writer, data, bytes);
  // Starts writing the file out, and frees the pages that already are. Reusing those costs less than taking new ones.
  if (bytes == WEFT_BLOCK_BYTES) (void)posix_fadvise(fileno(writer->file), 0, 0, POSIX_FADV_DONTNEED);
}

static weft_status_t parse_header(const uint8_t *start, size_t available, weft_pool_t *pool, weft_cid_t *out_root,
                                  uint64_t *out_end) {
  size_t bytes;
  size_t lead = read_length(start, &bytes);
  WEFT_REQUIRE(lead && lead + bytes <= available, WEFT_ERROR_FORMAT, "it is cut short, or longer than %d bytes",
               HEADER_BYTES);
  const weft_dag_t *header;
  WEFT_TRY(weft_dag_decode(start + lead, bytes, pool, &header));
  const weft_dag_t *version = weft_dag_get(header, "version");
  const weft_dag_t *roots = weft_dag_get(header, "roots");
  WEFT_REQUIRE(version && version->kind == WEFT_DAG_INT && version->integer == 1, WEFT_ERROR_FORMAT,
               "its version is not 1");
  WEFT_REQUIRE(header->items.count == 2 && roots && roots->kind == WEFT_DAG_LIST && roots->items.count == 1 &&
                   roots->items.items[0]->kind == WEFT_DAG_LINK,
               WEFT_ERROR_FORMAT, "it must hold just a version and one root");
  *out_root = roots->items.items[0]->link;
  *out_end = lead + bytes;
  return WEFT_OK;
}

weft_status_t weft_car_read_header(const weft_file_t *file, weft_pool_t *pool, weft_cid_t *out_root,
                                   uint64_t *out_end) {
  uint8_t start[HEADER_BYTES] = {0};
  size_t available = WEFT_MIN(sizeof start, file->size);
  WEFT_TRY(weft_file_read_at(file, 0, available, start));
  weft_status_t status = parse_header(start, available, pool, out_root, out_end);
  if (status == WEFT_ERROR_FORMAT && available) weft_refuse_file((weft_bytes_t){start, available}, weft_last_error());
  WEFT_REQUIRE(status == WEFT_OK, status, "%s has no CARv1 header at offset 0: %s", file->path, weft_last_error());
  return WEFT_OK;
}

static weft_status_t bad_section(const weft_file_t *file, uint64_t start, const char *fault) {
  return weft_fail(WEFT_ERROR_FORMAT, "the section at offset %" PRIu64 " of %s %s", start, file->path, fault);
}

weft_status_t weft_car_read_section(const weft_file_t *file, uint64_t start, weft_car_section_t *out_section) {
  weft_cid_t cid;
  uint8_t head[LENGTH_BYTES + sizeof cid.bytes] = {0};
  WEFT_TRY(weft_file_read_at(file, start, WEFT_MIN(sizeof head, file->size - start), head));
  size_t length;
  size_t lead = read_length(head, &length);
  if (!lead || length < sizeof cid.bytes) return bad_section(file, start, "has a damaged length");
  if (length > sizeof cid.bytes + WEFT_READ_BLOCK_BYTES) return bad_section(file, start, "holds more than 2 MiB");
  if (lead + length > file->size - start) return bad_section(file, start, "is cut short");
  memcpy(cid.bytes, head + lead, sizeof cid.bytes);
  if (!weft_cid_is_supported(&cid)) return bad_section(file, start, "has no raw or DAG-CBOR CIDv1 with SHA-256");
  *out_section = (weft_car_section_t){cid, start + lead + sizeof cid.bytes, length - sizeof cid.bytes};
  return WEFT_OK;
}
