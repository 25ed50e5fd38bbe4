// Whatever the file holds, opening and saving throw nothing, and lose no plan that was readable.
#include "select/store.h"

#include "input_file.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using cliffless::PlanStore;
  const std::filesystem::path path = input_file(data, size);
  const PlanStore::Stamp stamp{"cpu", "torch", "algorithms"};
  PlanStore store(path, stamp);
  const PlanStore::Plans before = store.load();
  store.save({{"\x01 new", "direct"}}, 1);
  const PlanStore::Plans after = PlanStore(path, stamp).load();
  for (const auto& [problem, algorithm] : before) {
    if (!after.contains(problem)) std::abort();
  }
  return 0;
}
