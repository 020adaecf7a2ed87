#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace hush::os {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }
  int release();

 private:
  int number_ = -1;
};

// "<what>: <the text of errno>"
Error errno_error(std::string_view what);

// Fails past `limit`, so that a wrong path such as /dev/zero ends in an error.
Result<std::string> read_file(const std::filesystem::path& path, std::size_t limit = std::size_t{64} << 20);

// Readers see the old content or the new, never a part.
Result<> replace_file(const std::filesystem::path& path, std::string_view content, unsigned mode);
Result<> replace_symlink(const std::filesystem::path& path, const std::filesystem::path& target);

}  // namespace hush::os
