// What an op's problem.h starts from.
#pragma once

#include "cliffless/ops.h"
#include "select/op.h"

namespace cliffless {

namespace gpu {
template <class Problem>
struct Method;  // see gpu/queue.h, which CPU kernels have no need to compile
}

}  // namespace cliffless
