// How Strop lives in a Python process: the GIL, forks, exit and warnings.
#pragma once

#include "apps/python/native/object.h"

namespace strop::python {

// Call once, while the module is imported.
void JoinProcess();

// Releases the GIL for as long as it lives. A fork, and the end of the process, wait until none is
// left, so that neither finds a lock held or a kernel running.
class WithoutGil {
 public:
  WithoutGil();
  ~WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

  // Takes the GIL back for as long as it lives, for a callback on the same thread. A fork or the
  // end of the process need not wait for it, so the library must hold no lock meanwhile.
  class Pause {
   public:
    explicit Pause(const WithoutGil& released);
    ~Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
  };

 private:
  PyThreadState* thread_;
};

// Hands what Strop has logged to Python's `warnings`, whose filters may make this throw.
void IssueWarnings(int stack_level);

}  // namespace strop::python
