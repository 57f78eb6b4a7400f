// FuzzedDataProvider takes strings from the front of the input and numbers from its back.
#include <fuzzer/FuzzedDataProvider.h>
#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  FuzzedDataProvider provider(data, size);
  if (provider.ConsumeIntegral<uint32_t>() != 0x1badcafe)
    return 0;
  if (provider.ConsumeRandomLengthString(20) != "taleggio")
    return 0;
  if (provider.ConsumeIntegralInRange<int>(1000, 900000) != 765432)
    return 0;
  if (provider.ConsumeBytesAsString(7) != "fontina")
    return 0;
  if (provider.ConsumeIntegral<uint64_t>() != 0x0123456789abcdef || !provider.ConsumeBool())
    return 0;
  if (provider.ConsumeRemainingBytesAsString() == "burrata")
    abort(); // BUG
  return 0;
}
