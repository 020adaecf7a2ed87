#include "kube/token.hpp"

#include <utility>

#include <openssl/crypto.h>

#include "base/files.hpp"
#include "base/text.hpp"

namespace hush::kube {
namespace {

constexpr Duration kPreviousCountsFor = 5min;
constexpr Duration kRereadAfter = 1min;
constexpr std::size_t kLargestToken = 60'000;

bool same_secret(std::string_view a, std::string_view b) {
  return !a.empty() && a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace

Token::Token(std::filesystem::path file) : file_(std::move(file)) {
  reread();
}

void Token::reread(Instant now) {
  read_at_ = now;
  const auto content = os::read_file(file_, kLargestToken);
  if (!content || trim(*content).empty()) return;
  auto header = std::string("Bearer ").append(trim(*content));
  if (header == current_) return;
  previous_ = std::exchange(current_, std::move(header));
  replaced_at_ = now;
}

const std::string& Token::authorization() {
  reread();
  return current_;
}

bool Token::is_own(std::string_view header, Instant now) {
  if (now - read_at_ <= kRereadAfter && same_secret(header, current_)) return true;
  reread(now);
  return same_secret(header, current_) ||
         (same_secret(header, previous_) && now - replaced_at_ < kPreviousCountsFor);
}

}  // namespace hush::kube
