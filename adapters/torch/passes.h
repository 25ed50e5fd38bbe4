// Where the calling thread stands in autograd.
#pragma once

#include "select/call.h"

namespace cliffless::adapter {

// Every served call comes here, so that no backward pass goes unnoticed.
void watch_passes();

Pass current_pass();

}  // namespace cliffless::adapter
