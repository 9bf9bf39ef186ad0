// Preloaded into a process, this shifts its wall clock, and no other, by a number of seconds that a test
// can change at any time: the 64-bit integer in the file that $CLOCK_STEP_FILE names.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <ctime>

static const volatile int64_t* map_step() {
  const int file = open(std::getenv("CLOCK_STEP_FILE"), O_RDONLY | O_CLOEXEC);
  return static_cast<int64_t*>(mmap(nullptr, sizeof(int64_t), PROT_READ, MAP_SHARED, file, 0));
}

extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  static const auto real = reinterpret_cast<int (*)(clockid_t, timespec*)>(dlsym(RTLD_NEXT, "clock_gettime"));
  static const volatile int64_t* step_s = map_step();
  const int status = real(clock, time);
  if (clock == CLOCK_REALTIME) time->tv_sec += *step_s;
  return status;
}
