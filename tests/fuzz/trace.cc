// Whatever the file holds, it gives a report or an Error.
#include "doctor/trace.h"

#include "cliffless/error.h"
#include "doctor/findings.h"
#include "input_file.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cliffless::doctor;
  try {
    report_of(from_text(to_text(profile_of(read_trace(input_file(data, size))))));
  } catch (const cliffless::Error&) {
    return 0;
  }
  return 0;
}
