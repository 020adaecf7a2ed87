#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/units.hpp"

namespace hush::kube {

// The pod's service-account token, which the kubelet replaces from time to time.
class Token {
 public:
  explicit Token(std::filesystem::path file);

  // "Bearer ...", with the file as it is now, or as it last was if it cannot be read.
  const std::string& authorization();

  // Whether an Authorization header carries this token. Patroni rereads the file only once a minute,
  // so for a while the one before counts too.
  bool is_own(std::string_view header, Instant now = Clock::now());

  void reread(Instant now = Clock::now());

 private:
  std::filesystem::path file_;
  std::string current_;
  std::string previous_;
  Instant read_at_;
  Instant replaced_at_;
};

}  // namespace hush::kube
