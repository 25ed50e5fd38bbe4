// Kernels for CPU tensors, through OpenCL. Each function loads the driver if it must.
#pragma once

#include <string>
#include <vector>

#include "core/function_ref.h"
#include "gpu/queue.h"

namespace cliffless::gpu::opencl {

// Why no kernel can run.
Refusal refusal();
// Why one is no candidate unless it is forced.
Refusal refusal_unless_forced();

// These need refusal() to be null.
Features features();
const char* device_name();  // one word, for keys
// With launches and transfers, on a nominal integrated GPU.
double estimate(double bytes, double operations);
// Returns when the results are in the host's memory.
void run(FunctionRef<void(Queue&)> work);

// A line for each device, or one that says why there is none.
std::vector<std::string> describe_devices();

// For tests: what has been compiled, and a way to treat shared memory as a discrete GPU's.
std::vector<std::string> program_names();
void set_sharing(bool on);

}  // namespace cliffless::gpu::opencl
