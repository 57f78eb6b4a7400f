/* The input is a PNG file; decode it to RGBA. Chunk CRCs and zlib's Adler-32 are checked, as by default. */
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include "png.h"

struct input { const uint8_t *at; size_t left; };

static void take(png_structp png, png_bytep out, png_size_t n) {
  struct input *in = png_get_io_ptr(png);
  if (n > in->left) png_error(png, "short file");
  memcpy(out, in->at, n);
  in->at += n;
  in->left -= n;
}
static void fail(png_structp png, png_const_charp text) { png_longjmp(png, 1); }
static void quiet(png_structp png, png_const_charp text) {}
static png_voidp capped(png_structp png, png_alloc_size_t n) { return n > 1 << 22 ? NULL : malloc(n); }
static void release(png_structp png, png_voidp p) { free(p); }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  struct input in = {data, size};
  png_structp png = png_create_read_struct_2(PNG_LIBPNG_VER_STRING, NULL, fail, quiet, NULL, capped, release);
  png_infop info = png_create_info_struct(png);
  png_bytep volatile row = NULL;
  if (!setjmp(png_jmpbuf(png))) {
    png_set_read_fn(png, &in, take);
#ifdef NO_CRC
    png_set_crc_action(png, PNG_CRC_QUIET_USE, PNG_CRC_QUIET_USE);
#endif
    png_set_user_limits(png, 1024, 256);
    png_read_info(png, info);
    png_set_expand(png);
    png_set_scale_16(png);
    png_set_gray_to_rgb(png);
    png_set_add_alpha(png, 0xff, PNG_FILLER_AFTER);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    row = calloc(1, png_get_rowbytes(png, info));
    for (uint32_t n = passes * png_get_image_height(png, info); n; n--) png_read_row(png, row, NULL);
    png_read_end(png, info);
  }
  free(row);
  png_destroy_read_struct(&png, &info, NULL);
  return 0;
}
