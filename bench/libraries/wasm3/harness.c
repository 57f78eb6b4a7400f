/* The input is a WebAssembly module; load it and compile each function, but call none. */
#include "../capped.h"
#include <stdint.h>
#include "m3_env.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  IM3Environment environment = m3_NewEnvironment();
  IM3Runtime runtime = m3_NewRuntime(environment, 4096, NULL);
  IM3Module module;
  runtime->memoryLimit = 1 << 16;
  if (!m3_ParseModule(environment, &module, data, size)) {
    module->startFunction = -1;
    if (m3_LoadModule(runtime, module)) {
      m3_FreeModule(module);
    } else {
      for (uint32_t i = 0; i < module->numFunctions; i++) {
        IM3Function function = &module->functions[i];
        if (function->wasm && !function->compiled && Compile_Function(function)) break;
      }
    }
  }
  m3_FreeRuntime(runtime);
  m3_FreeEnvironment(environment);
  return 0;
}
