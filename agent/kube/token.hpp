#pragma once

#include <filesystem>
#include <string>

namespace hush::kube {

// The pod's service-account token, which the kubelet replaces from time to time.
class Token {
 public:
  explicit Token(std::filesystem::path file) : file_(std::move(file)) {}

  // "Bearer ...", with the file as it is now, or as it last was if it cannot be read.
  const std::string& authorization();

 private:
  std::filesystem::path file_;
  std::string header_;
};

}  // namespace hush::kube
