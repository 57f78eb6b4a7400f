// Uses those functions of the sanitizers' headers whose results a program may rely on.
#include <sanitizer/allocator_interface.h>
#include <sanitizer/asan_interface.h>
#include <stdlib.h>

int answer(void) {
#if __has_feature(address_sanitizer)
  char *block = malloc(16), name[8];
  __sanitizer_unaligned_store32(block + 1, 42);
  __sanitizer_symbolize_pc(0, "%f", name, 0);
  int is_well = __sanitizer_get_ownership(block) && __sanitizer_get_allocated_size_fast(block) >= 16 &&
                __sanitizer_verify_contiguous_container(block, block + 16, block + 16) && !__asan_report_present();
  int result = is_well ? __sanitizer_unaligned_load16(block + 1) : 0;
  free(block);
  return result;
#else
  return 42;
#endif
}
