/* For a libtorch program that links the CMake target cliffless::torch. Any thread may call these.
 * A returned text lasts until the calling thread's next call. */
#ifndef CLIFFLESS_C_API_H_
#define CLIFFLESS_C_API_H_

#define CLIFFLESS_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* With the environment's settings. Returns NULL, or why Cliffless stays off. */
CLIFFLESS_API const char* cliffless_enable(void);
CLIFFLESS_API void cliffless_disable(void);

/* A JSON array, the costliest first, of objects with op, problem, algorithm, calls and seconds. */
CLIFFLESS_API const char* cliffless_stats(void);

/* Has the doctor record every op from now on. Returns NULL, or why it cannot. */
CLIFFLESS_API const char* cliffless_start_report(void);
/* Ends that recording, and returns its report as JSON. NULL if there is none. */
CLIFFLESS_API const char* cliffless_report(void);

#ifdef __cplusplus
}
#endif

#endif
