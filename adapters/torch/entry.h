// What Python and the preloaded library call, beside cliffless/c_api.h.
#pragma once

#include "cliffless/c_api.h"

extern "C" {

// Returns nullptr, or why the hooks could not be installed. Only the first call does anything.
CLIFFLESS_API const char* cliffless_install(const char* torch_build);

// Records this process and its forks to `folder`. False if a recording is under way already.
CLIFFLESS_API bool cliffless_start_recording(const char* folder, double skip, double duration,
                                             bool verify, bool trace);
CLIFFLESS_API void cliffless_stop_recording();

// Times outermost ops from now on. A forked child must start anew. Reading gives a profile's text,
// which lasts until the next read.
CLIFFLESS_API void cliffless_start_op_clock();
CLIFFLESS_API const char* cliffless_read_op_clock();
}
