#include <cliffless/c_api.h>

#include <cstdio>

#include "model.h"

int main(int count, char** words) {
  if (const char* why = cliffless_enable()) std::fprintf(stderr, "without Cliffless: %s\n", why);
  if (const char* why = cliffless_start_report()) std::fprintf(stderr, "no report: %s\n", why);
  const int status = run_model(count, words);
  std::puts(cliffless_stats());
  if (const char* report = cliffless_report()) std::puts(report);
  cliffless_disable();
  return status;
}
