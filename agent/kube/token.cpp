#include "kube/token.hpp"

#include "base/files.hpp"
#include "base/text.hpp"

namespace hush::kube {

const std::string& Token::authorization() {
  constexpr std::size_t kLargestToken = 60'000;
  const auto content = os::read_file(file_, kLargestToken);
  if (content && !trim(*content).empty()) header_ = std::string("Bearer ").append(trim(*content));
  return header_;
}

}  // namespace hush::kube
