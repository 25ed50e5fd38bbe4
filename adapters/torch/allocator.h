#pragma once

namespace cliffless::adapter {

// Puts the pool in front of PyTorch's CPU allocator, unless the program has installed its own.
void install_allocator();

}  // namespace cliffless::adapter
