/* The input is a JPEG 2000 file or bare code stream; decode it if it is small. */
#include "../capped.h"
#include <stdint.h>
#include <string.h>
#include "openjpeg.h"

struct file { const uint8_t *data; size_t size, at; };

static OPJ_SIZE_T get(void *out, OPJ_SIZE_T n, void *user) {
  struct file *f = user;
  if (f->at == f->size) return -1;
  if (n > f->size - f->at) n = f->size - f->at;
  memcpy(out, f->data + f->at, n);
  f->at += n;
  return n;
}
static OPJ_BOOL seek(OPJ_OFF_T to, void *user) {
  struct file *f = user;
  if (to < 0 || to > f->size) return OPJ_FALSE;
  f->at = to;
  return OPJ_TRUE;
}
static OPJ_OFF_T skip(OPJ_OFF_T n, void *user) { return seek(((struct file *)user)->at + n, user) ? n : -1; }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  struct file f = {data, size, 0};
  opj_dparameters_t parameters;
  opj_image_t *image = NULL;
  opj_codec_t *codec = opj_create_decompress(size && data[0] == 0xff ? OPJ_CODEC_J2K : OPJ_CODEC_JP2);
  opj_stream_t *stream = opj_stream_create(1024, OPJ_TRUE);
  opj_set_default_decoder_parameters(&parameters);
  opj_setup_decoder(codec, &parameters);
  opj_stream_set_user_data(stream, &f, NULL);
  opj_stream_set_user_data_length(stream, size);
  opj_stream_set_read_function(stream, get);
  opj_stream_set_seek_function(stream, seek);
  opj_stream_set_skip_function(stream, skip);
  if (opj_read_header(stream, codec, &image) && image->x1 <= 64 && image->y1 <= 64 && image->numcomps <= 4 &&
      opj_decode(codec, stream, image))
    opj_end_decompress(codec, stream);
  opj_stream_destroy(stream);
  opj_destroy_codec(codec);
  opj_image_destroy(image);
  return 0;
}
