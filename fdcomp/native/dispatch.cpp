// Picks the kernels for the CPU that we run on.
#include <cstdlib>
#include <string>
#include <vector>

#include "kernels.h"

namespace fdcomp {

extern const Kernels kernels_portable, kernels_avx2, kernels_avx512;

namespace {

// Slowest first. The features match the compiler flags in CMakeLists.txt.
std::vector<const Kernels*> supported_kernels() {
  std::vector<const Kernels*> supported = {&kernels_portable};
#ifdef FDCOMP_X86_KERNELS
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
      __builtin_cpu_supports("bmi2")) {
    supported.push_back(&kernels_avx2);
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
      supported.push_back(&kernels_avx512);
    }
  }
#endif
  return supported;
}

const Kernels& choose_kernels() {
  const std::vector<const Kernels*> supported = supported_kernels();
  const char* wanted = std::getenv("FDCOMP_KERNELS");
  if (wanted == nullptr || *wanted == 0) return *supported.back();
  std::string names;
  for (const Kernels* candidate : supported) {
    if (std::strcmp(candidate->name, wanted) == 0) return *candidate;
    names += std::string(" ") + candidate->name;
  }
  throw std::invalid_argument("FDCOMP_KERNELS is " + std::string(wanted) +
                              ", but this CPU runs:" + names);
}

}  // namespace

const Kernels& kernels() {
  static const Kernels& chosen = choose_kernels();
  return chosen;
}

}  // namespace fdcomp
