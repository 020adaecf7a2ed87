#pragma once

#include <filesystem>
#include <vector>

namespace hush::sandbox {

// Files, or folders with all that is in them. One that does not exist is left out.
struct Access {
  std::vector<std::filesystem::path> readable;
  std::vector<std::filesystem::path> writable;
  // Folders whose empty subfolders may be removed.
  std::vector<std::filesystem::path> prunable;
};

// Confines the calling thread and its future children for good, as far as the kernel's Landlock can. They
// can then open only `access`, run no program, and neither inspect nor signal a process outside. A second
// call narrows the first.
//
// It never fails. Where confinement is missing, or would shut the process out of `access`, nothing changes.
void confine(const Access& access);

// The version of Landlock that confines this process, or 0 if none does.
unsigned landlock_abi();

}  // namespace hush::sandbox
